package elastic_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/elastic/elastictest"
)

// patience bounds a wait that ends much sooner unless something hangs.
const patience = time.Minute

// unhurried is for tests in which nobody waits out the silence limit, so that a busy machine loses no member.
var unhurried = elastic.Joining(collective.WithSilenceLimit(patience))

// A counter is a program whose array shows, in every element, how many steps it has taken. It runs until it is ended.
type counter struct {
	t      *testing.T
	ending atomic.Bool

	mu        sync.Mutex
	committed int      // the highest step for which a Commit has succeeded
	size      int      // of the team that made it
	starts    [][2]int // the team's size and the step, each time that Keep has returned on rank 0
	steps     int      // taken by rank 0, repeated ones too
}

const counterLen = 1001

func counted(step, i int) int { return step*counterLen + i }

// counterLayout changes with most changes of the team.
func counterLayout(team *collective.Team) collective.ArrayOption {
	return collective.BlockSize([]int{400, 100, 200}[team.Size()%3])
}

func (c *counter) run(ctx context.Context, g *elastic.Group) error {
	team, step := g.Team(), 0
	a, err := collective.Generate(ctx, team, counterLen, func(i int) int { return counted(0, i) }, counterLayout(team))
	if err != nil {
		return err
	}
	if err := g.Keep(ctx, elastic.Value("step", &step), elastic.Array("a", a)); err != nil {
		return err
	}
	c.note(team, func() { c.starts = append(c.starts, [2]int{team.Size(), step}) })
	for {
		for i, v := range a.Local() {
			if v != counted(step, a.GlobalIndex(i)) {
				c.t.Errorf("after step %d, element %d is %d", step, a.GlobalIndex(i), v)
				return nil
			}
		}
		if done, err := collective.Any(ctx, team, c.ending.Load()); done || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
		step++
		for i := range a.Local() {
			a.Local()[i] += counterLen
		}
		c.note(team, func() { c.steps++ })
		err := g.Commit(ctx)
		if err == nil || errors.Is(err, elastic.ErrRegroup) {
			c.note(team, func() { c.committed, c.size = step, team.Size() })
		}
		if err != nil {
			return err
		}
	}
}

func (c *counter) note(team *collective.Team, change func()) {
	if team.Rank() == 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		change()
	}
}

// progress returns the last commit, and the size of its team.
func (c *counter) progress() (step, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.committed, c.size
}

// awaitCommits returns the step once a team of this size has made some more.
func (c *counter) awaitCommits(size int) int {
	c.t.Helper()
	from, _ := c.progress()
	eventually(c.t, fmt.Sprint("commits of ", size, " members"), func() bool {
		step, by := c.progress()
		return by == size && step > from+2
	})
	step, _ := c.progress()
	return step
}

// lastStart returns the step from which the latest team went on.
func (c *counter) lastStart() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.starts[len(c.starts)-1][1]
}

// A waiter is a member, whichever way it was started.
type waiter interface{ Wait() error }

// finish ends the program, and requires that it succeed on these members.
func finish[M waiter](c *counter, members ...M) {
	c.t.Helper()
	c.ending.Store(true)
	for _, m := range members {
		expect(c.t, m, nil, "")
	}
}

// startCounter returns once that many members count together, with them in rank order.
func startCounter(t *testing.T, size int, opts ...elastic.Option) (*counter, *elastictest.Job, []*elastictest.Member) {
	t.Helper()
	c := &counter{t: t}
	job := elastictest.New(t, c.run, slices.Concat([]elastic.Option{unhurried}, opts)...)
	var members []*elastictest.Member
	for len(members) < size {
		members = append(members, job.Add())
		c.awaitCommits(len(members))
	}
	return c, job, members
}

// addAll starts members that make the first team together.
func addAll(job *elastictest.Job, size int) (members []*elastictest.Member) {
	for range size {
		members = append(members, job.Add(elastic.StartSize(size)))
	}
	return members
}

// expect requires that a member's Run return an error of a kind, or nil, with these words.
func expect(t *testing.T, m waiter, kind error, words string) {
	t.Helper()
	err := waitFor(t, m)
	isOfKind := errors.Is(err, kind) || errors.Is(kind, errAny) && err != nil
	if !isOfKind || !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got %v, want %v and %q", err, kind, words)
	}
}

func waitFor(t *testing.T, m waiter) error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- m.Wait() }()
	select {
	case err := <-result:
		return err
	case <-time.After(patience):
		t.Fatal("a member has not ended")
		return nil
	}
}

var errAny = errors.New("any error")

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
