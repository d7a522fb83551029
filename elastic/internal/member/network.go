package member

import (
	"context"
	"fmt"

	"github.com/rankfold/rankfold/elastic/internal/ledger"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/membership"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/joining"
)

// A Network is how a member reaches the others.
type Network interface {
	// Connect returns the bus for beacons, and the group's ledger, which lasts until the bus is closed.
	Connect(ctx context.Context, job *joining.Config) (bus.Bus, ledger.Ledger, error)

	// Join returns the team of one membership.
	Join(ctx context.Context, job *joining.Config) (*engine.Team, error)
}

type natsNetwork struct{}

func (natsNetwork) Connect(ctx context.Context, job *joining.Config) (bus.Bus, ledger.Ledger, error) {
	own := *job
	own.NATS.Inbox = string(membership.SubjectsOf(job.Name)) + "inbox" // which the job's own permission covers
	b, err := own.Connect(ctx, fmt.Sprintf("rankfold %s member", job.Name))
	if err != nil {
		return nil, nil, err
	}
	l, err := ledger.NewJetStream(bus.ConnOf(b), job.Name, job.Log)
	if err != nil {
		b.Close()
		return nil, nil, err
	}
	return b, l, nil
}

// Join goes through NATS even for one member, so that operators see the job.
func (natsNetwork) Join(ctx context.Context, job *joining.Config) (*engine.Team, error) {
	return job.Join(ctx)
}

// alone is the network of a group that has no name, and so one member.
type alone struct{}

func (alone) Connect(context.Context, *joining.Config) (bus.Bus, ledger.Ledger, error) {
	return new(bus.Memory), new(ledger.Memory), nil
}

func (alone) Join(_ context.Context, job *joining.Config) (*engine.Team, error) {
	teams, err := job.StartLocal(1)
	if err != nil {
		return nil, err
	}
	return teams[0], nil
}
