package collective_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// Rules: SORT-1, SORT-2.
func TestSortsOrderEveryKindOfFloat(t *testing.T) {
	nan, negativeNaN, signalling := math.Float64frombits(0x7ff8<<48|7), math.Float64frombits(0xfff8<<48|3), math.Float64frombits(0x7ff0<<48|1)
	inf, tiny, negativeZero := math.Inf(1), math.SmallestNonzeroFloat64, math.Copysign(0, -1)
	given := []float64{nan, 1, 0, negativeNaN, -inf, negativeZero, tiny, 1, inf, signalling, -tiny, 0, -2}
	sorted := []float64{-inf, -2, -tiny, negativeZero, 0, 0, tiny, 1, 1, inf, nan, negativeNaN, signalling}
	type label struct{ Position, Spare, More uint8 }
	var labels []label
	for _, position := range []uint8{4, 12, 10, 5, 2, 11, 6, 1, 7, 8, 0, 3, 9} {
		labels = append(labels, label{Position: position})
	}
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) error {
		for i, layout := range layouts {
			alone, err1 := arrayOf(ctx, team, given, layout...)
			keys, err2 := arrayOf(ctx, team, given, layout...)
			values, err3 := collective.Generate(ctx, team, len(given), func(i int) label { return label{Position: uint8(i)} }, layouts[(i+1)%len(layouts)]...)
			if err := errors.Join(err1, err2, err3); err != nil {
				return err
			}
			if err := errors.Join(
				holds(ctx, collective.Sort(ctx, alone), alone, sorted...),
				holds(ctx, collective.SortByKey(ctx, keys, values), keys, sorted...),
				holds(ctx, nil, values, labels...),
			); err != nil {
				return err
			}
		}
		return nil
	})
}

// Rules: SORT-2.
func TestKeysAndValuesMayBeViewsOfOneArray(t *testing.T) {
	for _, layout := range layouts {
		jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
			a, err := arrayOf(ctx, team, []int{9, 3, -1, 2, 30, 10, 20, 0}, layout...)
			if err != nil {
				return err
			}
			return holds(ctx, collective.SortByKey(ctx, a.Slice(1, 4), a.Slice(4, 7)), a, 9, -1, 2, 3, 10, 20, 30, 0)
		})
	}
}

type ints = *collective.Array[int]

// failsUnchanged makes a call on two descending arrays, which must fail on each rank and leave them as they were.
func failsUnchanged(t *testing.T, ranks int, kind error, phrase string, call func(ctx context.Context, a, b ints) error) {
	t.Helper()
	errs := jobtest.Errors(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
		own := [2][]int{{4, 3, 2, 1}, {4, 3, 2, 1}}
		a, errA := collective.Wrap(ctx, team, own[0])
		b, errB := collective.Wrap(ctx, team, own[1])
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
		err := call(ctx, a, b)
		check(t, sameBits(slices.Concat(own[:]...), 4, 3, 2, 1, 4, 3, 2, 1))
		return err
	})
	for _, err := range errs {
		check(t, failure(err, kind, nil, phrase))
	}
}

// Rules: SORT-2.
func TestSortsRefuseBadArguments(t *testing.T) {
	for phrase, call := range map[string]func(ctx context.Context, a, b ints) error{
		"the array is nil": func(ctx context.Context, _, _ ints) error { return collective.Sort(ctx, ints(nil)) },
		"array is nil":     func(ctx context.Context, a, _ ints) error { return collective.SortByKey(ctx, a, ints(nil)) },
		"is nil":           func(ctx context.Context, a, _ ints) error { return collective.SortByKey(ctx, ints(nil), a) },
		"3 and 4 elements": func(ctx context.Context, a, b ints) error { return collective.SortByKey(ctx, a.Slice(0, 3), b) },
		"overlap":          func(ctx context.Context, a, _ ints) error { return collective.SortByKey(ctx, a, a) },
		"the values overlap": func(ctx context.Context, a, _ ints) error {
			return collective.SortByKey(ctx, a.Slice(0, 2), a.Slice(1, 3))
		},
		"Exclusive": func(ctx context.Context, a, _ ints) error { return collective.Sort(ctx, a, collective.Exclusive()) },
		"Width": func(ctx context.Context, a, b ints) error {
			return collective.SortByKey(ctx, a, b, collective.Width(1))
		},
		"Accumulate":          func(ctx context.Context, a, _ ints) error { return collective.Sort(ctx, a, collective.Accumulate()) },
		"keys and the values": sortByAnAlias,
		"has been freed": func(ctx context.Context, a, _ ints) error {
			return errors.Join(a.Free(ctx), collective.Sort(ctx, a))
		},
	} {
		t.Run(phrase, func(t *testing.T) { failsUnchanged(t, 1, collective.ErrInvalid, phrase, call) })
	}
}

