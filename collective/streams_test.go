package collective_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/fold"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// A streamVector is a line of spec/vectors/streams/cases.jsonl.
type streamVector struct {
	Name, Call, Type, To, Op string
	Input, Result            []string
	Width                    int
	Mismatch                 []int
	Ranks                    []struct {
		First int
		Adds  []int
	}
}

func runStreamVector[T collective.Float](t *testing.T, v *streamVector) {
	if v.Call == "convert" {
		map[string]func(*testing.T, *streamVector){
			"float16": runConversion[collective.Float16, T], "bfloat16": runConversion[collective.BFloat16, T],
			"float32": runConversion[float32, T], "float64": runConversion[float64, T],
		}[v.To](t, v)
		return
	}
	op := map[string]collective.Op{"sum": collective.Sum, "mean": collective.Mean, "exact-sum": collective.ExactSum}[v.Op]
	batches, input := make([][][]T, len(v.Ranks)), fromHex[T](t, v.Input)
	for rank, r := range v.Ranks {
		for _, rows := range r.Adds {
			batches[rank], input = append(batches[rank], input[:rows*v.Width]), input[rows*v.Width:]
		}
	}
	errs := jobtest.Errors(t, jobtest.InProcess, len(v.Ranks), func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewAccumulator[T](team, v.Width, v.Ranks[team.Rank()].First, op)
		for range 2 {
			for _, batch := range batches[team.Rank()] {
				err = errors.Join(err, a.Add(batch))
			}
			dst := make([]T, v.Width)
			if err = errors.Join(err, a.AllReduce(ctx, dst)); err != nil {
				check(t, sameBits(dst, make([]T, v.Width)...))
				return err
			}
			check(t, sameBits(dst, fromHex[T](t, v.Result)...))
		}
		return nil
	})
	for _, err := range errs {
		if v.Mismatch != nil {
			err = failure(err, collective.ErrMismatch, v.Mismatch)
		}
		check(t, err)
	}
}

func runConversion[To, From collective.Float](t *testing.T, v *streamVector) {
	dst := make([]To, len(v.Input))
	check(t, errors.Join(collective.Convert(dst, fromHex[From](t, v.Input)), sameBits(dst, fromHex[To](t, v.Result)...)))
}

// Rules: STREAM-1, STREAM-2, STREAM-3, CONVERT-1, CONVERT-2.
func TestStreamVectors(t *testing.T) {
	text, err := os.ReadFile("../spec/vectors/streams/cases.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatal("no vectors: ", err)
	}
	for line := range bytes.Lines(text) {
		var v streamVector
		check(t, json.Unmarshal(line, &v))
		t.Run(v.Name, func(t *testing.T) {
			map[string]func(*testing.T, *streamVector){
				"float16": runStreamVector[collective.Float16], "bfloat16": runStreamVector[collective.BFloat16],
				"float32": runStreamVector[float32], "float64": runStreamVector[float64],
			}[v.Type](t, &v)
		})
	}
}

// Rules: STREAM-3.
func TestAccumulatorsThatDisagree(t *testing.T) {
	for phrase, c := range map[string]struct {
		width, first int
		op           collective.Op
	}{
		"a gap: rank 0 has rows 0 to 5, and rank 1 has rows 7 to 12":      {1, 7, collective.Sum},
		"an overlap: rank 0 has rows 0 to 5, and rank 1 has rows 5 to 10": {1, 5, collective.Sum},
		"count":    {2, 6, collective.Sum},
		"operator": {1, 6, collective.Max},
	} {
		for _, err := range jobtest.Errors(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
			c := c
			if team.Rank() == 0 {
				c.width, c.first, c.op = 1, 0, collective.Sum
			}
			a, err := collective.NewAccumulator[int](team, c.width, c.first, c.op)
			return errors.Join(err, a.Add(make([]int, 6)), a.AllReduce(ctx, make([]int, c.width)))
		}) {
			check(t, failure(err, collective.ErrMismatch, nil, phrase))
		}
	}
}

// Rules: STREAM-4.
func TestAccumulatorsRefuseBadArguments(t *testing.T) {
	errs := jobtest.Errors(t, jobtest.InProcess, 1, func(ctx context.Context, team *collective.Team) error {
		sum, dst := collective.Sum, []int{0, 0}
		a, err := collective.NewAccumulator[int](team, 2, 0, sum)
		last, errLast := collective.NewAccumulator[int](team, 1, 1<<46, sum)
		check(t, errors.Join(err, errLast, a.Add([]int{1, 2}), a.Add(nil)))
		for phrase, err := range map[string]error{
			"the width is 0":      errorOf(collective.NewAccumulator[int](team, 0, 0, sum)),
			"the first row is -1": errorOf(collective.NewAccumulator[int](team, 1, -1, sum)),
			"not defined on":      errorOf(collective.NewAccumulator[int](team, 1, 0, collective.Mean)),
			"Exclusive":           errorOf(collective.NewAccumulator[int](team, 1, 0, sum, collective.Exclusive())),
			"Width":               errorOf(collective.NewAccumulator[int](team, 1, 0, sum, collective.Width(1))),
			"team is nil":         errorOf(collective.NewAccumulator[int](nil, 1, 0, sum)),
			"has 3 elements":      a.Add([]int{5, 5, 5}),
			"past row 2^46":       last.Add(dst),
			"accumulator is nil":  (*collective.Accumulator[int])(nil).Add(dst),
			"by NewAccumulator":   new(collective.Accumulator[int]).AllReduce(ctx, dst),
		} {
			check(t, failure(err, collective.ErrInvalid, nil, phrase))
		}
		check(t, errors.Join(a.AllReduce(ctx, dst), sameBits(dst, 1, 2), a.Add([]int{7, 7})))
		err = a.AllReduce(ctx, dst[:1])
		check(t, sameBits(dst, 1, 2))
		return err
	})
	check(t, failure(errs[0], collective.ErrInvalid, nil, "dst has 1 elements; it must have 2"))
}

