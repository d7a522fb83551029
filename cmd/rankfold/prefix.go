package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/summary"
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
last. FILE is an .npy file or a text table, perhaps gzipped, or - for standard input. OUT appears
whole or not at all, and may be FILE.` + listChoices("Operators", operators) + listChoices("Types", choices["type"]),
		Example: `  rankfold prefix big.npy -o sums.npy -n 3
  rankfold prefix readings.csv --column temperature --op max-ignore-nan -o records.csv
  rankfold prefix lengths.npy --exclusive -o offsets.npy`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch err := f.parse(cmd, []string{f.opNames}); {
			case err != nil:
				return err
			case !slices.Contains(operators, f.opNames):
				return usagef("%s has no prefix form; the operators that do are %s", f.opNames, strings.Join(operators, ", "))
			case !hasExtension(f.output, ".npy") && !hasExtension(f.output, ".csv"):
				return usagef("prefix needs -o with a file whose name ends in .npy or .csv")
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				return f.prefix(ctx, team, args[0])
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write to `OUT`, whose name ends in .npy or .csv")
	flags.BoolVar(&f.exclusive, "exclusive", false, "end each prefix just before its number")
	flags.StringVar(&f.opNames, "op", "sum", "`OPERATOR`, from the list above")
	flags.StringVar(&f.column, "column", "", "`COLUMN` to read: a name, or a number from 1")
	flags.BoolVar(&f.json, "json", false, "print the result as one JSON object")
	f.registerInput(cmd)
	completeWith(cmd, "op", operators)
	return cmd
}

func oneFile(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("prefix takes one FILE, or - for standard input, but got %d", len(args))
	}
	return nil
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

func (f *prefixFlags) prefix(ctx context.Context, team *collective.Team, path string) error {
	// Find a mistyped folder before the input is used up.
	if err := arrayio.CheckOutput(ctx, team, f.output); err != nil {
		return err
	}
	j, err := f.open(ctx, team, []string{path})
	if err != nil {
		return err
	}
	defer j.set.Close()
	inArrays, err := j.needsArrays(ctx)
	if err != nil {
		return err
	}
	write := f.stream
	if inArrays || j.set.HasText() { // whose length and name are known only at its end
		write = f.writeArray
	}
	last, err := write(ctx, j, summary.Prefix{Plan: j.plan, Team: team, Set: j.set, Exclusive: f.exclusive})
	if err != nil || team.Rank() != 0 {
		return err
	}
	r := report{foldJob: j, summaries: []summary.Summary{last}}
	o := r.outcome(0, 0)
	o.Output, o.Exclusive, o.Index, o.Line = f.output, f.exclusive, nil, 0
	err = o.print(f.json)
	r.printNotes()
	return err
}

// stream is collective, and writes the prefixes as it reads.
func (f *prefixFlags) stream(ctx context.Context, j *foldJob, p summary.Prefix) (last summary.Summary, err error) {
	t, n, toNPY := j.plan.Type(0), j.set.Len(), hasExtension(f.output, ".npy")
	lo, hi := n, n
	if toNPY && j.set.Shared() {
		lo, hi = arrayio.WrittenPart(j.team, t, n)
	} else if j.team.Rank() == 0 {
		lo = 0
	}
	contents := func(write arrayio.PieceFunc) (err error) {
		last, err = p.Stream(ctx, j.place.Device, lo, hi, write)
		return err
	}
	if toNPY {
		err = arrayio.Stream(ctx, j.team, f.output, t, n, contents)
	} else {
		err = f.writeCSV(ctx, j, contents)
	}
	return last, err
}

// writeArray is collective, and makes all prefixes before it writes any.
func (f *prefixFlags) writeArray(ctx context.Context, j *foldJob, p summary.Prefix) (summary.Summary, error) {
	a, last, err := p.OfArray(ctx, j.place)
	if err != nil {
		return last, err
	}
	bar := newRankProgress(j.team, "writing")
	defer bar.Finish()
	if hasExtension(f.output, ".npy") {
		return last, arrayio.Save(ctx, f.output, a.Erased(), a.Type(), bar.Set)
	}
	return last, f.writeCSV(ctx, j, func(write arrayio.PieceFunc) (err error) {
		const step = 1 << 17
		size := a.Type().Size()
		scratch := make([]byte, min(step, a.Len())*size)
		for at := 0; at < a.Len() && j.team.Rank() == 0 && err == nil; at += step {
			piece := scratch[:min(step, a.Len()-at)*size]
			err = cmp.Or(ctx.Err(), a.Get(ctx, piece, at), write(at, piece))
			bar.Set(at+len(piece)/size, a.Len())
		}
		return agree.On(ctx, j.team, err)
	})
}

// writeCSV is collective, as contents is. In that, rank 0 writes everything in order, since nobody knows
// where a line starts until those before it are made.
func (f *prefixFlags) writeCSV(ctx context.Context, j *foldJob, contents func(arrayio.PieceFunc) error) (err error) {
	var draft *atomicfile.Draft
	defer func() { draft.Discard() }()
	if j.team.Rank() == 0 {
		draft, err = atomicfile.Create(f.output, 2*int64(j.set.Len()))
	}
	if j.team.Rank() == 0 && err == nil {
		name := f.opNames
		if j.set.Header != "" {
			name = j.set.Header + "_" + name
		}
		err = table.WriteHeader(draft, name)
	}
	if err := agree.On(ctx, j.team, err); err != nil {
		return err
	}
	if err := contents(func(_ int, piece []byte) error { return table.WriteValues(draft, j.plan.Type(0), piece) }); err != nil {
		return err
	}
	if j.team.Rank() == 0 {
		err = draft.Commit()
	}
	return agree.On(ctx, j.team, err)
}
