package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/exitreport"
	"github.com/rankfold/rankfold/internal/files/agree"
)

// A rankFunc is what each rank of a job does.
type rankFunc = func(ctx context.Context, team *collective.Team) error

// runRanks runs work as the ranks of a job. If the environment places this process in a job, or
// the flags ask for one rank, it runs here. Otherwise it runs in copies of this process, which
// repeat whatever the command did before this call. No rank starts work unless all were
// asked the same thing. The user hears of one failure, however many ranks have it.
func (f *jobFlags) runRanks(cmd *cobra.Command, work rankFunc) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	job, err := env.ReadWithRanks(config.Ranks)
	if err != nil {
		return usageError{err}
	}
	if !job.Launched && config.Ranks > 1 {
		return launchCopies(cmd.Context(), config)
	}
	isCopy := job.Launched && exitreport.Expected()
	if !isCopy { // a copy has these in its environment, and its --nats lacks the credentials
		if err := env.Export(config.Device, config.Transport, config.NATS); err != nil {
			return err
		}
	}
	work = requestOf(cmd).before(work)
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	if isCopy {
		return reportToLauncher(orInterruption(ctx, collective.Run(ctx, work)))
	}
	return orInterruption(ctx, runAsRank(ctx, work))
}

// runAsRank is for a rank whose launcher, if any, passes on all that it prints. Rank 0 alone tells
// of a failure that the ranks agree on, and does so before any exits and gets it killed.
func runAsRank(ctx context.Context, work rankFunc) error {
	var told error
	err := collective.Run(ctx, func(ctx context.Context, team *collective.Team) error {
		err := work(ctx, team)
		if _, agreed := errors.AsType[*agree.Error](err); !agreed {
			return err
		}
		told = exitStatus(statusOf(err))
		if team.Rank() == 0 {
			complain(err)
		}
		return nil
	})
	if told != nil {
		return told
	}
	return err
}

// An interruption is a signal that has asked this process to stop.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return fmt.Sprintf("stopped by a signal (%v)", i.signal) }
func (i interruption) ExitCode() int { return 128 + int(i.signal) }

// untilInterrupted returns a context that a signal ends, which leaves time to remove a half-written
// file. A second signal kills the process.
func untilInterrupted(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(interruption{s.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// orInterruption returns the signal behind err, if there is one.
func orInterruption(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
