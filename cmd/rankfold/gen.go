package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/arrayio"
	"github.com/rankfold/rankfold/internal/memory/view"
)

type genFlags struct {
	jobFlags
	kind, typeName, output string
	count, multiplicity    int
	seed                   uint64
	nans                   float64
}

func newGenCommand() *cobra.Command {
	var f genFlags
	cmd := &cobra.Command{
		Use:   "gen keys|uniform|wide --count N -o OUT.npy [flags]",
		Short: "Make test data that is the same wherever it is made",
		Long: `Make an .npy file whose elements depend only on the seed and the other flags.

  keys     whole numbers in shuffled order, each exactly --multiplicity times
  uniform  floats spread evenly over [0, 1), or integers over their whole range
  wide     many magnitudes and both signs, on which a sum in the wrong order shows` + listChoices("Types", choices["type"]),
		Example: `  rankfold gen wide --count 1000000 --type float32 -o wide.npy
  rankfold gen uniform --count 1000 --nans 0.01 --seed 7 -o gaps.npy
  rankfold gen keys --count 100000 --multiplicity 5 -o keys.npy`,
		ValidArgs: []string{"keys", "uniform", "wide"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return errors.New("gen takes one of keys, uniform and wide")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			f.kind = args[0]
			t, fill, err := f.parse(cmd)
			if err != nil {
				return usageError{err}
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				if err := arrayio.CheckOutput(ctx, team, f.output); err != nil {
					return err
				}
				bar := newRankProgress(team, "writing")
				err := arrayio.Generate(ctx, team, f.output, t, f.count, bar.Set, fill)
				bar.Finish()
				if err == nil && team.Rank() == 0 {
					fmt.Fprintf(os.Stderr, "wrote %s to %s\n", counted(f.count, t.String()+" value"), f.output)
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.count, "count", 0, "number of elements, `N`")
	flags.StringVarP(&f.output, "output", "o", "", "write to `OUT`, whose name ends in .npy")
	flags.StringVar(&f.typeName, "type", "", "`TYPE` of the elements (default float64, or int64 for keys)")
	flags.Uint64Var(&f.seed, "seed", 0, "`SEED` that chooses the data")
	flags.IntVar(&f.multiplicity, "multiplicity", 1, "how many `TIMES` each key appears")
	flags.Float64Var(&f.nans, "nans", 0, "`SHARE` of the floats to replace by NaN, from 0 to 1")
	f.registerWithoutDevice(cmd)
	return cmd
}

// A filler makes the consecutive elements from at on.
type filler = func(at int, piece []byte)

func (f *genFlags) parse(cmd *cobra.Command) (t op.Type, fill filler, err error) {
	given := cmd.Flags().Changed
	switch {
	case given("type"):
		t, err = op.ParseType(f.typeName)
	case f.kind == "keys":
		t = op.Int64
	default:
		t = op.Float64
	}
	switch {
	case err != nil:
		err = fmt.Errorf("--type: %w", err)
	case !given("count") || f.count < 0:
		err = errors.New("gen needs --count, a number of elements from 0 up")
	case !hasExtension(f.output, ".npy"):
		err = errors.New("gen needs -o with a file whose name ends in .npy")
	case given("multiplicity") && f.kind != "keys":
		err = errors.New("--multiplicity is for keys only")
	case f.kind == "keys" && t.IsComplex():
		err = fmt.Errorf("keys are real numbers, not %v", t)
	case given("nans") && t.IsInteger():
		err = fmt.Errorf("--nans needs a floating-point --type, not %v", t)
	default:
		fill, err = fillers[t](f)
	}
	return t, fill, err
}

// fillers are not those of package anytype, since datagen has its own types for the halves.
var fillers = [op.TypeCount]func(*genFlags) (filler, error){
	op.Int8: integers[int8], op.Int16: integers[int16], op.Int32: integers[int32], op.Int64: integers[int64],
	op.Uint8: integers[uint8], op.Uint16: integers[uint16], op.Uint32: integers[uint32], op.Uint64: integers[uint64],
	op.Float16: halves[datagen.ForFloat16](collective.NewFloat16), op.BFloat16: halves[datagen.ForBFloat16](collective.NewBFloat16),
	op.Float32: floats[float32], op.Float64: floats[float64],
	op.Complex64: complexes[float32], op.Complex128: complexes[float64],
}

func integers[T datagen.Real](f *genFlags) (filler, error) {
	values, err := valuesOf[T](f)
	return fillerOf(values), err
}

func floats[T datagen.Float](f *genFlags) (filler, error) {
	values, err := floatsOf[T](f)
	return fillerOf(values), err
}

func halves[T ~float32, Half any](narrow func(float32) Half) func(*genFlags) (filler, error) {
	return func(f *genFlags) (filler, error) {
		values, err := floatsOf[T](f)
		return fillerOf(func(i int) Half { return narrow(float32(values(i))) }), err
	}
}

func complexes[Part datagen.Float](f *genFlags) (filler, error) {
	parts, err := floatsOf[Part](f)
	return fillerOf(func(i int) [2]Part { return [2]Part{parts(2 * i), parts(2*i + 1)} }), err
}

func valuesOf[T datagen.Real](f *genFlags) (func(int) T, error) {
	switch f.kind {
	case "uniform":
		return datagen.Uniform[T](f.seed), nil
	case "wide":
		return datagen.Wide[T](f.seed), nil
	}
	return datagen.Keys[T](f.seed, f.count, f.multiplicity)
}

func floatsOf[T datagen.Float](f *genFlags) (func(int) T, error) {
	values, err := valuesOf[T](f)
	if err != nil || f.nans == 0 {
		return values, err
	}
	return datagen.WithNaNs(f.seed, f.nans, values)
}

func fillerOf[T any](values func(int) T) filler {
	return func(at int, piece []byte) {
		elements := view.As[T](piece)
		for i := range elements {
			elements[i] = values(at + i)
		}
	}
}
