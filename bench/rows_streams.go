package main

import (
	"fmt"
	"math"
	"runtime"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/rankfold/rankfold/fold"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

// streamRows holds an accumulator to AllReduceRows on the same rows, and fold.Sum to gonum's.
func streamRows() (groups []group) {
	for _, place := range []string{onCPU, onGPU} {
		stream := work{place: place, ranks: 2, collective: "accumulator", typ: "float32"}
		for _, w := range []work{stream.sized(4*mib).with("rows", "16"), stream.sized(64*kib).with("rows", "1024"), stream.sized(64).with("rows", "65536")} {
			groups = append(groups, group{w.against(1.2, rankfold(w.of("all-reduce-rows")).called("our AllReduceRows"))})
		}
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
