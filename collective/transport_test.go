//go:build linux

package collective_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/transport"
)

func TestRanksUseWhatBothTheirChoicesAllowWhateverTheVariableSays(t *testing.T) {
	t.Setenv("RANKFOLD_NATS_URL", natstest.Start(t).URL())
	for i, c := range []struct {
		variable string
		choices  [2]transport.Choice
		want     lane.Path
	}{
		{"nats", [2]transport.Choice{transport.Auto(), {}}, lane.SharedMemory},
		{"nats", [2]transport.Choice{transport.Auto(), transport.TCP()}, lane.TLS},
		{"auto", [2]transport.Choice{transport.NATS(), transport.Auto()}, lane.NATS},
	} {
		t.Setenv("RANKFOLD_TRANSPORT", c.variable)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var ranks sync.WaitGroup
		for rank, choice := range c.choices {
			ranks.Go(func() {
				err := collective.Run(ctx, talkUntil(c.want), collective.WithJob(fmt.Sprint("choice", i), rank, 2), collective.WithTransport(choice))
				if err != nil {
					t.Errorf("rank %d of %v never used %v: %v", rank, c.choices, c.want, err)
				}
			})
		}
		ranks.Wait()
		cancel()
	}
}

// talkUntil has two ranks make calls until both use the path, since a direct link is made in the background.
func talkUntil(want lane.Path) func(context.Context, *collective.Team) error {
	return func(ctx context.Context, team *collective.Team) error {
		for {
			done, err := collective.All(ctx, team, (*engine.Team)(team).Path(1-team.Rank()) == want)
			if done || err != nil {
				return err
			}
		}
	}
}
