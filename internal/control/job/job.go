// Package job is a rank's handle on its job: it joins, hears of failures, reports its own, and leaves.
// It moves no data.
//
// The protocol is the state machine of package membership. This package gives that a clock and a bus,
// and connects it to the engine and to the log; driver.go has the rules for doing so. status.go answers operators.
package job

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/membership"
	"github.com/rankfold/rankfold/internal/control/status"
)

// The parts of the protocol that a job's users handle. Package membership describes them.
type (
	// A Card is what a rank tells all others while they join.
	Card = membership.Card
	// Constants are the values, by name, that all ranks of a job must have been built with.
	Constants = membership.Constants
	// A Notice tells all ranks of a failure.
	Notice = membership.Notice
	// A Failure is a kind of notice.
	Failure = membership.Failure
	// A Roll says which ranks are late for a call.
	Roll = membership.Roll
)

// The failures.
const (
	Lost     = membership.Lost     // the ranks died or went silent
	Left     = membership.Left     // the rank gave up the whole job
	Aborted  = membership.Aborted  // the rank broke one team
	Mismatch = membership.Mismatch // the ranks of one team disagreed
)

const (
	// RootTeam is the id of the team of all ranks.
	RootTeam = membership.RootTeam
	// MaxCardBody is the length that the body of a card may have.
	MaxCardBody = membership.MaxCardBody
)

// Config says which job to join, and as whom.
type Config struct {
	Name, Attempt string
	Rank, Size    int
	Silence       time.Duration // how long a rank may be silent before it is lost
	Constants     Constants
	Log           *slog.Logger // the job adds the attempt and the rank
}

// A Listener is the job's view of the teams. The job calls its methods one at a time, in order, and
// with no lock held. Meet, Announce, Recall, Absent and Close wait for them, so they must return
// promptly and must not call any of those.
type Listener interface {
	// Hear is told of each failure at least once.
	Hear(Notice)
	// AllClosing is told that every rank has begun to close the job, if this one is slow to finish.
	AllClosing()
	// Arrived reports whether this rank has begun a team's call.
	Arrived(team, call uint64) bool
	// Members returns the ranks of a team, or nil if this rank does not have it.
	Members(team uint64) []int
}

// A Job is one rank's membership. Its methods are safe for concurrent use.
type Job struct {
	Config
	instance  uint64
	began     time.Time
	bus       bus.Bus
	listener  atomic.Pointer[Listener]
	inspector atomic.Pointer[Inspector]
	inquiries atomic.Uint64 // counts the calls of Absent, to give each an id

	toBus, toListener, toLog, busChecks, queries queue

	mu      sync.Mutex
	machine *membership.Machine
	timer   *time.Timer          // calls Tick at the machine's deadline
	met     chan membership.Met  // for the round under way
	rolls   map[uint64]chan Roll // by the id of the inquiry
	cancels []func()             // of subscriptions, and of DependOn
	closed  bool

	processes []status.Process // by rank, once known
}

// Open starts to listen for the job on b. The ranks then call Meet.
func Open(b bus.Bus, config Config) (*Job, error) {
	j := &Job{Config: config, instance: rand.Uint64() | 1, began: time.Now(), bus: b, rolls: make(map[uint64]chan Roll)}
	j.Log = config.labelled()
	j.machine = membership.New(membership.Config{
		Name: j.Name, Attempt: j.Attempt, Rank: j.Rank, Size: j.Size,
		Instance: j.instance, Silence: j.Silence, Constants: j.Constants,
	}, j.began)
	for _, output := range j.machine.Outputs() {
		if err := j.subscribe(output.(membership.Subscribe).Subject); err != nil {
			j.Close(context.Background(), false)
			return nil, err
		}
	}
	j.DependOn(b)
	return j, nil
}

// Local returns the memberships of ranks that share this process. They need not meet,
// and cannot be lost.
func Local(size int, log *slog.Logger) ([]*Job, error) {
	shared := new(bus.Memory)
	jobs, instances := make([]*Job, size), make([]uint64, size)
	for rank := range jobs {
		j, err := Open(shared, Config{Name: "local", Rank: rank, Size: size, Log: log})
		if err != nil {
			return nil, err
		}
		jobs[rank], instances[rank] = j, j.instance
	}
	for _, j := range jobs {
		j.step(func(time.Time) { j.machine.MeetLocally(instances) })
	}
	return jobs, nil
}