// Rules: STREAM-5.
func TestAnAccumulatorGrowsWithTheLogarithmOfItsRows(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 1, func(ctx context.Context, team *collective.Team) error {
		const width, rows = 1 << 14, 1023
		row := slices.Repeat([]float32{1}, width)
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		a, err := collective.NewAccumulator[float32](team, width, 0, collective.Sum)
		for range rows {
			err = errors.Join(err, a.Add(row))
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		if grown := int(after.HeapAlloc - before.HeapAlloc); grown > 40*4*width {
			t.Errorf("%d rows of %d bytes take %d", rows, 4*width, grown)
		}
		return errors.Join(err, a.AllReduce(ctx, row), sameBits(row, slices.Repeat([]float32{rows}, width)...))
	})
}

// Rules: CONVERT-3.
func TestConvertRefusesBadOperands(t *testing.T) {
	x := []float32{1, 2, 3, 4}
	check(t, errors.Join(
		failure(collective.Convert(x, make([]float64, 3)), collective.ErrInvalid, nil, "dst has 4 elements; it must have 3"),
		failure(collective.Convert(x, []float64(nil)), collective.ErrInvalid, nil),
		failure(collective.Convert(x[1:], x[:3]), collective.ErrInvalid, nil, "overlap"),
		failure(collective.Convert(x, view.As[collective.BFloat16](view.Bytes(x))[:4]), collective.ErrInvalid, nil, "overlap"),
		collective.Convert(x, x), collective.Convert([]float64(nil), x[:0]), sameBits(x, 1, 2, 3, 4),
	))
}

// Rules: LOCAL-2.
func TestAnExactSumTravels(t *testing.T) {
	terms := []float64{0x1p1000, 0x1p-1000, -0x1p1000}
	everywhere(t, len(terms), func(ctx context.Context, team *collective.Team) error {
		var mine, gathered fold.Exact
		mine.Add(terms[team.Rank()])
		all := make([]fold.Exact, team.Size())
		errGather := collective.AllGather(ctx, team, all, []fold.Exact{mine})
		for i := range all {
			gathered.Merge(&all[i])
		}
		reduced, err := collective.AllReduceValueFunc(ctx, team, mine, func(left, right fold.Exact) fold.Exact {
			left.Merge(&right)
			return left
		})
		return errors.Join(errGather, err, sameBits([]float64{gathered.Float64(), reduced.Float64()}, 0x1p-1000, 0x1p-1000))
	})
}

func TestTracesOfStreamsAndStatisticsShowTheValuesAlone(t *testing.T) {
	job := func(last float64, layout ...collective.ArrayOption) jobtest.Func {
		values := []float64{5, 1, 4, 1, 3, 2, last}
		return func(ctx context.Context, team *collective.Team) error {
			lo, hi := collective.Share(len(values), team.Rank(), team.Size())
			rows, err := collective.NewAccumulator[float64](team, 1, lo, collective.Sum)
			for i := lo; i < hi; i++ {
				err = errors.Join(err, rows.Add(values[i:i+1]))
			}
			a, errArray := arrayOf(ctx, team, values, layout...)
			return errors.Join(err, errArray, rows.AllReduce(ctx, make([]float64, 1)),
				errorOf(collective.AllReduceMoments(ctx, a)), errorOf(collective.Quantiles(ctx, a, []float64{1})))
		}
	}
	one, three, other := traced(t, 1, job(6)), traced(t, 3, job(6, layouts[2]...)), traced(t, 1, job(7))
	for _, kind := range []string{"Accumulator.AllReduce", "AllReduceMoments", "Quantiles"} {
		input, result := one[kind][0], one[kind][1]
		if three[kind] != [2]uint64{input, 3 * result} { // each rank has a part of the input, and all of the result
			t.Errorf("the digests of %s are %x on three ranks, and %x on one", kind, three[kind], one[kind])
		}
		if other[kind][0] == input || other[kind][1] == result {
			t.Errorf("the digests of %s are %x, and %x with another value", kind, one[kind], other[kind])
		}
	}
}
