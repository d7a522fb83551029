package elastic_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/elastic/elastictest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// Rules: GROUP-1.
func TestAGroupWithNoNameIsOneMember(t *testing.T) {
	t.Parallel()
	c := &counter{t: t}
	m := start(t, c.run)
	c.awaitCommits(1)
	finish(c, m)
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	conn, err := nats.Connect(natstest.Start(t).URL())
	must(t, err)
	defer conn.Close()
	for words, opt := range map[string]elastic.Option{
		"the job's name":      elastic.Name("a.b"),
		"RANKFOLD_NATS_URL":   elastic.Name("nowhere"),
		"StartSize is 0":      elastic.StartSize(0),
		"MinSize is 257":      elastic.MinSize(257),
		"would wait for ever": elastic.MinSize(2),
		"Copies is -1":        elastic.Copies(-1),
		"the grace":           elastic.Grace(-1),
		"no name":             elastic.Folder("", 0),
		"interval":            elastic.Folder("dir", -1),
		"takes no WithJob":    elastic.Joining(collective.WithJob("job", 0, 1)),
		"WithConn needs":      elastic.Joining(collective.WithConn(conn)),
		"silence limit":       elastic.Joining(collective.WithSilenceLimit(0)),
	} {
		expect(t, start(t, func(context.Context, *elastic.Group) error { return errors.New("called") }, opt), collective.ErrInvalid, words)
	}
	expect(t, start(t, nil), collective.ErrInvalid, "nil")
}

// Rules: GROUP-1.
func TestTeamsWaitForTheirLeastSize(t *testing.T) {
	t.Parallel()
	c := &counter{t: t}
	job := elastictest.New(t, c.run, unhurried, elastic.StartSize(3), elastic.MinSize(2), elastic.Copies(3))
	first, second := job.Add(), job.Add()
	time.Sleep(50 * time.Millisecond) // in which they must not begin
	third := job.Add()
	c.awaitCommits(3)
	first.Kill()
	c.awaitCommits(2)
	second.Kill()
	time.Sleep(50 * time.Millisecond) // in which the third must not go on
	fourth := job.Add()
	step := c.awaitCommits(2)
	finish(c, third, fourth)
	var sizes []int
	for _, start := range c.starts {
		sizes = append(sizes, start[0])
	}
	if !slices.Equal(sizes, []int{3, 2, 2}) || c.lastStart() < 6 || c.lastStart() > step {
		t.Errorf("the teams' sizes and first steps were %v", c.starts)
	}
}

// Rules: GROUP-2, GROUP-4.
func TestJoiningAndLeavingRepeatNoStep(t *testing.T) {
	t.Parallel()
	c, job, members := startCounter(t, 3, elastic.Copies(1))
	for _, old := range members[:2] {
		old.Leave()
	}
	last := job.Add()
	for _, old := range members[:2] {
		expect(t, old, context.Canceled, "")
	}
	c.awaitCommits(2)
	members[2].Leave()
	expect(t, members[2], context.Canceled, "")
	c.awaitCommits(1)
	finish(c, last)
	if c.steps != c.committed {
		t.Errorf("%d steps were taken for %d commits", c.steps, c.committed)
	}
}

// Rules: GROUP-2.
func TestMembersKeepTheirOrderWhateverTheFunctionReturns(t *testing.T) {
	t.Parallel()
	var ranks sync.Map
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		err := g.Keep(ctx)
		ranks.Store(elastictest.Self(ctx), g.Team().Rank())
		for err == nil && g.Team().Size() < 4 {
			time.Sleep(time.Millisecond)
			err = g.Commit(ctx)
		}
		if err != nil && !errors.Is(err, elastic.ErrRegroup) {
			t.Errorf("got %v", err)
		}
		return []error{nil, errors.New("of no account")}[g.Team().Size()%2]
	}, unhurried)
	var members []*elastictest.Member
	for range 4 {
		m := job.Add()
		eventually(t, "a newcomer's rank", func() bool { _, ok := ranks.Load(m); return ok })
		members = append(members, m)
	}
	for want, m := range members {
		expect(t, m, nil, "")
		if rank, _ := ranks.Load(m); rank != want {
			t.Errorf("member %d has rank %v", want, rank)
		}
	}
}

// Rules: GROUP-3, COMMIT-2, COMMIT-4.
func TestAGroupOutlivesItsMembersOneByOne(t *testing.T) {
	t.Parallel()
	c, _, members := startCounter(t, 4)
	for ; len(members) > 1; members = members[1:] {
		step, _ := c.progress()
		members[0].Kill()
		expect(t, members[0], elastictest.ErrKilled, "")
		c.awaitCommits(len(members) - 1)
		if c.lastStart() < step {
			t.Errorf("it went back from step %d to %d", step, c.lastStart())
		}
	}
	finish(c, members...)
}

