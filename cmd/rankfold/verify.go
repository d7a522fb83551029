package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/verify"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/testing/bench/pairs"
	"github.com/rankfold/rankfold/kernels/cpu"
)

const quickCount = 1000

func newVerifyCommand(config verify.Config) *cobra.Command {
	var f jobFlags
	var quick bool
	cmd := &cobra.Command{
		Use:   "verify [flags]",
		Short: "Check every bit of the specification's test vectors on your ranks and devices",
		Long: `Run the specification's test vectors on the job's own ranks, devices and transport, in several
layouts. Print a table, and exit with 1 if any bit is wrong.`,
		Example: `  rankfold verify -n 4
  rankfold verify -n 3 --device gpu --transport nats
  rankfold run -n 16 --hosts a,b -- rankfold verify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if quick {
				config.MaxCount = quickCount
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				return runVectors(ctx, team, config)
			})
		},
	}
	cmd.Flags().BoolVar(&quick, "quick", false, fmt.Sprintf("leave out the cases of more than %d elements", quickCount))
	f.register(cmd)
	return cmd
}

func runVectors(ctx context.Context, team *collective.Team, config verify.Config) (err error) {
	if config.Device, err = chooseDevice(ctx, team); err != nil {
		return err
	}
	onGPU := 0
	if config.Device != nil {
		onGPU = 1
	}
	if onGPU, err = collective.AllReduceValue(ctx, team, onGPU, collective.Sum); err != nil {
		return err
	}
	bar := newRankProgress(team, "verifying")
	config.Progress = bar.Set
	report, err := verify.Run(ctx, team, config)
	bar.Finish()
	if err != nil {
		return err
	}
	paths, err := pairs.CountPaths(ctx, team)
	if err != nil {
		return err
	}
	if team.Rank() == 0 {
		err = printVerdict(report, paths, team.Size(), onGPU)
	}
	return agree.On(ctx, team, cmp.Or(report.Err(), err))
}

func printVerdict(report *verify.Report, paths pairs.Paths, ranks, onGPU int) error {
	settings, err := env.ReadSettings(os.Getenv)
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d on GPUs; transport %s; CPU kernels %s\n", counted(ranks, "rank"), onGPU, settings.Transport, cpu.Path())
	if len(paths) > 0 {
		fmt.Println(paths)
	}
	fmt.Printf("layouts: %s\n\n", strings.Join(report.Layouts, ", "))
	if err := report.WriteTable(os.Stdout); err != nil || report.Err() != nil {
		return err
	}
	_, err = fmt.Println("\nEvery bit is right.")
	return err
}
