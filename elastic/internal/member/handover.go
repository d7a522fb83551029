package member

import (
	"context"
	"fmt"

	"github.com/rankfold/rankfold/elastic/internal/folder"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/elastic/internal/snapshot"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// handOver is the work of a membership with leavers, and ends its team. The last commit moves onto the
// members that stay, or if there are none into the folder. That needs nothing of the program.
func (t *term) handOver(ctx context.Context) (roster.Report, error) {
	err := t.moveCommit(ctx)
	if err == nil {
		_ = t.team.Close(ctx) // the data is safe, whoever is lost now
		return roster.Report{HandedOver: true}, nil
	}
	isOwn := t.isOwnFault(err)
	t.team.Abort(err)
	if isOwn {
		return roster.Report{}, fmt.Errorf("handing over the last commit: %w", err)
	}
	return reportLoss(t.team.Err()), nil
}

func (t *term) moveCommit(ctx context.Context) error {
	c, err := t.takeCensus(ctx)
	if err != nil || c.source == nil {
		return err
	}
	if t.record.HasStayers() {
		_, _, err := t.restage(ctx, c)
		return err
	}

	if err := t.checkFolder(c); err != nil || !c.policy.HasFolder {
		return err
	}
	f, err := folder.Open(ctx, t.team, t.Folder)
	if err != nil {
		return err
	}
	for rank := range c.sites {
		c.sites[rank].Stays = true // until they have written it
	}
	stager, stamp, err := t.restage(ctx, c)
	if err != nil {
		return err
	}
	return t.save(ctx, f, stager, stamp)
}

// restage spreads the last commit evenly over the sites that stay.
func (t *term) restage(ctx context.Context, c *census) (*snapshot.Stager, recovery.Stamp, error) {
	stamp := recovery.Stamp{Epoch: t.record.Epoch, Commit: c.source.Stamp.Commit}
	stager := snapshot.NewStager(t.team, &t.store, snapshot.EvenPlan(c.source.Plan.Fields, c.sites), c.sites, c.policy.Copies)
	if err := stager.Inherit(ctx, stamp, c.source); err != nil {
		return nil, stamp, err
	}
	_, err := t.settle(ctx, signature.Keep, 0)
	return stager, stamp, err
}
