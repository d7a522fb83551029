// Package elastictest runs the members of an elastic group as goroutines of a test, which may add, kill
// and stall them. It needs no server, and opens no socket.
//
// The members run package elastic's own code over a network in memory, each as a host of its own.
package elastictest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/elastic/internal/member"
	"github.com/rankfold/rankfold/internal/control/roll"
)

const (
	jobName = "test"
	silence = 2 * time.Second
)

// ErrKilled is what [Member.Wait] returns after [Member.Kill].
var ErrKilled = errors.New("the member was killed")

// A Job is a name under which members meet. Its methods, and those of its members, are safe for any
// goroutine, the members' own too.
type Job struct {
	f       func(context.Context, *elastic.Group) error
	opts    []elastic.Option
	network *network

	mu      sync.Mutex
	roll    *roll.Keeper
	members []*Member
}

// New returns a job with no members yet, each of which will call [elastic.Run] with f and the options.
// The silence limit is 2 s unless they change it. Members that outlast the test are killed.
func New(t testing.TB, f func(ctx context.Context, g *elastic.Group) error, opts ...elastic.Option) *Job {
	t.Helper()
	j := &Job{f: f, opts: opts, network: newNetwork()}
	launcher := j.network.connect(new(plug))
	var err error
	if j.roll, err = roll.Keep(launcher, jobName); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for m := j.anyRunning(); m != nil; m = j.anyRunning() {
			m.Kill()
			<-m.done
		}
		j.roll.Close()
		launcher.Close()
	})
	return j
}

func (j *Job) anyRunning() *Member {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, m := range j.members {
		select {
		case <-m.done:
		default:
			return m
		}
	}
	return nil
}

// A Member is one call of [elastic.Run].
type Member struct {
	job     *Job
	process string
	plug    plug
	leave   context.CancelFunc
	kill    context.CancelCauseFunc
	done    chan struct{}
	err     error // set before done is closed
}

type selfKey struct{}

// Self returns the member whose function was given ctx, or nil.
func Self(ctx context.Context) *Member {
	m, _ := ctx.Value(selfKey{}).(*Member)
	return m
}

// Add starts a member, with these options after the job's. Use [elastic.StartSize] to have the first
// team wait for several. One that is killed or leaves before that team has formed does not count, so the
// others then wait until another is added.
func (j *Job) Add(opts ...elastic.Option) *Member {
	j.mu.Lock()
	defer j.mu.Unlock()
	m := &Member{job: j, process: j.roll.Enrol(), done: make(chan struct{})}
	j.members = append(j.members, m)

	var ctx, killed context.Context
	ctx, m.leave = context.WithCancel(context.WithValue(context.Background(), selfKey{}, m))
	killed, m.kill = context.WithCancelCause(context.Background())
	simulated := member.NewOption(func(c *member.Config) error {
		c.Name = jobName
		c.Simulated = &member.Simulated{Network: host{j.network, &m.plug, m.process}, Process: m.process, Killed: killed}
		return nil
	})
	opts = slices.Concat([]elastic.Option{elastic.Joining(collective.WithSilenceLimit(silence))}, j.opts, opts, []elastic.Option{elastic.Option(simulated)})
	go func() {
		defer close(m.done)
		m.err = errors.New("the member's goroutine ended without returning") // as t.Fatal makes it
		m.err = elastic.Run(ctx, j.f, opts...)
		if killed.Err() != nil {
			m.err = ErrKilled
		}
	}()
	return m
}

// Kill ends the member as SIGKILL would under a launcher: it sends nothing more, and the others are told
// at once. Its function goes on until it sees its calls fail or its context end.
func (m *Member) Kill() {
	m.plug.pull()
	m.kill(ErrKilled)
	m.job.mu.Lock()
	defer m.job.mu.Unlock()
	m.job.roll.Exited(m.process)
}

// Leave cancels the context of the member's Run.
func (m *Member) Leave() { m.leave() }

// Stall cuts the member off until [Member.Resume], as a pause or a partition does. Nobody is told, so the
// others wait for it for the silence limit.
func (m *Member) Stall() { m.plug.stalled.Store(true) }

// Resume ends a stall.
func (m *Member) Resume() { m.plug.stalled.Store(false) }

// Wait waits until the member's [elastic.Run] has ended, and returns its error.
func (m *Member) Wait() error {
	<-m.done
	return m.err
}
