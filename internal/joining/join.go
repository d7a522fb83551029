package joining

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/transport/mesh"
)

// Join meets the other ranks through NATS, and returns the team of all.
func (c *Config) Join(ctx context.Context) (*engine.Team, error) {
	name := fmt.Sprintf("rankfold %s rank %d", c.Name, c.Rank)
	forControl, err := c.Connect(ctx, name+" control")
	if err != nil {
		return nil, c.explain(err)
	}
	forData, err := c.Connect(ctx, name+" data")
	if err != nil {
		forControl.Close()
		return nil, c.explain(err)
	}
	return c.JoinOver(ctx, control.Config{Control: forControl, Data: forData})
}

// Connect returns a bus to the job's servers, whose monitoring shows it under name unless it is borrowed.
func (c *Config) Connect(ctx context.Context, name string) (bus.Bus, error) {
	switch {
	case c.Conn != nil:
		return bus.Borrow(c.Conn), nil
	case c.NATS.Empty():
		return nil, fault.Invalid("the ranks need a NATS server to meet; set RANKFOLD_NATS_URL, or start them with \"rankfold run\"")
	}
	return bus.Dial(ctx, c.NATS, name, c.Silence)
}

// JoinOver is Join on the buses of config, whose other settings it takes from c.
func (c *Config) JoinOver(ctx context.Context, config control.Config) (*engine.Team, error) {
	config.Config = job.Config{Name: c.Name, Attempt: c.Attempt, Rank: c.Rank, Size: c.Size, Silence: c.Silence, Log: c.Log}
	config.Transport, config.Links = c.Transport, c.Links
	m, err := mesh.Join(ctx, config)
	if err != nil {
		return nil, c.explain(err)
	}
	return c.start(m, m.Job.Session())
}

func (c *Config) explain(err error) error {
	return fmt.Errorf("joining job %s as rank %d of %d: %w", c.Name, c.Rank, c.Size, err)
}

// StartLocal returns the teams of a job whose ranks share this process.
func (c *Config) StartLocal(ranks int) ([]*engine.Team, error) {
	members, err := mesh.Local(ranks, c.Log)
	if err != nil {
		return nil, err
	}
	teams, run := make([]*engine.Team, ranks), rand.Uint64()
	for rank, m := range members {
		team, failed := c.start(m, run)
		teams[rank], err = team, cmp.Or(err, failed)
	}
	if err != nil {
		for _, team := range teams {
			team.Abort(err)
		}
		return nil, err
	}
	return teams, nil
}

func (c *Config) start(m control.Member, run uint64) (*engine.Team, error) {
	var tracer *trace.Writer
	var err error
	if c.Trace != "" {
		tracer, err = trace.Create(c.Trace, m.Job.Rank, m.Job.Size, run)
	}
	team := engine.Start(m, tracer)
	if err != nil {
		team.Abort(err)
		return nil, err
	}
	return team, nil
}
