// Package job is a rank's control plane: how the ranks find each other, how they know
// that the others are alive, and how the first failure reaches them all. It moves no
// data. Its bus may lose anything, so every message is either repeated or expendable.
package job

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/recent"
)

// Config says which job to join, and as whom.
type Config struct {
	Name, Attempt string
	Rank, Size    int
	Silence       time.Duration // how long a rank may be unheard of before it is lost
	Constants     Constants
	Log           *slog.Logger
}

// A Job is one rank's membership. Its methods are safe for concurrent use.
type Job struct {
	Config
	subjects subjects
	built    string // Constants, as a hello carries them
	instance uint64 // tells this process from another that claims its rank
	began    time.Time
	post     *post
	stop     chan struct{}
	ticking  sync.WaitGroup

	mu        sync.Mutex
	session   uint64 // rank 0's instance, once known; tells this run from earlier ones
	cancels   []func()
	closed    bool
	meeting   *meeting   // the round of the rendezvous that this rank is in
	registrar *registrar // on rank 0
	watched   map[int]*watch
	listener  Listener
	gone      []bool   // by rank: lost, or left
	departed  []Notice // why
	broken    recent.Map[uint64, Notice]
	repeats   []Notice // of departures, which this rank has announced
	bulletin  bulletin
	heardUpTo map[int]uint64 // by rank, how many of its bulletin's notices have arrived
	instances []uint64       // by rank, once the ranks have met
	inquiries map[callKey][]*inquiry
	rollCalls map[callKey]*rollCall
}

// Open starts to listen for the job on b. The ranks then call Meet.
func Open(b bus.Bus, config Config) (*Job, error) {
	j := &Job{
		Config: config, subjects: subjectsOf(config.Name), built: config.Constants.String(),
		instance: rand.Uint64() | 1, began: time.Now(),
		post: newPost(b), stop: make(chan struct{}), gone: make([]bool, config.Size),
		watched: make(map[int]*watch), rollCalls: make(map[callKey]*rollCall),
		heardUpTo: make(map[int]uint64), inquiries: make(map[callKey][]*inquiry), instances: make([]uint64, config.Size),
	}
	listenTo := []string{j.subjects.all(), j.subjects.to(j.instance)}
	if j.Rank == 0 {
		j.registrar = &registrar{job: j}
		listenTo = append(listenTo, j.subjects.hello())
	}
	for _, subject := range listenTo {
		cancel, err := j.post.listen(subject, j.handle)
		if err != nil {
			j.Close(context.Background(), false)
			return nil, err
		}
		j.cancels = append(j.cancels, cancel)
	}
	j.DependOn(b)
	return j, nil
}

// DependOn makes this rank give up as soon as b is unusable, so that nobody else is blamed for that.
func (j *Job) DependOn(b bus.Bus) {
	stop := context.AfterFunc(b.Usable(), func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		n := Notice{Failure: Lost, Ranks: []int{j.Rank}, Text: "cannot use the NATS server: " + context.Cause(b.Usable()).Error()}
		switch {
		case j.closed || j.gone[j.Rank]:
			return
		case j.session == 0: // it is in no run yet, and a notice with no session would end any
			j.learn(n)
		default:
			j.announce(n)
		}
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cancels = append(j.cancels, func() { stop() })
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
		j.session, j.instances, jobs[rank] = 1, instances, j
		instances[rank] = j.instance
	}
	return jobs, nil
}

// Instance returns the random number that names this rank's process.
func (j *Job) Instance() uint64 { return j.instance }

// Session returns the number that all ranks share once they have met.
func (j *Job) Session() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.session
}

// DataSubjects returns the subject on which each rank receives data, once the ranks have met.
func (j *Job) DataSubjects() func(rank int) string {
	session := j.Session()
	return func(rank int) string { return j.subjects.data(session, rank) }
}

// send signs m and posts it. The caller holds j.mu.
func (j *Job) send(subject string, m message) {
	m.Attempt, m.Session, m.Rank, m.Instance = j.Attempt, j.session, j.Rank, j.instance
	j.post.send(subject, m)
}

func (j *Job) handle(m *message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.closed:
	case m.Kind == kindHello:
		if j.registrar != nil {
			j.registrar.greet(m)
		}
	case m.Kind == kindWithdrawn:
		if j.registrar != nil {
			j.registrar.forget(m)
		}
	case m.Kind == kindCalling, m.Kind == kindWaiting, m.Kind == kindRefused, m.Kind == kindEnding, m.Kind == kindRoster:
		if j.meeting != nil {
			j.meeting.hear(m)
		}
	case m.Version != Version || m.Attempt != j.Attempt || m.Rank >= j.Size:
	case m.Session != 0 && j.gone[m.Rank] && m.Kind == kindNotice:
		// A rank that was cut off has lost all the others, and says so when it comes back.
	case m.Kind == kindNotice:
		// A launcher's notices name no session: they are for whichever is running.
		if m.Session == j.session || m.Session == 0 && (m.Except == 0 || m.Except != j.session) {
			j.noteNumber(m)
			j.learn(noticeOf(m, j.Size))
		}
	case m.Session == j.session && m.Rank != j.Rank && !j.gone[m.Rank]:
		j.handleFailures(m)
	}
}

// Retire stops refusing newcomers: this run is ending, and they may be of the next.
func (j *Job) Retire() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.registrar != nil {
		j.registrar.retired = true
	}
}

// Close leaves the job, and waits for its last messages to go out as long as ctx allows.
// finished says that no rank needs this one any more, so that nobody misses it.
func (j *Job) Close(ctx context.Context, finished bool) {
	j.mu.Lock()
	if finished && len(j.watched) > 0 {
		j.send(j.subjects.beat(j.session, j.Rank), message{Kind: kindGoodbye})
		j.send(j.subjects.goodbye(), message{Kind: kindGoodbye})
	}
	if j.session == 0 {
		j.send(j.subjects.hello(), message{Kind: kindWithdrawn})
	}
	j.closed = true
	cancels := j.cancels
	for _, w := range j.watched {
		cancels = append(cancels, w.cancel)
	}
	j.mu.Unlock()

	close(j.stop)
	for _, cancel := range cancels {
		cancel()
	}
	j.post.close(ctx)
	j.ticking.Wait()
}