// Rules: GROUP-3.
func TestALossEndsTheContextOfAFunctionThatMakesNoCall(t *testing.T) {
	t.Parallel()
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		if g.Team().Size() == 1 {
			return nil
		}
		if g.Team().Rank() == 0 {
			elastictest.Self(ctx).Kill()
		}
		<-ctx.Done()
		if g.Team().Rank() == 1 && !errors.Is(context.Cause(ctx), collective.ErrRankLost) {
			t.Errorf("the cause is %v", context.Cause(ctx))
		}
		return ctx.Err()
	}, unhurried)
	expectAll(t, addAll(job, 2), nil, elastictest.ErrKilled)
}

// expectAll requires that the members end with errors of these kinds, in any order.
func expectAll(t *testing.T, members []*elastictest.Member, kinds ...error) {
	t.Helper()
	for _, m := range members {
		err := waitFor(t, m)
		i := slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
		if i < 0 {
			t.Fatalf("got %v, want one of %v", err, kinds)
		}
		kinds = slices.Delete(kinds, i, i+1)
	}
}

// Rules: GROUP-3, LINE-1.
func TestAStalledMemberComesBackAsANewcomer(t *testing.T) {
	t.Parallel()
	c, _, members := startCounter(t, 3, elastic.Copies(3), elastic.Joining(collective.WithSilenceLimit(time.Second)))
	members[0].Stall()
	step := c.awaitCommits(2)
	members[0].Resume()
	c.awaitCommits(3)
	if c.lastStart() < step {
		t.Errorf("it went back from step %d to %d", step, c.lastStart())
	}
	finish(c, members...)
}

// Rules: GROUP-4.
func TestALeaverThatReachesNoCommitIsLost(t *testing.T) {
	t.Parallel()
	const grace = 200 * time.Millisecond
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		if g.Team().Size() == 1 {
			return nil
		}
		asked := time.Now()
		if g.Team().Rank() == 0 {
			elastictest.Self(ctx).Leave()
		}
		<-ctx.Done()
		if g.Team().Rank() == 0 && time.Since(asked) < grace {
			t.Errorf("the context ended after %v", time.Since(asked))
		}
		return ctx.Err()
	}, unhurried, elastic.Grace(grace))
	expectAll(t, addAll(job, 2), nil, context.Canceled)
}

// Rules: GROUP-4.
func TestANewcomerMayLeaveWhileItWaits(t *testing.T) {
	t.Parallel()
	m := elastictest.New(t, new(counter).run, elastic.MinSize(2), elastic.Grace(time.Hour)).Add()
	time.Sleep(10 * time.Millisecond)
	m.Leave()
	expect(t, m, context.Canceled, "")
}

// Rules: GROUP-5.
func TestALossBeforeAllHaveFinishedRepeatsTheFunction(t *testing.T) {
	t.Parallel()
	var returned, repeated atomic.Int32
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		switch {
		case g.Team().Size() == 2:
			repeated.Add(1)
		case g.Team().Rank() == 1:
			for returned.Load() < 2 {
				time.Sleep(time.Millisecond)
			}
			elastictest.Self(ctx).Kill()
		}
		returned.Add(1)
		return nil
	}, unhurried)
	expectAll(t, addAll(job, 3), nil, nil, elastictest.ErrKilled)
	if repeated.Load() != 2 {
		t.Errorf("%d members have run it again", repeated.Load())
	}
}

// Rules: GROUP-5.
func TestAFinishTurnsNewcomersAwayAndFreesTheName(t *testing.T) {
	t.Parallel()
	entered, proceed := make(chan int, 1), make(chan struct{})
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		runs := 0
		if err := g.Keep(ctx, elastic.Value("runs", &runs)); err != nil {
			return err
		}
		runs++
		err := g.Commit(ctx)
		entered <- runs
		<-proceed
		return err
	}, unhurried)
	first := job.Add()
	<-entered
	late := job.Add()
	time.Sleep(time.Second) // for it to read the record
	close(proceed)
	expect(t, first, nil, "")
	expect(t, late, elastic.ErrFinished, "")
	expect(t, job.Add(), nil, "")
	if runs := <-entered; runs != 1 {
		t.Errorf("the new group has the old one's state: %d", runs)
	}
}

