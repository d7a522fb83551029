package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

type benchFlags struct {
	jobFlags
	sizes, typ, op, require string
	block, rows, batch      int
	bins, width             int
	length                  string
	json, offsets           bool
	plot                    string
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench COLLECTIVE",
		Short: "Time a collective over a sweep of sizes, and check its results",
		Long: `Time a collective at each size, and count the elements whose bits are wrong. If any is, exit with 1.

  COLLECTIVE                                            its size is that of
  all-reduce, all-reduce-loc, dot, prefix-reduce, copy,
  transpose, all-reduce-moments, median, percentiles    one whole shared array
  all-reduce-each, prefix-reduce-each, reduce-each,
  reduce-scatter, broadcast, permute, all-to-all,
  route                                                 one rank's input
  scatter, gather, all-gather                           all ranks' pieces together
  all-reduce-rows, accumulator                          one row
  get, put, scattered-put, concurrent-get               what rank 0 reads or writes on the last rank
  ping-pong, signal-ping-pong                           what goes from rank 0 to the last rank, and back
  fetch, fetch-relaxed                                  a rank's part, which the one before it fetches
  get-indexed, new-plan                                 the scattered elements that each rank reads
  reduce-segments, prefix-reduce-segments, sort,
  sort-by-key                                           one whole shared array, of keys where there are some
  reduce-by-index, count-by-index, reduce-by-key        all ranks' values together
  commit                                                the array that an elastic group keeps
  all-reduce-value, atomic-add, barrier, commit-value,
  lock                                                  (they have no sizes)

The time is the median, over batches of calls, of the slowest rank's mean. A put includes its
fence; scattered-put puts each element by itself and fences once, and concurrent-get gets each by
itself on 64 goroutines. new-plan also fetches once, and lock adds to a cell under a lock.`,
		Example: `  rankfold bench all-reduce-each -n 4
  rankfold bench prefix-reduce -n 2 --sizes 1MiB,1GiB --type float64 --json
  rankfold bench all-to-all -n 4 --transport nats --plot all-to-all.svg`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: bench.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := f.benchConfig(args[0], cmd.Flags().Changed)
			if err != nil {
				return err
			}
			return f.runRanks(cmd, func(ctx context.Context, team *collective.Team) error {
				return f.measure(ctx, team, config, cmd.OutOrStdout())
			})
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.sizes, "sizes", "8..16MiB", "comma-separated `SIZES` in B, KiB, MiB or GiB; A..B doubles from A up to B")
	flags.StringVar(&f.typ, "type", "float32", "`TYPE` of the elements: any integer or real float")
	flags.StringVar(&f.op, "op", "", "`OPERATOR` (default sum; for all-reduce-loc, min)")
	flags.StringVar(&f.require, "require", bench.Levels[collective.AnyLayout], "`LEVEL` of reproducibility: "+oneOf("require"))
	flags.IntVar(&f.block, "block", 0, "deal arrays out in blocks of `B` elements (default one contiguous part on each rank)")
	flags.IntVar(&f.rows, "rows", 16, "`COUNT` of rows on each rank, for all-reduce-rows and accumulator")
	flags.IntVar(&f.batch, "batch", 1, "`COUNT` of rows in each Add of an accumulator")
	flags.IntVar(&f.bins, "bins", 256, "`COUNT` of the rows that indices name, or of distinct keys")
	flags.IntVar(&f.width, "width", 1, "`COUNT` of values for each index")
	flags.StringVar(&f.length, "length", "100", "`LENGTH` of each segment, or ragged")
	flags.BoolVar(&f.offsets, "offsets", false, "give equal segments as an array of offsets, as ragged ones are")
	flags.BoolVar(&f.json, "json", false, "print one JSON object instead of a table")
	flags.StringVar(&f.plot, "plot", "", "also draw the results in this SVG `FILE`")
	completeWith(cmd, "type", namesOf(op.Int8, op.Complex64))
	return cmd
}

