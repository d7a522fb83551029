package collective

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/transport"
	"github.com/rankfold/rankfold/transport/mesh"
)

// A JoinOption changes how a rank joins its job.
type JoinOption struct{ apply func(*joining) error }

// joining is the environment, with the options applied.
type joining struct {
	env.Job
	placed bool // by WithJob
	conn   *nats.Conn
	log    *slog.Logger
}

// WithJob names the job and this rank's place in it, instead of the environment. The name
// has 1 to 64 ASCII letters, digits, '-' and '_'. One process may join several jobs.
func WithJob(name string, rank, size int) JoinOption {
	return JoinOption{func(j *joining) error {
		if err := env.CheckName(name); err != nil {
			return fault.Invalid("the job's name %v", err)
		}
		if size < 1 || size > env.MaxRanks || rank < 0 || rank >= size {
			return fault.Invalid("there is no rank %d of %d; a job has 1 to %d ranks, counted from 0", rank, size, env.MaxRanks)
		}
		j.Name, j.Rank, j.Size, j.placed = name, rank, size, true
		return nil
	}}
}

// WithConn borrows a connection instead of dialling RANKFOLD_NATS_URL. It is never closed or
// reconfigured. Heartbeats then share it with data and with its owner's own traffic, and
// the job survives an outage only as well as the connection's own options reconnect. Closing
// or draining it fails the rank at once.
func WithConn(conn *nats.Conn) JoinOption {
	return JoinOption{func(j *joining) error {
		switch {
		case conn == nil || bus.IsClosed(conn):
			return fault.Invalid("the NATS connection is nil or closed")
		case conn.Opts.NoEcho:
			return fault.Invalid("the NATS connection has NoEcho set, but a rank must hear its own heartbeats")
		}
		j.conn = conn
		return nil
	}}
}

// WithSilenceLimit sets how long a rank may be unheard of before it is lost, instead of
// RANKFOLD_SILENCE. It is from 10 ms to 24 h, and 10 s by default. All ranks should give the same.
func WithSilenceLimit(limit time.Duration) JoinOption {
	return JoinOption{func(j *joining) error {
		if err := env.CheckSilence(limit); err != nil {
			return fault.Invalid("the silence limit %v", err)
		}
		j.Silence = limit
		return nil
	}}
}

// WithTransport chooses how this rank reaches the others, instead of RANKFOLD_TRANSPORT. The ranks
// of [RunLocal] share a process, and need none.
func WithTransport(choice transport.Choice) JoinOption {
	return JoinOption{func(j *joining) error {
		j.Transport = choice.String()
		return nil
	}}
}

// WithLogger sets where the runtime logs, instead of RANKFOLD_LOG. By default it is silent.
func WithLogger(log *slog.Logger) JoinOption {
	return JoinOption{func(j *joining) error {
		j.log = log
		return nil
	}}
}

// configure reads the environment; its place in a job only if that is wanted and no option gives one.
func configure(opts []JoinOption, wantPlace bool) (*joining, error) {
	j, err := configureFrom(env.ReadSettings, opts)
	if err == nil && wantPlace && !j.placed {
		return configureFrom(env.Read, opts)
	}
	return j, err
}

func configureFrom(read func(func(string) string) (env.Job, error), opts []JoinOption) (*joining, error) {
	var j joining
	var err error
	if j.Job, err = read(os.Getenv); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	for _, opt := range opts {
		if opt.apply != nil {
			if err := opt.apply(&j); err != nil {
				return nil, err
			}
		}
	}
	if j.log == nil {
		j.log = loggerAt(j.LogLevel)
	}
	return &j, nil
}

// loggerAt returns a logger to standard error, or for no level a silent one.
func loggerAt(level *slog.Level) *slog.Logger {
	if level == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// Join waits for all ranks of the job that the environment describes, and returns their
// team. With no job there, the team has one rank and needs no server. The caller must end
// it with [Team.Close] or [Team.Abort]; [Run] does.
func Join(ctx context.Context, opts ...JoinOption) (*Team, error) {
	j, err := configure(opts, true)
	if err != nil {
		return nil, err
	}
	if j.Size == 1 {
		teams, err := j.startLocal(1)
		if err != nil {
			return nil, err
		}
		return teams[0], nil
	}
	config := control.Config{
		Config:    job.Config{Name: j.Name, Attempt: j.Attempt, Rank: j.Rank, Size: j.Size, Silence: j.Silence, Log: j.log.With("rank", j.Rank)},
		Transport: j.Transport,
		Links:     j.Links,
	}
	var m control.Member
	if config.Control, config.Data, err = j.connect(ctx); err == nil {
		m, err = mesh.Join(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("joining job %s as rank %d of %d: %w", j.Name, j.Rank, j.Size, err)
	}
	return j.start(m, m.Job.Session())
}

func (j *joining) connect(ctx context.Context) (forControl, forData bus.Bus, err error) {
	if j.conn != nil {
		return bus.Borrow(j.conn), bus.Borrow(j.conn), nil
	}
	if j.NATS.Empty() {
		return nil, nil, fault.Invalid("the ranks need a NATS server to meet; set RANKFOLD_NATS_URL, or start them with \"rankfold run\"")
	}
	name := fmt.Sprintf("rankfold %s rank %d", j.Name, j.Rank)
	if forControl, err = bus.Dial(ctx, j.NATS, name+" control", j.Silence); err != nil {
		return nil, nil, err
	}
	if forData, err = bus.Dial(ctx, j.NATS, name+" data", j.Silence); err != nil {
		forControl.Close()
	}
	return forControl, forData, err
}

func (j *joining) start(m control.Member, run uint64) (*Team, error) {
	var tracer *trace.Writer
	var err error
	if j.Trace != "" {
		tracer, err = trace.Create(j.Trace, m.Job.Rank, m.Job.Size, run)
	}
	team := (*Team)(engine.Start(m, tracer))
	if err != nil {
		team.Abort(err)
		return nil, err
	}
	return team, nil
}

func (j *joining) startLocal(ranks int) ([]*Team, error) {
	members, err := mesh.Local(ranks, j.log)
	if err != nil {
		return nil, err
	}
	teams, run := make([]*Team, ranks), rand.Uint64()
	for rank, m := range members {
		team, failed := j.start(m, run)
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
