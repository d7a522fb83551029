package membership

import (
	"fmt"
	"strings"
)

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

// SignsOfLife returns wildcard subjects. Every job of several ranks, joining or running, publishes on
// one of them more than twice a second, and every member of an elastic group once a second.
func SignsOfLife() []string {
	every := SubjectsOf("*")
	return []string{every.hello(), string(every) + "*.beat.*", every.Members()}
}

// JobOf returns the name of the job that a subject belongs to.
func JobOf(subject string) string {
	job, _, _ := strings.Cut(strings.TrimPrefix(subject, "rankfold."), ".")
	return job
}

// Members returns the subject of an elastic group's beacons.
func (s Subjects) Members() string { return string(s) + "members" }

func (s Subjects) hello() string { return string(s) + "hello" }

func (s Subjects) to(instance uint64) string { return fmt.Sprintf("%sto.%x", s, instance) }

func (s Subjects) beat(session uint64, rank int) string {
	return fmt.Sprintf("%s%x.beat.%d", s, session, rank)
}
