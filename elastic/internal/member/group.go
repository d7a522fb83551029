package member

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/folder"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/snapshot"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// A Group is the program's handle on a term.
type Group struct {
	term    *term
	release context.CancelCauseFunc // ends the function's context
	busy    atomic.Bool

	// Keep sets these.
	items  []snapshot.Item
	stager *snapshot.Stager
	folder *folder.Folder // or nil
	stamp  recovery.Stamp // of the last commit

	err          error // once set, what every call returns
	stateDiffers bool  // its state is not the group's, which is no mismatch between calls
}

var errNoGroup = fault.Invalid("the group is nil or was not made by Run")

// Team returns the membership's team.
func (g *Group) Team() *collective.Team {
	if g == nil || g.term == nil {
		return nil
	}
	return g.term.team
}

// enter begins a call, unless it returns an error. The call ends by clearing busy.
func (g *Group) enter() error {
	if g == nil || g.term == nil {
		return errNoGroup
	}
	if !g.busy.CompareAndSwap(false, true) {
		return fault.Invalid("Keep or Commit began during another call on the same group")
	}
	// The team's end also keeps a group that has outlived its function away from the next one's snapshots.
	err := g.err
	if err == nil {
		err = g.term.team.Err()
	}
	if err != nil {
		g.busy.Store(false)
	}
	return err
}

// fail breaks the team, as the failure of any collective call does.
func (g *Group) fail(ctx context.Context, call signature.Kind, err error) error {
	g.err = fmt.Errorf("%v: %w", call, err)
	g.term.breakTeam(ctx, call, err)
	return g.err
}

// Commit makes the kept state the group's.
func (g *Group) Commit(ctx context.Context) error {
	if err := g.enter(); err != nil {
		return err
	}
	defer g.busy.Store(false)
	if g.stager == nil {
		return g.fail(ctx, signature.Commit, fault.Invalid("Keep must come first, even with no state"))
	}
	isLeaving := g.term.isLeaving()
	all, err := g.commit(ctx, isLeaving)
	if err != nil {
		return g.fail(ctx, signature.Commit, err)
	}
	if all.Has(exchange.Regroup) {
		g.err = ErrRegroup
		if isLeaving {
			g.release(context.Cause(g.term.caller))
		}
	}
	return g.err
}

func (g *Group) commit(ctx context.Context, isLeaving bool) (all exchange.Flags, err error) {
	t := g.term
	// Staging arrays takes other calls. This round comes first, so that a member who is elsewhere is told of a Commit.
	if slices.ContainsFunc(g.items, func(item snapshot.Item) bool { return item.Array != nil }) {
		if _, err := t.vote(ctx, signature.Commit, 0); err != nil {
			return 0, err
		}
	}
	g.stamp.Commit++
	if err := g.stager.Stage(ctx, g.stamp, g.items); err != nil {
		return 0, err
	}
	var mine exchange.Flags
	if isLeaving {
		mine |= exchange.Regroup
	}
	if g.folder != nil && time.Since(t.savedAt) >= t.SaveEvery {
		mine |= exchange.Save
	}
	if all, err = t.settle(ctx, signature.Commit, mine); err != nil || !all.Has(exchange.Save) {
		return all, err
	}
	return all, t.save(ctx, g.folder, g.stager, g.stamp)
}

// save writes a snapshot that has been settled since the folder was opened.
func (t *term) save(ctx context.Context, f *folder.Folder, stager *snapshot.Stager, stamp recovery.Stamp) error {
	if err := f.Save(ctx, stamp.Commit, stager.View(stamp)); err != nil {
		return err
	}
	t.savedAt = time.Now()
	return nil
}
