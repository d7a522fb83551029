// Package joining makes a rank's first team: it reads the settings, connects, meets the other ranks
// and starts the engine. Package collective does that once, and package elastic for each membership.
package joining

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/fault"
)

// Config is the environment, with the options applied.
type Config struct {
	env.Job
	Placed bool         // an option has given the rank and the size
	Conn   *nats.Conn   // to borrow, or nil
	Log    *slog.Logger // whose lines name the job and the host
}

// An Option changes a Config. The zero value does nothing.
type Option struct{ apply func(*Config) error }

// NewOption wraps a function that checks a setting and applies it.
func NewOption(apply func(*Config) error) Option { return Option{apply} }

// Configure reads the environment; its place in a job only if that is wanted and no option gives one.
func Configure(opts []Option, getenv func(string) string, wantPlace bool) (*Config, error) {
	c, err := configure(opts, getenv, env.ReadSettings)
	if err == nil && wantPlace && !c.Placed {
		return configure(opts, getenv, env.Read)
	}
	return c, err
}

func configure(opts []Option, getenv func(string) string, read func(func(string) string) (env.Job, error)) (*Config, error) {
	var c Config
	var err error
	if c.Job, err = read(getenv); err != nil {
		return nil, fmt.Errorf("%w: %w", fault.ErrInvalid, err)
	}
	for _, opt := range opts {
		if opt.apply != nil {
			if err := opt.apply(&c); err != nil {
				return nil, err
			}
		}
	}
	if c.Log == nil {
		c.Log = loggerAt(c.LogLevel)
	}
	c.Log = c.Log.With("job", cmp.Or(c.Name, "local"), "host", job.ThisProcess().Host)
	return &c, nil
}

// loggerAt returns a logger to standard error, or for no level a silent one.
func loggerAt(level *slog.Level) *slog.Logger {
	if level == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
