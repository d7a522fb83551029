package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/folder"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/snapshot"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/files/agree"
)

// maxName bounds the name of an item, in bytes.
const maxName = 1024

// A State is an item, or why the program's arguments make none.
type State struct {
	item snapshot.Item
	err  error
}

// NewState wraps an item. invalid is what is wrong with it, or nil.
func NewState(item snapshot.Item, invalid error) State { return State{item, invalid} }

// Keep binds the state to the group, and gives it the contents of the last commit.
func (g *Group) Keep(ctx context.Context, state []State) error {
	if err := g.enter(); err != nil {
		return err
	}
	defer g.busy.Store(false)
	err := g.keep(ctx, state)
	if errors.Is(err, ErrStateLost) {
		g.err = err
		return err
	}
	if err != nil {
		return g.fail(ctx, signature.Keep, err)
	}
	return nil
}

func (g *Group) keep(ctx context.Context, state []State) (err error) {
	t := g.term
	if g.stager != nil {
		return fault.Invalid("it has been called before; give it all the state at once")
	}
	if g.items, err = itemsOf(state, t.team); err != nil {
		return err
	}
	if _, err := t.vote(ctx, signature.Keep, 0); err != nil {
		return err
	}
	c, err := t.takeCensus(ctx)
	if err != nil {
		return err
	}
	if err := g.checkAlike(ctx, c); err != nil {
		return err
	}
	if c.policy.HasFolder {
		if g.folder, err = folder.Open(ctx, t.team, t.Folder); err != nil {
			return err
		}
	}

	g.stager = snapshot.NewStager(t.team, &t.store, snapshot.PlanFor(g.items, t.team.Size()), c.sites, c.policy.Copies)
	if c.source != nil {
		err = g.restore(ctx, c.source)
	} else {
		err = g.begin(ctx)
	}
	if err != nil {
		return err
	}
	if _, err := t.settle(ctx, signature.Keep, 0); err != nil {
		return err
	}
	// From the mark on, a folder is expected to hold a commit of this group's own line.
	if g.folder != nil && (c.source == nil || !t.record.Committed) {
		if err := t.save(ctx, g.folder, g.stager, g.stamp); err != nil {
			return err
		}
	}
	return t.markCommitted(ctx)
}

// itemsOf checks the program's state, and sorts it by name.
func itemsOf(state []State, team *collective.Team) ([]snapshot.Item, error) {
	items := make([]snapshot.Item, len(state))
	for i, s := range state {
		if err := s.check(team); err != nil {
			return nil, fmt.Errorf("state %.200q: %w", s.item.Name, err)
		}
		items[i] = s.item
	}
	slices.SortFunc(items, func(a, b snapshot.Item) int { return cmp.Compare(a.Name, b.Name) })
	for i := 1; i < len(items); i++ {
		if items[i].Name == items[i-1].Name {
			return nil, fault.Invalid("the name %.200q is given twice", items[i].Name)
		}
	}
	return items, nil
}

func (s State) check(team *collective.Team) error {
	item := s.item
	switch {
	case item.Elem == nil:
		return fault.Invalid("it was not made by Value, Slice or Array")
	case item.Name == "" || len(item.Name) > maxName || !utf8.ValidString(item.Name):
		return fault.Invalid("a name is 1 to %d bytes of UTF-8", maxName)
	case item.Array != nil && item.Array.Team() != (*engine.Team)(team):
		return fault.Invalid("the array was not made on the group's team, in this call of the function")
	case item.Array != nil:
		return cmp.Or(item.Elem.Err, item.Array.Local().Err)
	}
	return cmp.Or(s.err, item.Elem.Err)
}

// checkAlike makes the member leave if its state or its folder is not like the group's.
func (g *Group) checkAlike(ctx context.Context, c *census) error {
	t, mine := g.term, snapshot.FieldsOf(g.items)
	var mismatch error
	if c.source != nil {
		mismatch = snapshot.Match(mine, c.source.Plan.Fields, "in the commit")
	} else {
		first, err := agree.First(ctx, t.team, mine)
		if err != nil {
			return err
		}
		mismatch = snapshot.Match(mine, first, "on rank 0")
	}
	mismatch = cmp.Or(mismatch, t.checkFolder(c))
	g.stateDiffers = mismatch != nil
	return mismatch
}

func (t *term) checkFolder(c *census) error {
	if c.policy.HasFolder != (t.Folder != "") {
		return fmt.Errorf("%w: of this member and rank 0, only one has a Folder", fault.ErrMismatch)
	}
	return nil
}

// restore goes on from a commit that the members hold.
func (g *Group) restore(ctx context.Context, source *snapshot.Source) error {
	g.stamp = recovery.Stamp{Epoch: g.term.record.Epoch, Commit: source.Stamp.Commit}
	if err := g.stager.Inherit(ctx, g.stamp, source); err != nil {
		return err
	}
	return snapshot.CopyState(ctx, g.items, g.stager.View(g.stamp), 0)
}

// begin goes on from the folder's commit or, if the group has never had one, from the program's state.
func (g *Group) begin(ctx context.Context) error {
	t := g.term
	g.stamp = recovery.Stamp{Epoch: t.record.Epoch}
	err := folder.ErrEmpty
	if g.folder != nil {
		g.stamp.Commit, err = g.folder.Load(ctx, g.items)
	}
	switch {
	case err == nil:
		t.job.Log.Warn("resuming from the folder", "commit", g.stamp.Commit)
	case !errors.Is(err, folder.ErrEmpty):
		g.stateDiffers = errors.Is(err, fault.ErrMismatch)
		return err
	case t.record.Committed:
		return ErrStateLost
	default:
		if err := g.shareValues(ctx); err != nil {
			return err
		}
	}
	return g.stager.Stage(ctx, g.stamp, g.items)
}

// shareValues gives all members rank 0's values and slices.
func (g *Group) shareValues(ctx context.Context) error {
	for _, item := range g.items {
		if item.Array != nil {
			continue
		}
		if err := collective.Broadcast(ctx, g.term.team, item.Bytes, 0); err != nil {
			return err
		}
	}
	return nil
}
