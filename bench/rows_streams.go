package main

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/rankfold/rankfold/fold"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

// streamRows holds an accumulator to AllReduceRows on the same rows, and fold.Sum to gonum's.
func streamRows() (groups []group) {
	for _, c := range []struct {
		place                     string
		ranks, bytes, rows, batch int
	}{
		{onCPU, 2, 4 * mib, 64, 32}, {onCPU, 2, 64 * kib, 1024, 16}, {onCPU, 2, 64, 1 << 16, 1 << 14}, {onCPU, 2, 4 * mib, 16, 1},
		{onGPU, 1, 16 * mib, 128, 64}, {onGPU, 1, 64 * kib, 1 << 14, 1 << 12}, {onGPU, 1, 64 * kib, 1 << 14, 1000},
		{onGPU, 1, 64, 1 << 20, 1 << 19}, {onGPU, 1, 16 * mib, 16, 1}, {onGPU, 2, 16 * mib, 16, 1},
	} {
		whole := work{place: c.place, ranks: c.ranks, collective: "all-reduce-rows", typ: "float32", bytes: c.bytes}.with("rows", strconv.Itoa(c.rows))
		stream := whole.of("accumulator").with("batch", strconv.Itoa(c.batch))
		groups = append(groups, group{stream.against(1.2, rankfold(whole).called("our AllReduceRows"))})
	}
	const size = 512 * mib
	ours, gonum := localSum("rankfold", fold.Sum[float64], size), localSum("gonum", floats.Sum, size)
	return append(groups, group{{"cpu/fold-sum/" + bench.FormatSize(size) + "/float64", ours, []probe{gonum}, 1.05}})
}

// localSum times a sum in this process, of whole numbers, so that any order has the same answer.
func localSum(label string, sum func([]float64) float64, bytes int) probe {
	return probe{key: fmt.Sprint(label, " sum of ", bytes), label: label, run: func(*machine) (sample, error) {
		x, want := make([]float64, bytes/8), 0
		for i := range x {
			x[i] = float64(i % 1000)
			want += i % 1000
		}
		times := make([]float64, 11)
		var before, after runtime.MemStats
		sum(x)
		runtime.ReadMemStats(&before)
		for i := range times {
			start := time.Now()
			got := sum(x)
			times[i] = time.Since(start).Seconds() * 1e6
			if math.Float64bits(got) != math.Float64bits(float64(want)) {
				return sample{}, fmt.Errorf("%s gives %v, not %d", label, got, want)
			}
		}
		runtime.ReadMemStats(&after)
		return sample{bench.Median(times), float64(after.Mallocs-before.Mallocs) / float64(len(times))}, nil
	}}
}
