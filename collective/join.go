package collective

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/joining"
	"github.com/rankfold/rankfold/transport"
)

// A JoinOption changes how a rank joins its job.
type JoinOption joining.Option

func joinOption(apply func(*joining.Config) error) JoinOption {
	return JoinOption(joining.NewOption(apply))
}

// WithJob names the job and this rank's place in it, instead of the environment. The name
// has 1 to 64 ASCII letters, digits, '-' and '_'. One process may join several jobs.
func WithJob(name string, rank, size int) JoinOption {
	return joinOption(func(j *joining.Config) error {
		if err := env.CheckName(name); err != nil {
			return fault.Invalid("the job's name %v", err)
		}
		if size < 1 || size > env.MaxRanks || rank < 0 || rank >= size {
			return fault.Invalid("there is no rank %d of %d; a job has 1 to %d ranks, counted from 0", rank, size, env.MaxRanks)
		}
		j.Name, j.Rank, j.Size = name, rank, size
		j.Placed = true
		return nil
	})
}

// WithConn borrows a connection instead of dialling RANKFOLD_NATS_URL. It is never closed or
// reconfigured. Heartbeats then share it with data and with its owner's own traffic, and
// the job survives an outage only as well as the connection's own options reconnect. Closing
// or draining it fails the rank at once.
func WithConn(conn *nats.Conn) JoinOption {
	return joinOption(func(j *joining.Config) error {
		switch {
		case conn == nil || bus.IsClosed(conn):
			return fault.Invalid("the NATS connection is nil or closed")
		case conn.Opts.NoEcho:
			return fault.Invalid("the NATS connection has NoEcho set, but a rank must hear its own heartbeats")
		}
		j.Conn = conn
		return nil
	})
}

// WithSilenceLimit sets how long a rank may be unheard of before it is lost, instead of
// RANKFOLD_SILENCE. It is from 10 ms to 24 h, and 10 s by default. All ranks should give the same.
func WithSilenceLimit(limit time.Duration) JoinOption {
	return joinOption(func(j *joining.Config) error {
		if err := env.CheckSilence(limit); err != nil {
			return fault.Invalid("the silence limit %v", err)
		}
		j.Silence = limit
		return nil
	})
}

// WithTransport chooses how this rank reaches the others, instead of RANKFOLD_TRANSPORT. The ranks
// of [RunLocal] share a process, and ignore it.
func WithTransport(choice transport.Choice) JoinOption {
	return joinOption(func(j *joining.Config) error {
		j.Transport = choice.String()
		return nil
	})
}

// WithLogger sets where the runtime logs, instead of RANKFOLD_LOG. By default it is silent.
// Each line names the job, the rank and the host.
func WithLogger(log *slog.Logger) JoinOption {
	return joinOption(func(j *joining.Config) error {
		j.Log = log
		return nil
	})
}

func configure(opts []JoinOption, wantPlace bool) (*joining.Config, error) {
	options := make([]joining.Option, len(opts))
	for i, opt := range opts {
		options[i] = joining.Option(opt)
	}
	return joining.Configure(options, os.Getenv, wantPlace)
}

// Join waits for all ranks of the job that the environment describes, and returns their
// team. With no job there, the team has one rank and needs no server. The caller must end
// it with [Team.Close] or [Team.Abort]; [Run] does.
func Join(ctx context.Context, opts ...JoinOption) (*Team, error) {
	j, err := configure(opts, true)
	if err != nil {
		return nil, err
	}
	if j.Size > 1 {
		team, err := j.Join(ctx)
		return (*Team)(team), err
	}
	teams, err := j.StartLocal(1)
	if err != nil {
		return nil, err
	}
	return (*Team)(teams[0]), nil
}