// sortByAnAlias sorts two arrays that are the same memory.
func sortByAnAlias(ctx context.Context, a, _ ints) error {
	alias, err := collective.Wrap(ctx, a.Team(), a.Local())
	if err != nil {
		return err
	}
	return collective.SortByKey(ctx, a, alias)
}

func TestRanksThatSortDifferentlyAreTold(t *testing.T) {
	for phrase, other := range map[string]func(ctx context.Context, a, b ints) error{
		"kind of call": func(ctx context.Context, a, _ ints) error { return collective.Sort(ctx, a.Slice(0, 6)) },
		"the array is": func(ctx context.Context, a, b ints) error {
			return collective.SortByKey(ctx, b.Slice(0, 6), a.Slice(0, 6))
		},
		"other view's start": func(ctx context.Context, a, b ints) error {
			return collective.SortByKey(ctx, a.Slice(1, 7), b.Slice(0, 6))
		},
	} {
		failsUnchanged(t, 2, collective.ErrMismatch, phrase, func(ctx context.Context, a, b ints) error {
			if a.Team().Rank() == 1 {
				return other(ctx, a, b)
			}
			return collective.SortByKey(ctx, a.Slice(0, 6), b.Slice(0, 6))
		})
	}
}

// endsOnceBegun is a context that is cancelled from the second look at it on.
type endsOnceBegun struct {
	context.Context
	looks atomic.Int32
}

func (c *endsOnceBegun) Err() error {
	if c.looks.Add(1) > 1 {
		return context.Canceled
	}
	return nil
}

// One rank never waits, so only a look between the steps can notice.
func TestASortNoticesCancellation(t *testing.T) {
	failsUnchanged(t, 1, context.Canceled, "", func(ctx context.Context, a, b ints) error {
		return collective.SortByKey(&endsOnceBegun{Context: ctx}, a, b)
	})
}

func tracedSorts(t *testing.T, ranks int, layout []collective.ArrayOption) map[string][2]uint64 {
	return traced(t, ranks, func(ctx context.Context, team *collective.Team) error {
		keys, errKeys := arrayOf(ctx, team, []int16{5, 1, 4, 1, 3, 2, 0}, layout...)
		values, errValues := arrayOf(ctx, team, []float32{1, 2, 3, 4, 5, 6, 7})
		return errors.Join(errKeys, errValues, collective.SortByKey(ctx, keys, values), collective.Sort(ctx, values))
	})
}

// traced returns the digests of the input and the result of each kind of call in a job, summed over its ranks.
func traced(t *testing.T, ranks int, job jobtest.Func) map[string][2]uint64 {
	folder := t.TempDir()
	t.Setenv("RANKFOLD_TRACE", folder)
	check(t, collective.RunLocal(t.Context(), ranks, job))
	digests := map[string][2]uint64{}
	for rank := range ranks {
		var events []trace.Event[trace.Call]
		text, err := os.ReadFile(filepath.Join(folder, trace.FileName(rank)))
		check(t, errors.Join(err, json.Unmarshal(text, &events)))
		for _, e := range events {
			sums := digests[e.Name]
			digests[e.Name] = [2]uint64{sums[0] + e.Args.Input.Sum, sums[1] + e.Args.Result.Sum}
		}
	}
	return digests
}

func TestTracesOfSortsAgreeAcrossLayouts(t *testing.T) {
	one, three := tracedSorts(t, 1, nil), tracedSorts(t, 3, layouts[2])
	for _, kind := range []string{"SortByKey", "Sort"} {
		if got := three[kind]; got != one[kind] || got[0] == got[1] || got[0] == 0 || got[1] == 0 {
			t.Errorf("the digests of %s are %x on three ranks, and %x on one", kind, got, one[kind])
		}
	}
	if one["SortByKey"][1] != one["Sort"][0] {
		t.Error("the result of SortByKey is not the input of the next call")
	}
}

// Rank 0 alone holds more than 2^31 keys, and each rank sends some to the other.
//
// Rules: SORT-1.
func TestSortOfMoreThanTwoToThe31Keys(t *testing.T) {
	if os.Getenv("RANKFOLD_TEST_LONG") != "1" {
		t.Skip("set RANKFOLD_TEST_LONG=1")
	}
	const each = 1<<23 + 1<<17 // of every int8
	const n, last = 256 * each, 1 << 24
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int8](ctx, team, n, collective.LocalLen([]int{n - last, last}[team.Rank()]))
		if err != nil {
			return err
		}
		local, first := a.Local(), a.GlobalIndex(0)
		for i := range local {
			local[i] = int8(i * 77)
		}
		if err := collective.Sort(ctx, a); err != nil {
			return err
		}
		for i, key := range local {
			if want := (first+i)/each - 128; int(key) != want {
				return fmt.Errorf("key %d is %d, want %d", first+i, key, want)
			}
		}
		return nil
	})
}
