package collective_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A keyedVector is a line of spec/vectors/keyed/cases.jsonl.
type keyedVector struct {
	Name, Call, Type, Op        string
	Input, Old, Result          []string
	Offsets, Index, Keys, Order []int
	Width                       int
}

func fromHex[T any](t *testing.T, texts []string) []T {
	values := make([]T, len(texts))
	for i, text := range texts {
		bits, err := hex.DecodeString(text)
		check(t, err)
		slices.Reverse(bits)
		copy(view.Of(&values[i]), bits)
	}
	return values
}

func runKeyedVector[T collective.Real](ctx context.Context, t *testing.T, team *collective.Team, v *keyedVector) error {
	input, want, width := fromHex[T](t, v.Input), fromHex[T](t, v.Result), max(v.Width, 1)
	old, opts := make([]T, len(want)), []collective.Option{collective.Width(width)}
	if v.Old != nil {
		old, opts = fromHex[T](t, v.Old), append(opts, collective.Accumulate())
	}
	src, errSrc := arrayOf(ctx, team, input)
	dst, errDst := arrayOf(ctx, team, old)
	offsets, errOffsets := arrayOf(ctx, team, v.Offsets)
	positions, errPositions := collective.Generate(ctx, team, len(input), func(i int) int { return i })
	if err := errors.Join(errSrc, errDst, errOffsets, errPositions); err != nil {
		return err
	}
	if v.Call == "sort" {
		return errors.Join(holds(ctx, collective.SortByKey(ctx, src, positions), src, want...), holds(ctx, nil, positions, v.Order...))
	}

	op := map[string]collective.Op{"sum": collective.Sum, "min": collective.Min, "mean": collective.Mean, "exact-sum": collective.ExactSum}[v.Op]
	lo, hi := len(v.Index)*team.Rank()/team.Size(), len(v.Index)*(team.Rank()+1)/team.Size()
	index, values := v.Index[lo:hi], input[lo*width:hi*width]
	switch v.Call {
	case "reduce-segments":
		return holds(ctx, collective.ReduceSegments(ctx, dst, src, collective.SegmentsAt(offsets), op), dst, want...)
	case "prefix-reduce-segments":
		return holds(ctx, collective.PrefixReduceSegments(ctx, dst, src, collective.SegmentsAt(offsets), op), dst, want...)
	case "reduce-by-index":
		return holds(ctx, collective.ReduceByIndex(ctx, dst, index, values, op, opts...), dst, want...)
	}
	keys, results, err := collective.ReduceByKey(ctx, team, index, values, op)
	return errors.Join(holds(ctx, err, keys, v.Keys...), holds(ctx, err, results, want...))
}

// Rules: SEGMENT-1, SEGMENT-2, INDEX-1, INDEX-2, INDEX-3, KEY-1, SORT-1, SORT-2.
func TestKeyedVectors(t *testing.T) {
	text, err := os.ReadFile("../spec/vectors/keyed/cases.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatal("no vectors: ", err)
	}
	for line := range bytes.Lines(text) {
		var v keyedVector
		check(t, json.Unmarshal(line, &v))
		run := runKeyedVector[float32]
		if v.Type == "float16" {
			run = runKeyedVector[collective.Float16]
		}
		for _, ranks := range []int{1, 4} {
			t.Run(fmt.Sprint(v.Call, " ", v.Op, " ", v.Type, ", ", v.Name), func(t *testing.T) {
				check(t, collective.RunLocal(t.Context(), ranks, func(ctx context.Context, team *collective.Team) error { return run(ctx, t, team, &v) }))
			})
		}
	}
}
