package membership

import "fmt"

// Subjects names the NATS subjects of one job. Its value is their common prefix.
type Subjects string

// SubjectsOf returns the subjects of the job with this name.
func SubjectsOf(job string) Subjects { return Subjects("rankfold." + job + ".") }

// All returns the subject that all ranks and the launcher hear.
func (s Subjects) All() string { return string(s) + "all" }

// Goodbye returns the subject on which the launcher hears that ranks have finished.
func (s Subjects) Goodbye() string { return string(s) + "goodbye" }

// Data returns the subject on which a rank receives packets.
func (s Subjects) Data(session uint64, rank int) string {
	return fmt.Sprintf("%s%x.data.%d", s, session, rank)
}

func (s Subjects) hello() string { return string(s) + "hello" }

func (s Subjects) to(instance uint64) string { return fmt.Sprintf("%sto.%x", s, instance) }

func (s Subjects) beat(session uint64, rank int) string {
	return fmt.Sprintf("%s%x.beat.%d", s, session, rank)
}
