// Package jobtest runs a job's ranks as goroutines of a test, over any transport. But for
// InProcess, they meet through a real NATS server and use real sockets and memory files.
package jobtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/transport/mesh"
)

// A Transport is how the ranks are connected.
type Transport string

// The transports.
const (
	InProcess    Transport = "in-process"
	SharedMemory Transport = "shared-memory"
	NATS         Transport = "nats"
	TCP          Transport = "tcp"         // direct links that are not encrypted
	MixedHosts   Transport = "mixed-hosts" // ranks 0, 1, 4, 5, ... on one host and the rest on another, with TLS between them
)

// Transports returns those that this system has.
func Transports() []Transport {
	if runtime.GOOS != "linux" {
		return []Transport{InProcess, NATS}
	}
	return []Transport{InProcess, SharedMemory, NATS, MixedHosts, TCP}
}

// Each runs test as a subtest for each transport.
func Each(t *testing.T, test func(t *testing.T, transport Transport)) {
	t.Helper()
	for _, transport := range Transports() {
		t.Run(string(transport), func(t *testing.T) { test(t, transport) })
	}
}

// A Func is one rank's program.
type Func = func(ctx context.Context, team *collective.Team) error

// A Tweak changes each rank's topology before its team starts.
type Tweak func(*lane.Topology)

// SmallFrames makes small inputs take the paths of large ones, in many chunks.
func SmallFrames(t *lane.Topology) { t.Frame, t.Eager = lane.MinFrame, 0 }

// watchdog ends a job that hangs, with an error that names the call.
const watchdog = 3 * time.Minute

// Run runs f on each rank as collective.Run does, and fails the test on any rank's error.
func Run(t testing.TB, transport Transport, ranks int, f Func, tweaks ...Tweak) {
	t.Helper()
	requireSuccess(t, transport, Errors(t, transport, ranks, f, tweaks...))
}

// A Placement returns the number of the pretend host that a rank is on.
type Placement func(rank int) (host int)

// inPairs is the placement of MixedHosts.
func inPairs(rank int) int { return rank / 2 % 2 }

// RunPlaced is Run on MixedHosts, with the ranks where hostOf puts them.
func RunPlaced(t testing.TB, hostOf Placement, ranks int, f Func, tweaks ...Tweak) {
	t.Helper()
	requireSuccess(t, MixedHosts, serveAll(t, joiner(t, MixedHosts, hostOf, ranks), ranks, f, tweaks))
}

// requireSuccess fails the test on any rank's error, preferring a cause to the aborts that it led to.
func requireSuccess(t testing.TB, transport Transport, errs []error) {
	t.Helper()
	for rank, err := range errs {
		if err != nil && !errors.Is(err, collective.ErrAborted) {
			t.Fatalf("%s, rank %d of %d: %v", transport, rank, len(errs), err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("%s, %d ranks: %v", transport, len(errs), err)
	}
}

// Errors is Run, but returns each rank's error.
func Errors(t testing.TB, transport Transport, ranks int, f Func, tweaks ...Tweak) []error {
	t.Helper()
	return serveAll(t, joiner(t, transport, inPairs, ranks), ranks, f, tweaks)
}

// A joinFunc joins one rank to its job.
type joinFunc func(ctx context.Context, rank int) (control.Member, error)

func serveAll(t testing.TB, join joinFunc, ranks int, f Func, tweaks []Tweak) []error {
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	defer cancel()
	errs := make([]error, ranks)
	var running sync.WaitGroup
	for rank := range ranks {
		running.Go(func() {
			m, err := join(ctx, rank)
			if err == nil {
				for _, tweak := range tweaks {
					tweak(m.Network.Topology())
				}
				err = Serve(ctx, m, f)
			}
			errs[rank] = err
		})
	}
	running.Wait()
	return errs
}

// Serve runs f as the rank of m, and then closes or aborts its team.
func Serve(ctx context.Context, m control.Member, f Func) error {
	team := (*collective.Team)(engine.Start(m, nil))
	if err := f(ctx, team); err != nil {
		team.Abort(err)
		return err
	}
	return team.Close(ctx)
}

func joiner(t testing.TB, transport Transport, hostOf Placement, ranks int) joinFunc {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	if transport == InProcess {
		members, err := mesh.Local(ranks, log)
		if err != nil {
			t.Fatal(err)
		}
		return func(_ context.Context, rank int) (control.Member, error) { return members[rank], nil }
	}
	const silence = time.Minute // a loaded machine is not a failure
	address := natstest.Start(t).Address()
	return func(ctx context.Context, rank int) (_ control.Member, err error) {
		config := control.Config{
			Config:    job.Config{Name: "test", Attempt: "0", Rank: rank, Size: ranks, Silence: silence, Log: log},
			Transport: "auto",
			InProcess: true,
			Links:     env.Links{Interfaces: "127.0.0.1"}, // pretend hosts must not use this machine's network
		}
		switch transport {
		case NATS:
			config.Transport = "nats"
		case TCP:
			config.Transport, config.Links.Encrypt = "tcp", "never"
		case MixedHosts:
			config.Host = fmt.Sprint("host", hostOf(rank))
		}
		if config.Control, err = bus.Dial(ctx, address, "control", silence); err != nil {
			return control.Member{}, err
		}
		if config.Data, err = bus.Dial(ctx, address, "data", silence); err != nil {
			config.Control.Close()
			return control.Member{}, err
		}
		return mesh.Join(ctx, config)
	}
}
