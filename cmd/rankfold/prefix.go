package main

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
	"github.com/rankfold/rankfold/internal/files/atomicfile"
)

type prefixFlags struct {
	foldFlags
	output    string
	exclusive bool
}

func newPrefixCommand() *cobra.Command {
	var f prefixFlags
	operators := slices.DeleteFunc(slices.Clone(choices["op"]), func(name string) bool {
		kind, err := op.ParseKind(name)
		return err != nil || !kind.HasPrefix()
	})
	cmd := &cobra.Command{
		Use:   "prefix FILE -o OUT [flags]",
		Short: "Write the running sums, or other prefixes, of the numbers of a file",
		Long: `Write to OUT, for each number of FILE, what reduce gives for the numbers up to it, and print the
last. FILE is an .npy file or a text table, or - for standard input. OUT appears whole or not
at all, and may be FILE.` + listChoices("Operators", operators) + listChoices("Types", choices["type"]),
		Example: `  rankfold prefix big.npy -o sums.npy -n 3
  rankfold prefix readings.csv --column temperature --op max-ignore-nan -o records.csv
  rankfold prefix lengths.npy --exclusive -o offsets.npy`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch err := f.parse(cmd); {
			case err != nil:
				return err
			case !f.kind.HasPrefix():
				return usagef("%v has no prefix form; the operators that do are %s", f.kind, strings.Join(operators, ", "))
			case !hasExtension(f.output, ".npy") && !hasExtension(f.output, ".csv"):
				return usagef("prefix needs -o with a file whose name ends in .npy or .csv")
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				return f.prefix(ctx, team, args[0])
			})
		},
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to `OUT`, whose name ends in .npy or .csv")
	cmd.Flags().BoolVar(&f.exclusive, "exclusive", false, "end each prefix just before its number")
	f.register(cmd)
	completeWith(cmd, "op", operators)
	return cmd
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

func (f *prefixFlags) prefix(ctx context.Context, team *collective.Team, path string) error {
	// Find a mistyped folder before the input is used up.
	if err := arrayio.CheckOutput(ctx, team, f.output); err != nil {
		return err
	}
	in, err := f.load(ctx, team, path, true)
	if err != nil {
		return err
	}
	defer in.close()
	missing, err := arrayio.CountNaN(ctx, in.Erased(), in.Type())
	if err != nil {
		return err
	}
	if err := in.PrefixOf(ctx, in.Array, f.kind, f.exclusive); err != nil {
		return err
	}
	last := make([]byte, in.Type().Size())
	if in.Len() == 0 {
		last, err = in.Reduce(ctx, f.kind)
	} else if team.Rank() == 0 {
		err = in.Get(ctx, last, in.Len()-1)
	}
	if err == nil {
		err = f.write(ctx, in)
	}
	if err != nil || team.Rank() != 0 {
		return err
	}
	o := f.outcomeOf(in, last, missing)
	o.Output, o.Exclusive = f.output, f.exclusive
	return o.print(f.json)
}

// write is collective.
func (f *prefixFlags) write(ctx context.Context, in *input) (err error) {
	bar := newRankProgress(in.team, "writing")
	defer bar.finish()
	if hasExtension(f.output, ".npy") {
		return arrayio.Save(ctx, f.output, in.Erased(), in.Type(), bar.set)
	}
	if in.team.Rank() == 0 {
		err = f.writeCSV(ctx, in, bar)
	}
	return agree.On(ctx, in.team, err)
}

// writeCSV is one rank's work, since nobody knows where a line starts until those before it are made.
func (f *prefixFlags) writeCSV(ctx context.Context, in *input, bar *progress) error {
	draft, err := atomicfile.Create(f.output, 2*int64(in.Len()))
	if err != nil {
		return err
	}
	defer draft.Discard()
	name := f.kind.String()
	if in.column != nil && in.column.Name != "" {
		name = in.column.Name + "_" + name
	}
	if err := table.WriteHeader(draft, name); err != nil {
		return err
	}
	const step = 1 << 17
	size := in.Type().Size()
	scratch := make([]byte, min(step, in.Len())*size)
	for at := 0; at < in.Len(); at += step {
		piece := scratch[:min(step, in.Len()-at)*size]
		if err := cmp.Or(ctx.Err(), in.Get(ctx, piece, at)); err != nil {
			return err
		}
		if err := table.WriteValues(draft, in.Type(), piece); err != nil {
			return err
		}
		bar.set(at+len(piece)/size, in.Len())
	}
	return draft.Commit()
}
