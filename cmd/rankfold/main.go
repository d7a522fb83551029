// Command rankfold reduces and scans files with the same bits on any number of ranks, starts
// programs as the ranks of a job, looks into live jobs, and checks, measures and compares runs.
package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/verify"
)

func main() {
	err := execute(newRootCommand())
	if err == nil {
		return
	}
	if _, told := errors.AsType[exitStatus](err); !told {
		complain(err)
	}
	os.Exit(statusOf(err))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rankfold",
		Short: "Reductions and prefix sums with the same bits on any ranks, layout and device",
		Example: `  rankfold gen wide --count 1000000 -o wide.npy
  rankfold reduce wide.npy -n 4
  rankfold prefix wide.npy -o sums.npy -n 3
  rankfold run -n 4 -- ./simulate`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newReduceCommand(),
		newPrefixCommand(),
		newGenCommand(),
		newInfoCommand(),
		newVerifyCommand(verify.Config{}),
		newDiffCommand(),
		newRunCommand(),
		newPsCommand(),
		newStatusCommand(),
		newBenchCommand(),
	)
	for _, cmd := range root.Commands() {
		completeChoices(cmd)
	}
	return root
}

// userinfo matches a URL's credentials, which a mistyped --nats would put in cobra's error.
var userinfo = regexp.MustCompile(`[^\s"/]+@`)

// refuseUnknownNames makes cobra's own two commands fail on a wrong argument. By default they print
// their help and succeed, which in "source <(rankfold completion bsah)" runs that help as a script.
func refuseUnknownNames(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion": // cobra checks arguments only of a command that runs
			cmd.RunE = func(*cobra.Command, []string) error { return cmd.Help() }
		}
	}
}

// execute runs a command. Whatever cobra refuses before the command's own code starts is wrong usage.
func execute(root *cobra.Command) error {
	refuseUnknownNames(root)
	accepted := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		accepted = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err != nil && !accepted {
		return usagef("%s\nSee '%s --help'.", userinfo.ReplaceAllString(err.Error(), "...@"), cmd.CommandPath())
	}
	return err
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func complain(err error) { fmt.Fprintf(os.Stderr, "rankfold: %v\n", err) }

func statusOf(err error) int {
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return 1
}

// A usageError is a command line that is wrong whatever its files hold.
type usageError struct{ error }

func (usageError) ExitCode() int { return 2 }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitStatus is a failure that the user has been told of already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
func (s exitStatus) ExitCode() int { return int(s) }
