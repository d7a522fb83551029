package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

// choices lists the values of a flag, which means the same in every command that has it.
var choices = map[string][]string{
	"op":        namesOf(op.Sum, op.KindCount),
	"type":      namesOf(op.Int8, op.TypeCount),
	"device":    {"auto", "cpu", "gpu"},
	"transport": {"auto", "tcp", "nats"},
	"require":   bench.Levels[:],
}

func init() { maps.Copy(choices, table.Choices) }

func namesOf[T interface {
	~uint8
	fmt.Stringer
}](first, end T) (names []string) {
	for value := first; value < end; value++ {
		names = append(names, value.String())
	}
	return names
}

// oneOf lists the values of a flag within its line of help.
func oneOf(flag string) string {
	return strings.Replace(strings.Join(choices[flag], ", "), "auto", "auto (default)", 1)
}

// listChoices returns the part of a command's help that lists the values of a flag.
func listChoices(title string, names []string) string {
	text := "\n\n" + title + ":"
	for line := range slices.Chunk(names, 7) {
		text += "\n  " + strings.Join(line, "  ")
	}
	return text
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
