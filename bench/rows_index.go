package main

import (
	"slices"
	"strconv"
)

func indexRows() []group { return slices.Concat(cpuIndexRows(), gpuIndexRows()) }

func (w work) into(bins int) work { return w.with("bins", strconv.Itoa(bins)) }

func cpuIndexRows() (groups []group) {
	for _, bins := range []int{256, 1 << 16, 1 << 22} {
		floats := work{place: onCPU, ranks: 2, collective: "reduce-by-index", typ: "float64", bytes: 256 * mib}.into(bins)
		integers := floats
		integers.typ = "int64"
		groups = append(groups,
			group{floats.with("op", "exact-sum").against(4, privateArray(floats)), floats.against(10, privateArray(floats))},
			group{integers.against(1.3, privateArray(integers))})
	}
	return groups
}

func gpuIndexRows() (groups []group) {
	sum := work{place: onGPU, ranks: 1, collective: "reduce-by-index", typ: "float32", bytes: gib}
	for _, size := range []struct {
		bins   int
		target float64
	}{{256, 0.1}, {1 << 16, 1.2}, {1 << 20, 1.6}, {1 << 24, 2}} {
		w := sum.into(size.bins)
		groups = append(groups,
			group{w.with("op", "exact-sum").against(size.target, floatAtomics(w))},
			group{w.against(0.2, indexAdd(w))})
	}
	rows := sum.into(1<<16).with("width", "256")
	return append(groups, group{rows.against(1, indexAdd(rows))})
}
