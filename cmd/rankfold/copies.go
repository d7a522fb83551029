package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

// The copies that a command starts of itself print no errors. Each sends its own to the launcher, as
// a marked line of standard output, and the launcher prints the one that caused the others.
const (
	reportVariable = "RANKFOLD_REPORT_TO_LAUNCHER"
	reportMark     = "\x00failure "
)

// A report is one rank's failure.
type report struct {
	Text   string
	Status int
	Echo   bool // it only passes on another rank's failure
}

func (r *report) Error() string { return r.Text }
func (r *report) ExitCode() int { return r.Status }

func reportToLauncher(err error) error {
	if err == nil {
		return nil
	}
	r := report{err.Error(), statusOf(err), errors.Is(err, collective.ErrAborted) || errors.Is(err, collective.ErrRankLost)}
	line, failed := json.Marshal(r)
	if failed != nil {
		return err
	}
	fmt.Printf("%s%s\n", reportMark, line)
	return exitStatus(r.Status)
}

func launchCopies(ctx context.Context, config launch.Config) error {
	reports := &reportFilter{out: os.Stdout}
	config.Env, config.Stdout = append(config.Env, reportVariable+"=1"), reports
	err := launch.Run(ctx, config)
	if failure, ok := errors.AsType[*launch.Error](err); !ok || failure.Signal != 0 || reports.cause == nil {
		return err
	}
	return reports.cause
}

// A reportFilter takes the reports out of the ranks' output, which the launcher writes in whole lines.
type reportFilter struct {
	out   io.Writer
	cause *report
}

func (f *reportFilter) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		var r report
		if text, marked := bytes.CutPrefix(line, []byte(reportMark)); !marked || json.Unmarshal(text, &r) != nil {
			if _, err := f.out.Write(line); err != nil {
				return 0, err
			}
		} else if f.cause == nil || f.cause.Echo && !r.Echo {
			f.cause = &r
		}
	}
	return len(lines), nil
}
