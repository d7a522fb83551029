package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// foldFlags are the flags that reduce and prefix share.
type foldFlags struct {
	jobFlags
	opName, typeName string
	block            int
	json             bool
	text             table.Options

	// Set by parse:
	kind   op.Kind
	typ    op.Type // Opaque without --type
	layout []collective.ArrayOption
}

func (f *foldFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.opName, "op", "sum", "`OPERATOR`, from the list above")
	flags.StringVar(&f.text.Column, "column", "", "`COLUMN` to read: a name, or a number from 1")
	flags.StringVar(&f.typeName, "type", "", "`TYPE` to compute in (default float64 for text, else the file's)")
	flags.BoolVar(&f.json, "json", false, "print the result as one JSON object")
	flags.StringVar(&f.text.Separator, "separator", "", "`SEPARATOR` of a text's cells: "+oneOf("separator"))
	flags.StringVar(&f.text.Decimal, "decimal", "", "decimal `MARK` of a text's numbers: "+oneOf("decimal"))
	flags.StringVar(&f.text.Header, "header", "", "`WHETHER` a text's first row names its columns: "+oneOf("header"))
	flags.IntVar(&f.text.Skip, "skip", 0, "number of `LINES` to drop from the top of a text")
	flags.StringVar(&f.text.Totals, "totals", "", "`ACTION` for a text's rows that look like totals: "+oneOf("totals"))
	flags.StringVar(&f.text.Comments, "comments", "", "`ACTION` for a text's # comments that look like rows: "+oneOf("comments"))
	flags.IntVar(&f.block, "block", 0, "deal the values round the ranks in blocks of this `SIZE` (default one part each)")
	f.jobFlags.register(cmd)
}

// oneFile accepts the argument of reduce and prefix.
func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one FILE, or - for standard input, but got %d", cmd.Name(), len(args))
	}
	return nil
}

// parse refuses what is wrong whatever the file holds.
func (f *foldFlags) parse(cmd *cobra.Command) (err error) {
	if f.kind, err = op.ParseKind(f.opName); err != nil {
		return usagef("--op: %v", err)
	}
	if cmd.Flags().Changed("type") {
		if f.typ, err = op.ParseType(f.typeName); err != nil {
			return usagef("--type: %v", err)
		}
		if _, err := f.typeFor(f.typ); err != nil {
			return err
		}
	}
	if cmd.Flags().Changed("block") {
		if f.block < 0 {
			return usagef("--block is %d; it cannot be negative", f.block)
		}
		f.layout = []collective.ArrayOption{collective.BlockSize(f.block)}
	}
	if err := f.text.Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

// typeFor returns the type in which to compute on values that a file stores as the given one.
func (f *foldFlags) typeFor(stored op.Type) (op.Type, error) {
	t := f.typ
	if t == op.Opaque {
		t = widened(f.kind, stored)
	}
	if f.kind.Accepts(t) {
		return t, nil
	}
	example := op.Float64
	if !f.kind.Accepts(example) {
		example = op.Int64
	}
	return t, usagef("%v is not defined on %v; choose another --op, or a type such as --type %v", f.kind, t, example)
}

// widened keeps sums and products of small integers from wrapping, and gives integers a mean.
func widened(kind op.Kind, t op.Type) op.Type {
	switch {
	case !t.IsInteger():
		return t
	case kind == op.Mean || kind == op.MeanIgnoreNaN:
		return op.Float64
	case kind != op.Sum && kind != op.SumIgnoreNaN && kind != op.Prod:
		return t
	case t.IsSigned():
		return op.Int64
	}
	return op.Uint64
}