func (f *benchFlags) benchConfig(name string, given func(flag string) bool) (config bench.Config, err error) {
	config = bench.Config{Collective: name, Op: op.Sum, Block: bench.Contiguous, Rows: f.rows, Batch: f.batch, Bins: f.bins, Width: f.width, Offsets: f.offsets}
	if config.Sizes, err = bench.ParseSizes(f.sizes); err != nil {
		return config, usagef("--sizes: %v", err)
	}
	if config.Type, err = op.ParseType(f.typ); err != nil {
		return config, usagef("--type: %v", err)
	}
	if name == "all-reduce-loc" {
		config.Op = op.Min
	}
	if given("op") {
		if config.Op, err = op.ParseKind(f.op); err != nil {
			return config, usagef("--op: %v", err)
		}
	}
	if f.length == "ragged" {
		config.Length = bench.Ragged
	} else if config.Length, err = strconv.Atoi(f.length); err != nil || config.Length < 1 {
		return config, usagef("--length must be a number from 1, or ragged")
	}
	level := slices.Index(bench.Levels[:], f.require)
	switch {
	case level < 0:
		return config, usagef("--require: %.80q is none of %s", f.require, oneOf("require"))
	case f.block < 0:
		return config, usagef("--block must not be negative")
	case f.rows < 1 || f.rows > bench.MaxRows:
		return config, usagef("--rows must be from 1 to %d", bench.MaxRows)
	case f.batch < 1 || f.batch > f.rows:
		return config, usagef("--batch must be from 1 to the number of rows, %d", f.rows)
	case f.bins < 1 || f.bins > 1<<30:
		return config, usagef("--bins must be from 1 to %d", 1<<30)
	case f.width < 1 || f.width > 1<<16:
		return config, usagef("--width must be from 1 to %d", 1<<16)
	case given("plot") && !hasExtension(f.plot, ".svg"):
		return config, usagef("--plot: the file's name must end in .svg")
	}
	config.Level = collective.Level(level)
	if given("block") {
		config.Block = f.block
	}
	c, err := bench.Find(config)
	if err != nil {
		return config, usageError{err}
	}
	for flag, setting := range map[string]bench.Setting{
		"sizes": bench.Sizes, "type": bench.Type, "op": bench.Op, "require": bench.Level, "block": bench.Block, "rows": bench.Rows,
		"batch": bench.Batch, "bins": bench.Bins, "width": bench.Width, "length": bench.Length, "offsets": bench.Length,
	} {
		if given(flag) && !c.Takes(setting) {
			return config, usagef("%s takes no --%s", name, flag)
		}
	}
	return config, nil
}

// measure is one rank's work. Rank 0 alone writes.
func (f *benchFlags) measure(ctx context.Context, team *collective.Team, config bench.Config, out io.Writer) error {
	writes := team.Rank() == 0
	var err error
	if writes && f.plot != "" { // find a mistyped folder before the sweep, not after
		if _, err = os.Stat(filepath.Dir(f.plot)); err != nil {
			err = fmt.Errorf("--plot: %w", err)
		}
	}
	if err := agree.On(ctx, team, err); err != nil {
		return err
	}
	report, err := bench.Run(ctx, team, config, func(sofar *bench.Report) {
		if writes && !f.json {
			sofar.WriteLatest(out)
		}
	})
	if err != nil {
		return err
	}
	if writes {
		err = f.finish(report, out)
	}
	return agree.On(ctx, team, err)
}

func (f *benchFlags) finish(report *bench.Report, out io.Writer) error {
	if f.json {
		if err := json.NewEncoder(out).Encode(report); err != nil {
			return err
		}
	} else if len(report.Paths) > 0 {
		fmt.Fprintln(out, "#", report.Paths)
	}
	if f.plot != "" {
		if err := report.Plot(f.plot); err != nil {
			return err
		}
	}
	return report.Err()
}
