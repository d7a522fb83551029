package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

// The peers of ReduceByIndex. Like ours, they have 32-bit indices in random order.

// floatAtomics times a scatter-add of float32 whose bits change from run to run, with peers/atomics.cu.
func floatAtomics(w work) probe {
	return probe{key: "atomics " + w.name(), label: "float atomics", run: func(m *machine) (sample, error) {
		driver, err := m.buildCUDA("atomics.cu")
		if err != nil {
			return sample{}, err
		}
		return m.printedTime(driver, strconv.Itoa(w.bytes), w.flags["bins"])
	}}
}

const indexAddScript = `
import statistics, sys, time, torch
size, bins, width = map(int, sys.argv[1:])
row = (width,) if width > 1 else ()
pairs = size // 4 // width
torch.use_deterministic_algorithms(True)
values, dst = torch.randn(pairs, *row, device="cuda"), torch.zeros(bins, *row, device="cuda")
index = torch.randint(bins, (pairs,), device="cuda", dtype=torch.int32)
times = []
for _ in range(9):
    torch.cuda.synchronize()
    start = time.perf_counter()
    dst.zero_().index_add_(0, index, values)
    torch.cuda.synchronize()
    times.append(time.perf_counter() - start)
print(statistics.median(times[2:]) * 1e6)
`

// indexAdd times PyTorch's index_add of float32, in its deterministic mode.
func indexAdd(w work) probe {
	return probe{key: "index_add " + w.name(), label: "PyTorch, deterministic", run: func(m *machine) (sample, error) {
		if err := needGPU(); err != nil {
			return sample{}, err
		}
		python, err := m.findPython("PyTorch", "import torch; assert torch.cuda.is_available()")
		if err != nil {
			return sample{}, err
		}
		return m.printedTime(python, "-c", indexAddScript, strconv.Itoa(w.bytes), w.flags["bins"], cmp.Or(w.flags["width"], "1"))
	}}
}

// privateArray times what a program would do by hand: each rank adds its pairs into an array of
// all bins, and ReduceScatter adds those up.
func privateArray(w work) probe {
	return probe{key: "private array " + w.name(), label: "private array", run: func(m *machine) (sample, error) {
		return m.printedTime(m.rankfold, "run", "-n", strconv.Itoa(w.ranks), "--transport", "auto", "--",
			m.self, childCommand, "private-array", strconv.Itoa(w.bytes), w.typ, w.flags["bins"])
	}}
}

func runPrivateArray(size int, typ, binsText string) error {
	bins, err := strconv.Atoi(binsText)
	if err != nil || bins < 1 {
		return fmt.Errorf("%q is no number of bins", binsText)
	}
	measure := timePrivateArray[float64]
	if typ == "int64" {
		measure = timePrivateArray[int64]
	}
	return collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
		timing, err := measure(ctx, team, size/8, bins)
		if err == nil && team.Rank() == 0 {
			fmt.Println(timing.Seconds * 1e6)
		}
		return err
	})
}

// timePrivateArray takes numbers of pairs and of bins that the ranks divide.
func timePrivateArray[T int64 | float64](ctx context.Context, team *collective.Team, pairs, bins int) (bench.Timing, error) {
	key, err := datagen.Keys[int32](1, pairs, (pairs+bins-1)/bins)
	if err != nil {
		return bench.Timing{}, err
	}
	lo, hi := collective.Share(pairs, team.Rank(), team.Size())
	index, values, value := make([]int32, hi-lo), make([]T, hi-lo), datagen.Wide[T](1)
	for i := range index {
		index[i], values[i] = key(lo+i), value(lo+i)
	}
	private, dst := make([]T, bins), make([]T, bins/team.Size())
	return bench.Time(func() error {
		clear(private)
		addPairs(private, index, values)
		return collective.ReduceScatter(ctx, team, dst, private, collective.Sum)
	}, func(v float64) (float64, error) { return collective.AllReduceValue(ctx, team, v, collective.Max) })
}

func addPairs[T int64 | float64](bins []T, index []int32, values []T) {
	for i, bin := range index {
		bins[bin] += values[i]
	}
}
