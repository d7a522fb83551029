package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/tracediff"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

func newDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff A B",
		Short: "Find the first call at which two traced runs differ",
		Long: `Compare two folders that RANKFOLD_TRACE has filled, and name the first call at which the runs
differ, and why. Their rank counts and layouts may differ. Exit with 0 if they are the same,
and with 1 if not.`,
		Example: `  RANKFOLD_TRACE=two rankfold run -n 2 -- ./simulate
  RANKFOLD_TRACE=five rankfold run -n 5 -- ./simulate
  rankfold diff two five`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, dirs []string) error {
			for job := 1; ; job++ {
				a, b := trace.JobFolder(dirs[0], job), trace.JobFolder(dirs[1], job)
				if job > 1 {
					if !exists(a) && !exists(b) {
						return nil
					}
					fmt.Printf("\nJob %d:\n", job)
				}
				if err := diffJob(a, b); err != nil {
					return err
				}
			}
		},
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func diffJob(dirA, dirB string) error {
	a, err := tracediff.Read(dirA)
	if err != nil {
		return err
	}
	b, err := tracediff.Read(dirB)
	if err != nil {
		return err
	}
	comparison := tracediff.Compare(a, b)
	if _, err := fmt.Println(comparison); err != nil || comparison.Verdict == tracediff.Same {
		return err
	}
	return exitStatus(1)
}
