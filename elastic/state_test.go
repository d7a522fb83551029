package elastic_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/elastic/elastictest"
)

// Rules: STATE-1.
func TestTheFirstCommitHasRank0sValues(t *testing.T) {
	t.Parallel()
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		rank := g.Team().Rank()
		value, slice := struct{ X, Y int8 }{int8(rank), 5}, []int{rank, 7}
		state := []elastic.State{elastic.Value("value", &value), elastic.Slice("slice", slice), elastic.Slice("empty", []int{})}
		if rank == 1 {
			slices.Reverse(state)
		}
		err := g.Keep(ctx, state...)
		if value.X != 0 || value.Y != 5 || !slices.Equal(slice, []int{0, 7}) {
			t.Errorf("rank %d has %v and %v", rank, value, slice)
		}
		return err
	}, unhurried)
	expectAll(t, addAll(job, 3), nil, nil, nil)
}

// Rules: STATE-1, COMMIT-1.
func TestWorkSinceTheLastCommitIsOverwrittenAndNothingElse(t *testing.T) {
	t.Parallel()
	job := elastictest.New(t, func(ctx context.Context, g *elastic.Group) error {
		team := g.Team()
		whole, err := collective.Generate(ctx, team, 20, func(i int) int { return team.Size()*100 + i }, collective.BlockSize(team.Size()))
		if err == nil {
			err = g.Keep(ctx, elastic.Array("view", whole.Slice(3, 17)))
		}
		if err == nil && team.Size() == 3 {
			clear(whole.Local())
			if team.Rank() == 2 {
				elastictest.Self(ctx).Kill()
			}
			<-ctx.Done()
			return nil
		}
		for local, v := range whole.Local() {
			i, want := whole.GlobalIndex(local), 200
			if 3 <= i && i < 17 {
				want = 300
			}
			if err == nil && v != want+i {
				t.Errorf("element %d is %d", i, v)
			}
		}
		return err
	}, unhurried)
	expectAll(t, addAll(job, 3), nil, nil, elastictest.ErrKilled)
}

// Rules: STATE-1.
func TestBadState(t *testing.T) {
	t.Parallel()
	keep := func(state ...elastic.State) func(context.Context, *elastic.Group) error {
		return func(ctx context.Context, g *elastic.Group) error { return g.Keep(ctx, state...) }
	}
	for words, f := range map[string]func(context.Context, *elastic.Group) error{
		"not made by Value":    keep(elastic.State{}),
		"pointer is nil":       keep(elastic.Value[int]("a", nil)),
		"array is nil":         keep(elastic.Array[int]("a", nil)),
		"holds pointers":       keep(elastic.Slice("a", []string{"text"})),
		"has no size":          keep(elastic.Value("a", &struct{}{})),
		"1024 bytes of UTF-8":  keep(elastic.Value("\xff", new(0))),
		"given twice":          keep(elastic.Value("a", new(0)), elastic.Value("a", new(0))),
		"Keep must come first": func(ctx context.Context, g *elastic.Group) error { return g.Commit(ctx) },
		"called before":        func(ctx context.Context, g *elastic.Group) error { return errors.Join(g.Keep(ctx), g.Keep(ctx)) },
		"group's team": func(ctx context.Context, g *elastic.Group) error {
			dup, _ := g.Team().Dup(ctx)
			a, _ := collective.NewArray[int](ctx, dup, 1)
			return g.Keep(ctx, elastic.Array("a", a))
		},
		"freed": func(ctx context.Context, g *elastic.Group) error {
			a, _ := collective.NewArray[int](ctx, g.Team(), 1)
			return errors.Join(g.Keep(ctx, elastic.Array("a", a)), a.Free(ctx), g.Commit(ctx))
		},
		"call 1 (Commit)": func(ctx context.Context, g *elastic.Group) error {
			_ = g.Commit(ctx)
			return nil // which must not pass for a finish
		},
	} {
		for _, m := range addAll(elastictest.New(t, f, unhurried), 2) {
			expect(t, m, collective.ErrInvalid, words)
		}
	}
}

