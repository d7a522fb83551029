package bench

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/collectivetest"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func keepArray[T collective.Real](t *trial) elastic.State {
	return elastic.Array("array", outputArray[T](t, t.noise()))
}

func keepValue[T collective.Real](t *trial) elastic.State {
	return elastic.Value("value", result[T](t, view.Of(new(int64(0x0123456789abcdef)))[:t.size]))
}

// timeAndCheckCommit makes an elastic group of the team's ranks. It is the next team of that group that
// shows whether the commits were right, so the first is broken once they have been timed.
func (t *trial) timeAndCheckCommit(c Collective) (timing Timing, wrong int, err error) {
	isTimed := false
	err = elastic.Run(t.ctx, func(ctx context.Context, g *elastic.Group) (err error) {
		member := newTrial(ctx, g.Team(), t.device, t.Config, t.count)
		state := c.keep(member)
		keep := func() error { return g.Keep(ctx, state) }
		if isTimed {
			wrong, err = member.check(keep)
			return err
		}
		for _, out := range member.outputs {
			member.ok(out.fill(out.want))
		}
		if member.err != nil || !member.ok(keep()) {
			return member.err
		}
		if timing, err = Time(func() error { return g.Commit(ctx) }, member.largest); err != nil {
			return err
		}
		isTimed = true
		err = g.Team().Barrier(ctx)
		collectivetest.Lose(g.Team())
		return err
	}, elastic.MinSize(t.ranks), elastic.Grace(0))
	if err == nil {
		err = t.team.Barrier(t.ctx) // before any begins the next group
	}
	return timing, wrong, err
}
