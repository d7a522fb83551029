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
differ, and why. Their rank counts and layouts may differ: calls whose data depends on the rank
count are then passed over, and listed. Exit with 0 if the runs are the same, and with 1 if not.`,
		Example: `  RANKFOLD_TRACE=two rankfold run -n 2 -- ./simulate
  RANKFOLD_TRACE=five rankfold run -n 5 -- ./simulate
  rankfold diff two five`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(_ *cobra.Command, dirs []string) error { return diffJobs(dirs[0], dirs[1]) },
	}
}

// diffJobs compares job after job, for as long as each comparison gets to its end.
func diffJobs(dirA, dirB string) (status error) {
	for job := 1; ; job++ {
		a, b := trace.JobFolder(dirA, job), trace.JobFolder(dirB, job)
		if job > 1 {
			if !exists(a) && !exists(b) {
				return status
			}
			fmt.Printf("\nJob %d:\n", job)
		}
		comparison, err := diffJob(a, b)
		if err != nil {
			return err
		}
		if comparison.Verdict != tracediff.Same {
			status = exitStatus(1)
		}
		if !comparison.ReachedEnd() {
			return status
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func diffJob(dirA, dirB string) (*tracediff.Comparison, error) {
	a, err := tracediff.Read(dirA)
	if err != nil {
		return nil, err
	}
	b, err := tracediff.Read(dirB)
	if err != nil {
		return nil, err
	}
	comparison := tracediff.Compare(a, b)
	_, err = fmt.Println(comparison)
	return comparison, err
}
