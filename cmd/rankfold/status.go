package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/survey"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
)

const findingTheServer = `

The server is the one in --nats or RANKFOLD_NATS_URL, with the credentials in the other
RANKFOLD_NATS_ variables. To reach the private server of "rankfold run", give --pid the process
id of one of its ranks on this host.`

// What --json prints.
type (
	psOutput struct {
		Runs []survey.Summary `json:"runs"`
	}
	statusOutput struct {
		Runs []survey.Run `json:"runs"`
	}
)

func newPsCommand() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "ps [JOB...]",
		Short: "List the live jobs on a NATS server",
		Long: `List the jobs that are joining or running, or those of the named ones that are. A job has a line
for each of its attempts. A user whom the server allows only "rankfold.JOB.>" must name the job.` + findingTheServer,
		Example:           "  rankfold ps --nats nats://a:4222\n  rankfold ps --nats nats://a:4222 train --json",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, jobs []string) error {
			runs, err := f.list(cmd.Context(), jobs)
			if err != nil {
				return err
			}
			summaries := []survey.Summary{}
			for _, run := range runs {
				summaries = append(summaries, run.Summary)
			}
			if f.json {
				return json.NewEncoder(os.Stdout).Encode(psOutput{summaries})
			}
			_, err = fmt.Print(survey.List(summaries))
			return err
		},
	}
	f.register(cmd)
	return cmd
}

func newStatusCommand() *cobra.Command {
	var f surveyFlags
	cmd := &cobra.Command{
		Use:   "status [JOB]",
		Short: "Show what each rank of a job is doing, and whom it waits for",
		Long: `Ask the ranks of a live job for their hosts, their process ids, the calls that they are in and for
how long, whom they wait for, and the paths between them. That does not disturb the job. JOB is
by default the one in RANKFOLD_JOB, or that of --pid. Exit with 1 if no rank answers.` + findingTheServer,
		Example:           "  rankfold status train --nats nats://a:4222\n  rankfold status --pid $(pgrep -n simulate)",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, jobs []string) error {
			runs, err := f.inspect(cmd.Context(), jobs)
			if err != nil {
				return err
			}
			if f.json {
				return json.NewEncoder(os.Stdout).Encode(statusOutput{runs})
			}
			var tables []string
			for _, run := range runs {
				tables = append(tables, run.Table())
			}
			_, err = fmt.Print(strings.Join(tables, "\n"))
			return err
		},
	}
	f.register(cmd)
	return cmd
}

// surveyFlags are the flags of the commands that look at live jobs.
type surveyFlags struct {
	nats    string
	pid     int
	timeout time.Duration
	json    bool
}

func (f *surveyFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.nats, "nats", "", "comma-separated `URLS` of the job's NATS servers")
	flags.IntVar(&f.pid, "pid", 0, "take the server, its credentials and the job from the rank with this `PID`")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Second, "`TIME` to wait for the server, and then for ranks that do not answer")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	cmd.MarkFlagsMutuallyExclusive("nats", "pid")
}

// list returns the runs of the named jobs, or of all that can be heard.
func (f *surveyFlags) list(ctx context.Context, jobs []string) ([]survey.Run, error) {
	t, err := f.target(jobs)
	if err != nil {
		return nil, err
	}
	if len(jobs) > 0 {
		return t.ask(ctx, slices.Compact(slices.Sorted(slices.Values(jobs))))
	}
	jobs, err = t.discover(ctx)
	switch refused := errors.Is(err, nats.ErrPermissionViolation); {
	case refused && t.job != "":
		jobs = []string{t.job}
	case refused:
		return nil, fmt.Errorf("this user may not listen to all jobs; name one, as in \"rankfold ps JOB\" (%w)", err)
	case err != nil:
		return nil, err
	}
	return t.ask(ctx, jobs)
}

// inspect returns the runs of the named job, or else of the environment's. There is at least one.
func (f *surveyFlags) inspect(ctx context.Context, jobs []string) ([]survey.Run, error) {
	t, err := f.target(jobs)
	if err != nil {
		return nil, err
	}
	job := append(jobs, t.job)[0]
	if job == "" {
		return nil, usagef("status needs the name of a job; \"rankfold ps\" lists them")
	}
	runs, err := t.ask(ctx, []string{job})
	if err == nil && len(runs) == 0 {
		err = fmt.Errorf("no rank of job %s answered at %s within %v", job, t.address, f.timeout)
	}
	return runs, err
}

// A target is where to look.
type target struct {
	address bus.Address
	job     string // that the environment names, if any
	timeout time.Duration
}

// target checks the flags and the names of jobs, and reads the environment.
func (f *surveyFlags) target(jobs []string) (*target, error) {
	if f.timeout < 100*time.Millisecond || f.timeout > time.Hour {
		return nil, usagef("--timeout must be from 100ms to 1h")
	}
	for _, job := range jobs {
		if env.CheckName(job) != nil { // unquoted, for it may be a misplaced URL with a password
			return nil, usagef("a job's name has 1 to 64 ASCII letters, digits, '-' and '_'")
		}
	}
	getenv, err := environmentOf(f.pid)
	if err != nil {
		return nil, err
	}
	settings, err := env.ReadSettings(getenv)
	if err != nil {
		return nil, usageError{err}
	}
	t := &target{address: settings.NATS, job: getenv("RANKFOLD_JOB"), timeout: f.timeout}
	if err := env.CheckName(t.job); err != nil && t.job != "" {
		return nil, usagef("RANKFOLD_JOB: %v", err)
	}
	switch {
	case f.nats != "":
		if err := t.address.SetURLs(f.nats); err != nil {
			return nil, usagef("--nats: %v", err)
		}
	case t.address.Empty() && f.pid != 0:
		return nil, fmt.Errorf("process %d was started without RANKFOLD_NATS_URL; name a rank, not its launcher", f.pid)
	case t.address.Empty():
		return nil, usagef("name the server with --nats or RANKFOLD_NATS_URL, or a rank on this host with --pid")
	}
	return t, nil
}

// environmentOf returns the variables that a process was started with, or for 0 those of this one.
// The system shows them only to that process's own user.
func environmentOf(pid int) (getenv func(string) string, err error) {
	if pid == 0 {
		return os.Getenv, nil
	}
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil {
		return nil, fmt.Errorf("--pid needs a live process of your own, on Linux: %w", err)
	}
	variables := make(map[string]string)
	for pair := range strings.SplitSeq(string(text), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return func(name string) string { return variables[name] }, nil
}

func (t *target) discover(ctx context.Context) (jobs []string, err error) {
	err = t.connected(ctx, func(b bus.Bus) (err error) {
		jobs, err = survey.Discover(ctx, b.(bus.Overhearer))
		return err
	})
	return jobs, err
}

func (t *target) ask(ctx context.Context, jobs []string) (runs []survey.Run, err error) {
	err = t.connected(ctx, func(b bus.Bus) (err error) {
		runs, err = survey.AskAll(ctx, b, jobs, t.timeout)
		return err
	})
	return runs, err
}

// connected gives f a connection of its own, since one refusal makes a bus unusable.
func (t *target) connected(ctx context.Context, f func(bus.Bus) error) error {
	b, err := bus.Dial(ctx, t.address, "rankfold status", t.timeout)
	if err == nil {
		defer b.Close()
		err = f(b)
	}
	if err != nil {
		return remoteError{err}
	}
	return nil
}

// A remoteError may quote a server, whose words are not trusted on a terminal.
type remoteError struct{ error }

func (e remoteError) Error() string { return survey.Printable(e.error.Error()) }
func (e remoteError) Unwrap() error { return e.error }
