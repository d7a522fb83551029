package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/internal/op"
)

// choices lists the values of a flag, which means the same in every command that has it.
var choices = map[string][]string{
	"op":        namesOf(op.Sum, op.KindCount),
	"type":      namesOf(op.Int8, op.TypeCount),
	"device":    {"auto", "cpu", "gpu"},
	"transport": {"auto", "nats"},
	"separator": {"comma", "semicolon", "tab", "pipe", "space", "none"},
	"decimal":   {"point", "comma"},
	"header":    {"yes", "no"},
	"totals":    {"skip", "keep"},
}

func namesOf[T interface {
	~uint8
	fmt.Stringer
}](first, end T) (names []string) {
	for value := first; value < end; value++ {
		names = append(names, value.String())
	}
	return names
}

// completeChoices lets the shell complete the flags of cmd that have choices.
func completeChoices(cmd *cobra.Command) {
	for flag, values := range choices {
		completeWith(cmd, flag, values)
	}
}

// completeWith does nothing if cmd lacks the flag, or completes it already.
func completeWith(cmd *cobra.Command, flag string, values []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
