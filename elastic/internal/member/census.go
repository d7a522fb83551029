package member

import (
	"context"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/snapshot"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// A census is what the members of a new membership have, and want.
type census struct {
	source *snapshot.Source // nil if they have no whole commit
	sites  []recovery.Site
	policy policy // the eldest member's, which holds for all
}

type policy struct {
	Copies    int
	HasFolder bool
}

// An inventory is one member's part of a census.
type inventory struct {
	Holdings recovery.Holdings
	Policy   policy
	Unsaved  time.Duration // since the last save, or 0 if it knows of none
}

// takeCensus chooses the commit to go on from, and frees all others.
func (t *term) takeCensus(ctx context.Context) (*census, error) {
	mine := inventory{Holdings: t.store.Holdings, Policy: policy{t.Copies, t.Folder != ""}}
	if !t.savedAt.IsZero() {
		mine.Unsaved = time.Since(t.savedAt)
	}
	all, err := gather(ctx, t.team, &mine)
	if err != nil {
		return nil, err
	}
	c := &census{policy: all[0].Policy}
	if unsaved := all[0].Unsaved; unsaved > 0 {
		t.savedAt = time.Now().Add(-unsaved)
	}
	var survivors []recovery.Survivor
	for rank, member := range t.record.Members {
		survivors = append(survivors, recovery.Survivor{Since: member.Since, Holdings: all[rank].Holdings})
		c.sites = append(c.sites, recovery.Site{Host: (*engine.Team)(t.team).HostOf(rank), Stays: !member.Leaving})
	}
	choice, found := recovery.Choose(survivors)
	t.store.Retain(choice.Stamp)
	if !found {
		return c, nil
	}
	c.source = &snapshot.Source{Choice: choice, Survivors: survivors}
	c.source.Plan, err = from(ctx, t.team, choice.Witness, t.store.Plan(choice.Stamp))
	return c, err
}

// gather is collective, and returns each rank's value, which may hold slices and strings. Where that
// is nil, so is the result.
func gather[T any](ctx context.Context, team *collective.Team, mine *T) ([]*T, error) {
	encoded, err := msgpack.Marshal(mine)
	if err != nil {
		return nil, err
	}
	data, counts, err := collective.AllGatherV(ctx, team, nil, encoded)
	if err != nil {
		return nil, err
	}
	all := make([]*T, len(counts))
	for rank, count := range counts {
		if err := msgpack.Unmarshal(data[:count], &all[rank]); err != nil {
			return nil, fmt.Errorf("%w: %w", exchange.ErrProtocol, err)
		}
		data = data[count:]
	}
	return all, nil
}

// from is collective, and returns root's value.
func from[T any](ctx context.Context, team *collective.Team, root int, mine *T) (*T, error) {
	if team.Rank() != root {
		mine = nil
	}
	all, err := gather(ctx, team, mine)
	if err != nil {
		return nil, err
	}
	return all[root], nil
}
