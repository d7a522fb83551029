package main

import (
	"context"
	"errors"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/exitreport"
	"github.com/rankfold/rankfold/launch"
)

// launchCopies runs copies of this command as the ranks of a job. They print no errors: each reports
// its own to the launcher, which returns the one that caused the others.
func launchCopies(ctx context.Context, config launch.Config) error {
	config.Env = append(config.Env, exitreport.Request)
	return launch.Run(ctx, config)
}

// reportToLauncher hands a copy's error to the launcher, and returns what is left for the copy to do
// about it: to exit, or to print the error after all if it could not be handed over.
func reportToLauncher(err error) error {
	if err == nil {
		return nil
	}
	report := exitreport.Report{
		Text: err.Error(), Status: statusOf(err),
		Secondary: errors.Is(err, collective.ErrAborted) || errors.Is(err, collective.ErrRankLost),
	}
	if exitreport.Send(report) != nil {
		return err
	}
	return exitStatus(report.Status)
}