// Rules: STATE-2.
func TestANewcomerWithOtherStateLeavesAlone(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	c := &counter{t: t}
	veteran := server.add(c.run)
	c.awaitCommits(1)
	step := int32(-1)
	for words, state := range map[string][]elastic.State{
		`"step" is kept in the commit, but not here`:   {},
		`"more" is kept here, but not in the commit`:   {elastic.Value("step", new(0)), elastic.Value("more", &step)},
		`"step" is 1 of int32 here, and 1 of int64 in`: {elastic.Value("step", &step)},
		`"step" is 2 of int64 here`:                    {elastic.Slice("step", []int{0, 0})},
	} {
		expect(t, server.add(func(ctx context.Context, g *elastic.Group) error {
			a, err := collective.Generate(ctx, g.Team(), counterLen, func(int) int { return 0 }, counterLayout(g.Team()))
			if err != nil {
				return err
			}
			return g.Keep(ctx, append(state, elastic.Array("a", a))...)
		}), collective.ErrMismatch, words)
		c.awaitCommits(1)
	}
	finish(c, veteran)
	if step != -1 || c.steps != c.committed {
		t.Errorf("the newcomer's step is %d, and %d steps were taken for %d commits", step, c.steps, c.committed)
	}
}

// Rules: COMMIT-3.
func TestLosingEveryCopyEndsTheGroup(t *testing.T) {
	t.Parallel()
	_, _, members := startCounter(t, 3, elastic.Copies(1))
	members[1].Kill()
	expectAll(t, members, elastic.ErrStateLost, elastic.ErrStateLost, elastictest.ErrKilled)

	// A lease must run out before a stranger may take over.
	_, job, members := startCounter(t, 1, elastic.Joining(collective.WithSilenceLimit(time.Second)))
	members[0].Kill()
	expect(t, job.Add(), elastic.ErrStateLost, "")
}

// Rules: COMMIT-3, FOLDER-1.
func TestLosingEveryCopyGoesBackToTheFolder(t *testing.T) {
	t.Parallel()
	c, _, members := startCounter(t, 3, elastic.Copies(1), elastic.Folder(t.TempDir(), 0))
	step, _ := c.progress()
	members[1].Kill()
	c.awaitCommits(2)
	finish(c, members[0], members[2])
	if c.lastStart() < step {
		t.Errorf("it went back from step %d to %d", step, c.lastStart())
	}
}

// Rules: GROUP-4, FOLDER-1.
func TestTheLastLeaversSaveTheirCommit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c, _, members := startCounter(t, 3, elastic.Folder(dir, time.Hour))
	for _, m := range members {
		m.Leave()
	}
	expectAll(t, members, context.Canceled, context.Canceled, context.Canceled)

	resumed := &counter{t: t}
	members = addAll(elastictest.New(t, resumed.run, unhurried, elastic.Folder(dir, time.Hour)), 2)
	resumed.awaitCommits(2)
	finish(resumed, members...)
	if resumed.lastStart() != c.committed {
		t.Errorf("it resumed from step %d, not %d", resumed.lastStart(), c.committed)
	}
}

func TestANewcomerWithAnotherFolderLeavesAlone(t *testing.T) {
	t.Parallel()
	c, job, members := startCounter(t, 2, elastic.Folder(t.TempDir(), time.Hour))
	expect(t, job.Add(elastic.Folder(t.TempDir(), time.Hour)), collective.ErrMismatch, "not the folder that rank 0 sees")
	c.awaitCommits(2)
	finish(c, members...)
}

func TestFaultsOfTheFolderEndEveryMember(t *testing.T) {
	t.Parallel()
	saved, file := t.TempDir(), filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	must(t, elastic.Run(t.Context(), func(ctx context.Context, g *elastic.Group) error {
		return g.Keep(ctx, elastic.Value("other", new(0)))
	}, elastic.Folder(saved, 0)))
	for dir, words := range map[string]string{saved: `the commit holds no "a"`, file: "not a directory"} {
		for _, m := range addAll(elastictest.New(t, (&counter{t: t}).run, unhurried, elastic.Folder(dir, 0)), 3) {
			if err := waitFor(t, m); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("got %v, want %q", err, words)
			}
		}
	}
}
