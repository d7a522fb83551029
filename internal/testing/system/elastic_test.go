package system

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// A commit is what a member reports of one. Its line follows from every team that has led to it.
type commit struct {
	Step, Size int
	Line       uint64
}

// runLineage commits until the standard input of any member ends. Each member holds all of the state,
// so that only the protocol keeps it from going on alone.
func runLineage(ctx context.Context) error {
	var asked atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
		asked.Store(true)
	}()
	return elastic.Run(ctx, func(ctx context.Context, g *elastic.Group) error {
		var c commit
		if err := g.Keep(ctx, elastic.Value("commit", &c)); err != nil {
			return err
		}
		ours, err := collective.AllReduceValue(ctx, g.Team(), rand.Uint64(), collective.Xor)
		for last := false; err == nil && !last; {
			time.Sleep(100 * time.Millisecond)
			c = commit{c.Step + 1, g.Team().Size(), c.Line*31 + ours}
			if err = g.Commit(ctx); err == nil {
				say("committed", report{Commit: c})
				last, err = collective.Any(ctx, g.Team(), asked.Load())
			}
		}
		return err
	}, elastic.Folder(os.Getenv("TEST_FOLDER"), 0))
}

// A lineage holds the line of each step that has been committed.
type lineage map[int]uint64

// follow checks a member's commits until it has made one in a team of this size, or for 0 until it ends.
func (l lineage) follow(p *process, size int) commit {
	p.t.Helper()
	for {
		var r report
		select {
		case r = <-p.reports:
		case <-time.After(watchdog):
			p.t.Fatalf("%s has made no commit in a team of %d", p.name, size)
		}
		if r.Event != "committed" {
			if r.Event != "done" || r.Error != "" || size != 0 {
				p.t.Fatalf("%s has ended: %s", p.name, r.Error)
			}
			return commit{}
		}
		if line, known := l[r.Commit.Step]; known && line != r.Commit.Line {
			p.t.Fatalf("step %d has been committed twice", r.Commit.Step)
		}
		l[r.Commit.Step] = r.Commit.Line
		if r.Commit.Size == size {
			return r.Commit
		}
	}
}

// The group's first member is cut off with one of the three servers. On the other side are either
// the rest of its team, or only newcomers, who take the group over from the folder.
//
// Rules: LINE-1, COMMIT-2, COMMIT-5, FOLDER-1.
func TestOneSideOfASplitClusterGoesOn(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, before := range []int{3, 1} {
		t.Run(fmt.Sprint(before, " members"), func(t *testing.T) {
			t.Parallel()
			hosts, folder, seen := newHosts(t, 3), t.TempDir(), make(lineage)
			_, address := startCluster(t, hosts, "TEST_STORE="+t.TempDir())
			var members group
			growTo := func(size int) {
				for i := len(members); i < size; i++ {
					p := plan{program: "lineage", size: 1, nats: address, silence: shortSilence, host: hosts[i], env: []string{"TEST_FOLDER=" + folder}}
					members = append(members, p.start(t, 0))
				}
			}
			growTo(1)
			seen.follow(members[0], 1)
			growTo(before)
			whole := seen.follow(members[0], before)

			hosts[0].drop(100)
			growTo(3)
			if split := seen.follow(members[1], 2); split.Step <= whole.Step {
				t.Errorf("the group went back from step %d to %d", whole.Step, split.Step)
			}
			hosts[0].shell("nft delete table inet loss")
			seen.follow(members[1], 3)
			must(t, members[1].stdin.Close())
			for _, p := range members {
				seen.follow(p, 0)
			}
		})
	}
}

// runKeeping reports what a member holds with its part of an array alone, and at most with commits of it.
func runKeeping(ctx context.Context) error {
	return elastic.Run(ctx, func(ctx context.Context, g *elastic.Group) error {
		a, err := collective.Generate(ctx, g.Team(), setting("TEST_MIB")<<20/8, func(i int) int { return i })
		if err == nil {
			err = collective.AllToAll(ctx, g.Team(), a.Local(), a.Local()) // for the lanes, which any program has
		}
		if err != nil {
			return err
		}
		say("before", report{Usage: measure()})
		err = g.Keep(ctx, elastic.Array("a", a))
		for i := 0; i < 5 && err == nil; i++ {
			err = g.Commit(ctx)
		}
		say("after", report{Usage: measure()})
		return err
	})
}

func TestCommitsTakeTwoSlotsForEachCopy(t *testing.T) {
	slow(t)
	needLinux(t)
	if isRaceBuild() {
		t.Skip("the race detector shadows memory")
	}
	const members, stateKiB, copies, otherKiB = 4, 64 << 10, 2, 2 << 10
	server := natstest.Start(t, natstest.JetStream())
	ranks := plan{program: "keeping", size: members, nats: server.Address(), env: []string{"TEST_MIB=64"}}.startAll(t)
	grownKiB := 0
	for _, p := range ranks {
		before, after := p.await("before").Usage, p.await("after").Usage
		grownKiB += after.PeakKiB - before.ResidentKiB
	}
	t.Logf("commits take %.3f times the state", float64(grownKiB)/stateKiB)
	if grownKiB > 2*copies*stateKiB+members*otherKiB {
		t.Errorf("commits of %d KiB take %d KiB", stateKiB, grownKiB)
	}
}
