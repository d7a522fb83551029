package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/launch"
)

// jobFlags are the flags of every subcommand that starts a job. One that is not
// given stays zero, which leaves the choice to the environment.
type jobFlags struct {
	ranks                   int
	device, transport, nats string

	ranksGiven func() bool
}

func (f *jobFlags) register(cmd *cobra.Command) {
	f.registerWithoutDevice(cmd)
	cmd.Flags().StringVar(&f.device, "device", "", "`DEVICE` that computes: "+oneOf("device"))
}

func (f *jobFlags) registerWithoutDevice(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVarP(&f.ranks, "ranks", "n", 0, "number of `RANKS` in the whole job (default 1 on each host)")
	flags.StringVar(&f.transport, "transport", "", "`TRANSPORT` between ranks: "+oneOf("transport"))
	flags.StringVar(&f.nats, "nats", "", "use your own NATS servers, at these comma-separated `URLS`")
	f.ranksGiven = func() bool { return flags.Changed("ranks") }
}

// config returns a job that runs copies of this program with its own arguments, less any
// credentials in --nats, and lets rank 0 draw its progress on the terminal.
func (f *jobFlags) config() (launch.Config, error) {
	if f.ranksGiven() && (f.ranks < 1 || f.ranks > env.MaxRanks) {
		return launch.Config{}, usagef("-n: a job has 1 to %d ranks, not %d", env.MaxRanks, f.ranks)
	}
	if err := env.CheckDevice(cmp.Or(f.device, "auto")); err != nil {
		return launch.Config{}, usagef("--device: %v", err)
	}
	if err := env.CheckTransport(cmp.Or(f.transport, "auto")); err != nil {
		return launch.Config{}, usagef("--transport: %v", err)
	}
	if f.nats != "" {
		if err := new(bus.Address).SetURLs(f.nats); err != nil {
			return launch.Config{}, usagef("--nats: %v", err)
		}
	}
	return launch.Config{Ranks: f.ranks, Device: f.device, Transport: f.transport, NATS: f.nats, Terminal: true}, nil
}
