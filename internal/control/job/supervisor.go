package job

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/membership"
)

// supervisorPeriod is how often exits are announced, to reach ranks that join late.
const supervisorPeriod = 100 * time.Millisecond

// A Supervisor speaks for a launcher on a job's subjects. A launcher sees a process end long before
// the ranks would notice its silence, and tells them.
type Supervisor struct {
	subjects membership.Subjects
	attempt  string
	bus      bus.Bus
	toBus    queue
	cancels  []func()
	stop     chan struct{}
	ticking  sync.WaitGroup

	mu       sync.Mutex
	finished map[int]uint64 // the session in which each rank last said goodbye
	exits    []exit
	culprit  int // whom the first failure of the whole job blames, or -1
}

type exit struct {
	rank int
	how  string
	due  time.Time
}

// Supervise starts to listen to a job on b.
func Supervise(b bus.Bus, name, attempt string) (*Supervisor, error) {
	s := &Supervisor{
		subjects: membership.SubjectsOf(name), attempt: attempt, bus: b,
		stop: make(chan struct{}), finished: make(map[int]uint64), culprit: -1,
	}
	for _, subject := range []string{s.subjects.All(), s.subjects.Goodbye()} {
		cancel, err := subscribe(b, subject, s.handle)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.cancels = append(s.cancels, cancel)
	}
	s.ticking.Go(func() {
		for {
			select {
			case <-s.stop:
				return
			case <-time.After(supervisorPeriod):
				s.announceExits()
			}
		}
	})
	return s, nil
}

func (s *Supervisor) handle(m *membership.Message) {
	if m.Version != membership.Version || m.Attempt != s.attempt || m.Rank > math.MaxUint16 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m.Kind {
	case membership.KindGoodbye:
		s.finished[m.Rank] = m.Session
	case membership.KindNotice:
		n := m.Notice(math.MaxInt32)
		exitAfterGoodbye := m.Session == 0 && m.Except != 0
		if s.culprit < 0 && len(n.Ranks) > 0 && n.EndsRun() && !exitAfterGoodbye {
			s.culprit = n.Ranks[0]
		}
	}
}

// Exited reports that a rank's process has ended, in words such as "exited with status 3".
// After a success the announcement waits a moment, for the rank's goodbye may be on its way.
func (s *Supervisor) Exited(rank int, how string, success bool) {
	due := time.Now()
	if success {
		due = due.Add(2 * supervisorPeriod)
	}
	s.mu.Lock()
	s.exits = append(s.exits, exit{rank, how, due})
	s.mu.Unlock()
	if !success {
		s.announceExits()
	}
}

// announceExits sends the earliest few exits. They hold the first failure, and missing heartbeats
// reveal the rest.
func (s *Supervisor) announceExits() {
	const most = 16
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := 0
	for _, e := range s.exits {
		if sent < most && !time.Now().Before(e.due) {
			m := Notice{Failure: Lost, Ranks: []int{e.rank}, Text: e.how}.Message()
			m.Attempt, m.Except = s.attempt, s.finished[e.rank]
			publish(&s.toBus, s.bus, s.subjects.All(), m)
			sent++
		}
	}
}

// FirstFailure returns the rank that the first failure of the whole job blames.
func (s *Supervisor) FirstFailure() (rank int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.culprit, s.culprit >= 0
}

// Close stops announcing. It leaves the bus open.
func (s *Supervisor) Close() {
	close(s.stop)
	s.ticking.Wait()
	for _, cancel := range s.cancels {
		cancel()
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	flush(ctx, &s.toBus, s.bus)
}