// Rules: GROUP-6.
func TestTheFirstToFailLeavesAndItsDataStays(t *testing.T) {
	t.Parallel()
	broken := errors.New("the disk is broken")
	c := &counter{t: t}
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		if g.Team().Size() == 2 {
			return c.run(ctx, g)
		}
		a, err := collective.Generate(ctx, g.Team(), counterLen, func(i int) int { return counted(7, i) })
		if err == nil {
			err = g.Keep(ctx, elastic.Value("step", new(7)), elastic.Array("a", a))
		}
		if err == nil && g.Team().Rank() == 0 {
			return broken
		}
		return errors.Join(err, g.Team().Barrier(ctx))
	}, unhurried, elastic.Copies(1))
	members := addAll(job, 3)
	c.awaitCommits(2)
	c.ending.Store(true)
	expectAll(t, members, nil, nil, broken)
	if c.lastStart() != 7 {
		t.Errorf("it went on from step %d", c.lastStart())
	}
}

// Rules: GROUP-6.
func TestDifferentCallsEndTheGroup(t *testing.T) {
	t.Parallel()
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		a, err := collective.NewArray[int](ctx, g.Team(), 10)
		if err == nil {
			err = g.Keep(ctx, elastic.Array("a", a))
		}
		if err == nil && g.Team().Rank() == 1 {
			return g.Team().Barrier(ctx)
		}
		return errors.Join(err, g.Commit(ctx))
	}, unhurried)
	for _, m := range addAll(job, 3) {
		expect(t, m, collective.ErrMismatch, "Commit")
	}
}

func TestAPanicReachesTheCallerAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	c := &counter{t: t}
	survivor := server.add(c.run)
	c.awaitCommits(1)
	func() {
		defer func() {
			if value := recover(); value != "boom" {
				t.Errorf("recovered %v", value)
			}
		}()
		_ = elastic.Run(t.Context(), func(context.Context, *elastic.Group) error { panic("boom") }, server.options()...)
	}()
	c.awaitCommits(1)
	finish(c, survivor)
}

func TestAGroupEndsWithItsFunction(t *testing.T) {
	t.Parallel()
	var kept *elastic.Group
	must(t, elastic.Run(t.Context(), func(ctx context.Context, g *elastic.Group) error {
		kept = g
		return g.Keep(ctx)
	}))
	if err := kept.Commit(t.Context()); !errors.Is(err, collective.ErrClosed) {
		t.Errorf("got %v", err)
	}
	for _, none := range []*elastic.Group{nil, {}} {
		if err := none.Keep(t.Context()); !errors.Is(err, collective.ErrInvalid) || none.Team() != nil {
			t.Errorf("got %v", err)
		}
	}
	err := elastic.Run(t.Context(), func(ctx context.Context, g *elastic.Group) error { return g.Team().Close(ctx) })
	if !errors.Is(err, collective.ErrInvalid) || !strings.Contains(err.Error(), "closed the group's team") {
		t.Errorf("got %v", err)
	}
}

// Rules: GROUP-6.
func TestOnlyTheCulpritOfADerivedTeamLeaves(t *testing.T) {
	t.Parallel()
	broken := errors.New("the disk is broken")
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		dup, err := g.Team().Dup(ctx)
		if err != nil {
			return err
		}
		if g.Team().Size() == 3 && g.Team().Rank() == 1 {
			dup.Abort(broken)
			<-ctx.Done() // as a slow clean-up would
			return broken
		}
		return dup.Barrier(ctx)
	}, unhurried)
	expectAll(t, addAll(job, 3), nil, nil, broken)
}

// Rules: GROUP-6.
func TestAMismatchInAnotherJobIsOneMembersFailure(t *testing.T) {
	t.Parallel()
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		if g.Team().Size() == 1 || g.Team().Rank() == 0 {
			return nil
		}
		return collective.RunLocal(ctx, 2, func(ctx context.Context, team *collective.Team) error {
			return collective.Broadcast(ctx, team, []int{0}, team.Rank())
		})
	}, unhurried)
	expectAll(t, addAll(job, 2), nil, collective.ErrMismatch)
}

// Rules: COMMIT-2.
func TestMembersWithOtherSilenceLimitsLoseNobody(t *testing.T) {
	t.Parallel()
	c, job, members := startCounter(t, 2, elastic.Copies(1))
	members = append(members, job.Add(elastic.Joining(collective.WithSilenceLimit(700*time.Millisecond))))
	c.awaitCommits(3)
	time.Sleep(2 * time.Second) // two of the veterans' beacons
	c.awaitCommits(3)
	finish(c, members...)
}