// DependOn makes this rank give up as soon as b is unusable, so that nobody else is blamed for that.
func (j *Job) DependOn(b bus.Bus) {
	stop := context.AfterFunc(b.Usable(), func() {
		cause := context.Cause(b.Usable())
		j.step(func(time.Time) { j.machine.Disconnect(cause) })
	})
	j.onClose(func() { stop() })
}

// Meet gives all ranks a card with this body, and returns the cards of all. Rounds count from 0, and
// follow one another. From the end of the first, the ranks watch each other's heartbeats.
func (j *Job) Meet(ctx context.Context, round int, body []byte) ([]Card, error) {
	done := make(chan membership.Met, 1)
	j.step(func(now time.Time) {
		j.met = done
		j.machine.Meet(now, round, body)
	})
	var met membership.Met
	select {
	case met = <-done:
	case <-ctx.Done():
		trouble, cause := j.bus.Trouble(), ctx.Err()
		j.step(func(time.Time) {
			j.machine.ReportTrouble(trouble)
			j.machine.StopMeeting(cause)
		})
		met = <-done
	}
	return met.Roster, met.Err
}

// Instance returns the random number that names this rank's process.
func (j *Job) Instance() uint64 { return j.instance }

// Session returns the number that all ranks share once they have met.
func (j *Job) Session() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.machine.Session()
}

// DataSubjects returns the subject on which each rank receives data, once the ranks have met.
func (j *Job) DataSubjects() func(rank int) string {
	subjects, session := membership.SubjectsOf(j.Name), j.Session()
	return func(rank int) string { return subjects.Data(session, rank) }
}

// Listen sets the listener. Recall tells it of the failures that came before.
func (j *Job) Listen(l Listener) { j.listener.Store(&l) }

// Recall tells the listener again what concerns a team that it has only now created, and returns when
// it has heard that.
func (j *Job) Recall(team uint64) {
	j.step(func(time.Time) { j.machine.Recall(team) })
	j.toListener.wait(context.Background())
}

// Announce tells all ranks of a failure, and returns when this rank's listener has heard of it.
func (j *Job) Announce(n Notice) {
	j.step(func(time.Time) { j.machine.Announce(n) })
	j.toListener.wait(context.Background())
}

// Second is for a broken team that another rank has undertaken to announce. It returns at once, and
// announces n only if no notice of the team has come after a while.
func (j *Job) Second(n Notice) {
	j.step(func(now time.Time) { j.machine.Second(now, n) })
}

// Suspect reports that a transport has lost a rank. Unless that rank turns out to have
// left on purpose, it is soon announced as lost. Suspect does not block.
func (j *Job) Suspect(rank int, how string) {
	j.step(func(now time.Time) { j.machine.Suspect(now, rank, how) })
}

// Absent finds the members of a team that have not begun a call. A rank that is giving the call up
// must then Announce that, or Second it if the roll says Reported. Closing stop ends the wait with an empty roll.
func (j *Job) Absent(team, call uint64, members []int, givingUp bool, stop <-chan struct{}) Roll {
	id, which := j.inquiries.Add(1), membership.Call{Team: team, Number: call}
	done := make(chan Roll, 1)
	j.step(func(now time.Time) {
		j.rolls[id] = done
		j.machine.Inquire(now, id, which, members, givingUp)
	})
	select {
	case roll := <-done:
		return roll
	case <-stop:
		j.step(func(time.Time) { j.machine.StopInquiry(id, which) })
		return <-done
	}
}

// Retire stops refusing newcomers: this run is ending, and they may be of the next.
func (j *Job) Retire() {
	j.step(func(time.Time) { j.machine.Retire() })
}

// Finish says that this rank has completed the job's closing call. Close follows.
func (j *Job) Finish() {
	j.step(func(time.Time) { j.machine.Finish() })
}

// Close leaves the job. For as long as ctx allows, it waits for its last messages to reach the server,
// and for the listener and the log to be up to date. finished says that no rank needs this one any
// more, so that nobody misses it.
func (j *Job) Close(ctx context.Context, finished bool) {
	var cancels []func()
	j.step(func(time.Time) {
		j.machine.Close(finished)
		j.closed = true
		cancels, j.cancels = j.cancels, nil
	})
	for _, cancel := range cancels {
		cancel()
	}
	flush(ctx, &j.toBus, j.bus)
	j.toListener.wait(ctx)
	j.toLog.wait(ctx)
}

// onClose has Close call cancel, or calls it now if Close has begun.
func (j *Job) onClose(cancel func()) {
	j.mu.Lock()
	closed := j.closed
	if !closed {
		j.cancels = append(j.cancels, cancel)
	}
	j.mu.Unlock()
	if closed {
		cancel()
	}
}
