package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/rankfold/rankfold/internal/testing/bench"
)

func sortRows() []group {
	onCPUs := work{place: onCPU, ranks: 2, collective: "sort", typ: "float64", bytes: 256 * mib}
	keys := work{place: onGPU, ranks: 1, collective: "sort", typ: "float32", bytes: gib}
	pairs := keys.of("sort-by-key")
	return []group{
		{onCPUs.against(0.4, slicesSort(onCPUs.bytes/onCPUs.ranks))},
		{keys.against(1.25, cubSort("keys", keys))},
		{pairs.against(1.25, cubSort("pairs", pairs))},
	}
}

// cubSort times CUB's radix sort of w's keys, with peers/sort.cu.
func cubSort(what string, w work) probe {
	return probe{key: "CUB " + w.name(), label: "CUB radix sort", run: func(m *machine) (sample, error) {
		driver, err := m.buildCUDA("sort.cu")
		if err != nil {
			return sample{}, err
		}
		return m.printedTime(driver, what, strconv.Itoa(w.bytes))
	}}
}

// slicesSort times one process that sorts one rank's part of float64s, with the machine to itself.
func slicesSort(bytes int) probe {
	return probe{key: "slices.Sort " + strconv.Itoa(bytes), label: "slices.Sort", run: func(m *machine) (sample, error) {
		return m.printedTime(m.self, childCommand, "slices-sort", strconv.Itoa(bytes))
	}}
}

func runSlicesSort(bytes int) error {
	keys, shuffled := make([]float64, bytes/8), make([]float64, bytes/8)
	for i := range shuffled {
		shuffled[i] = rand.Float64() - 0.5
	}
	restore := func() error { copy(keys, shuffled); return nil }
	timing, err := bench.TimeAfter(restore, func() error { slices.Sort(keys); return nil }, alone)
	if err == nil {
		fmt.Println(timing.Seconds * 1e6)
	}
	return err
}
