package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/internal/testing/bench"
)

// A row is one speed target: our time over the peer's is at most target.
type row struct {
	name   string
	ours   probe
	peers  []probe // the fastest counts
	target float64 // 0: the ratio is only reported
}

// A group is rows that take their turns together, so a probe that several share runs once in each.
type group []row

const (
	kib = 1 << (10 * (iota + 1))
	mib
	gib
)

var extrema = []string{"min", "max", "min-ignore-nan", "max-ignore-nan"}

func allRows() (groups []group) {
	for _, rows := range []func(typ string) []group{cpuArrayRows, sharedMemoryRows, natsRows, fileRows, gpuRows} {
		groups = slices.Concat(groups, rows("float32"), rows("float64"))
	}
	return slices.Concat(groups, directLinkRows(), movementRows(), oneSidedRows(), irregularRows(), elasticRows(), segmentRows(), indexRows(), sortRows(), transposeRows(), exactColumnRows(), streamRows(), statisticRows(), nasRows(), tableRows(), scalingRows(), startRows())
}

// against returns the row that compares w with peers.
func (w work) against(target float64, peers ...probe) row {
	return row{w.name(), rankfold(w), peers, target}
}

// as tells a row from another with the same work.
func (r row) as(suffix string) row {
	r.name += "/" + suffix
	return r
}

// operatorRows holds the other operators to the time per byte of sum, which is on a large array.
func operatorRows(sum work, located []string, exactTarget float64) (rows group) {
	peer := rankfold(sum).called("our sum")
	for _, op := range extrema {
		rows = append(rows, sum.with("op", op).against(1.15, peer))
	}
	for _, op := range located {
		rows = append(rows, sum.of("all-reduce-loc").with("op", op).against(1.15, peer))
	}
	rows = append(rows, sum.of("dot").against(1.15, peer.times(2)))
	if sum.typ == "float64" {
		rows = append(rows, sum.with("op", "exact-sum").against(exactTarget, peer))
	}
	return rows
}

func cpuArrayRows(typ string) []group {
	large := work{place: onCPU, ranks: 2, collective: "all-reduce", typ: typ, bytes: 512 * mib}
	small, inCache := large.sized(mib), large.sized(256*kib).on(1)
	cyclic, contiguous := large.with("block", "1"), rankfold(large).called("our contiguous sum")
	return []group{
		append(group{
			large.against(1.05, eitherMPI(large)...),
			cyclic.against(3, contiguous),
			cyclic.with("require", "gpu-to-gpu").against(1.2, contiguous),
		}, operatorRows(large, extrema, 5)...),
		{
			small.against(1.5, eitherMPI(small)...),
			small.with("require", "run-to-run").against(1.05, eitherMPI(small)...),
		},
		{inCache.with("require", "run-to-run").against(1.1, eitherMPI(inCache)...)},
		versusMPI(0.6, small.of("prefix-reduce")),
		versusMPI(0.7, large.of("prefix-reduce")),
	}
}

// versusMPI compares each work with the faster of Open MPI and MPICH.
func versusMPI(target float64, works ...work) (rows group) {
	for _, w := range works {
		rows = append(rows, w.against(target, eitherMPI(w)...))
	}
	return rows
}

func sharedMemoryRows(typ string) []group {
	each := work{place: onCPU, ranks: 2, collective: "all-reduce-each", typ: typ}
	scatter, rows := each.of("reduce-scatter"), each.of("all-reduce-rows").with("rows", "16").sized(4*mib)
	crowded := each.sized(8).on(8)
	return []group{
		versusMPI(1, each.sized(8), each.sized(kib), each.sized(64*kib), each.sized(mib)),
		versusMPI(0.7, each.sized(16*mib)),
		versusMPI(0.5, each.sized(128*mib)),
		versusMPI(1, scatter.sized(kib), scatter.sized(16*mib), each.of("prefix-reduce-each").sized(16*mib)),
		{rows.against(1, mpi(openMPI, rows))},
		{crowded.against(1, mpi(openMPIYielding, crowded))},
	}
}

func movementRows() []group {
	gather := work{place: onCPU, ranks: 2, collective: "all-gather", typ: "float32"}
	exchange := gather.of("all-to-all")
	return []group{
		versusMPI(1, work{place: onCPU, ranks: 2, collective: "barrier"}),
		versusMPI(1, gather.sized(kib), gather.sized(16*mib), exchange.sized(kib), exchange.sized(16*mib)),
		versusMPI(1, gather.of("broadcast").sized(16*mib)),
	}
}

func natsRows(typ string) (groups []group) {
	for _, bytes := range []int{8, kib, 64 * kib, mib, 16 * mib, 128 * mib} {
		each := work{place: overNATS, ranks: 2, collective: "all-reduce-each", typ: typ, bytes: bytes}
		groups = append(groups, group{
			each.against(1.1, bareExchange(bytes)),
			each.against(0, mpi(openMPIOverTCP, each)).as("tcp"),
		})
	}
	return groups
}

func directLinkRows() (groups []group) {
	each := work{place: overTCP, ranks: 2, collective: "all-reduce-each", typ: "float32"}
	for _, size := range []struct {
		bytes  int
		target float64
	}{{8, 1}, {kib, 1}, {64 * kib, 1}, {mib, 1}, {16 * mib, 0.8}, {128 * mib, 0.7}} {
		plain := each.sized(size.bytes)
		encrypted, crowded := plain.at(overTLS), plain.on(4)
		groups = append(groups, group{
			plain.against(size.target, mpi(openMPIOverTCP, plain)),
			encrypted.against(1.15, socketTLSSum(size.bytes)),
			encrypted.against(0, mpi(openMPIOverTCP, plain)).as("mpi"),
		}, group{crowded.against(1, mpi(openMPIYieldingOverTCP, crowded))})
	}
	get, large := work{place: overTCP, ranks: 2, collective: "get", typ: "float64", bytes: 8}, each.sized(256*mib)
	return append(groups,
		group{get.against(1.2, socketRoundTrip())},
		group{large.at(onGPUOverTCP).against(1.15, rankfold(large).called("ours on host slices"))})
}

func oneSidedRows() []group {
	const puts = 100_000
	get := work{place: onCPU, ranks: 2, collective: "get", typ: "float64", bytes: 8}
	put, add := get.of("put"), work{place: onCPU, ranks: 2, collective: "atomic-add"}
	farGet := work{place: overNATS, ranks: 2, collective: "get", typ: "float64", bytes: 8}
	groups := []group{
		{get.against(1, limit(0.1)), put.against(1, limit(0.1)), add.against(1, limit(0.1))},
		{
			farGet.against(1.2, bareRequest()),
			farGet.of("scattered-put").sized(8*puts).against(1.0/50,
				bareRequest().times(puts), rankfold(farGet.of("put")).called("our put").times(puts)),
		},
	}
	for _, bytes := range []int{mib, 128 * mib} {
		groups = append(groups, group{get.sized(bytes).against(1.2, plainCopy(bytes)), put.sized(bytes).against(1.2, plainCopy(bytes))})
	}
	return groups
}

func elasticRows() []group {
	const state = 64 * mib
	commit := work{place: onCPU, ranks: 4, collective: "commit", typ: "float64", bytes: state}
	barrier := work{place: onCPU, ranks: 4, collective: "barrier"}
	return []group{
		{commit.against(4, plainCopy(state))},
		{barrier.of("commit-value").against(4, rankfold(barrier).called("our barrier"))},
		{{"cpu/regroup/n=4/64MiB/kill", regroup("kill", "auto", state), []probe{limit(500_000)}, 1}},
		{{"cpu/regroup/n=4/64MiB/newcomer", regroup("newcomer", "auto", state), []probe{limit(500_000)}, 1}},
		{{"tls/regroup/n=4/64MiB/kill", regroup("kill", "tcp", state), []probe{limit(500_000)}, 0}},
	}
}

// scalingRows allows ten times the data eleven times the time, once out of cache.
func scalingRows() (groups []group) {
	sum := work{place: onCPU, ranks: 2, collective: "all-reduce", typ: "float32", bytes: 200 * mib}
	for _, w := range []work{sum, sum.of("prefix-reduce"), sum.of("all-reduce-each").sized(64 * mib)} {
		tenth := rankfold(w).called("ours at " + bench.FormatSize(w.bytes))
		groups = append(groups, group{w.sized(10*w.bytes).against(11, tenth).as("tenfold")})
	}
	return groups
}

func fileRows(typ string) []group {
	return []group{{{"cpu/reduce-npy/2GiB/" + typ, reduceFile(typ, 2*gib), []probe{numPySum(typ, 2*gib)}, 0.6}}}
}

func startRows() []group {
	return []group{{{"cpu/start/n=4", startRankfold(4), []probe{startMPI(4)}, 0.5}}}
}

func gpuRows(typ string) []group {
	sum := work{place: onGPU, ranks: 1, collective: "all-reduce", typ: typ, bytes: gib}
	prefix, each := sum.of("prefix-reduce"), sum.of("all-reduce-each").on(2)
	folds := group{
		sum.against(1, cub("sum", sum)),
		sum.against(1, cub("sum-gpu-to-gpu", sum)).as("cub-gpu-to-gpu"),
		sum.on(4).against(1.15, rankfold(sum).called("our one rank")),
	}
	for _, op := range extrema {
		folds = append(folds, sum.with("op", op).against(1.02, cub("min", sum)).as("cub"))
	}
	smallSum, smallPrefix := sum.sized(4*mib), prefix.sized(4*mib)
	return []group{
		append(folds, operatorRows(sum, []string{"min", "max-ignore-nan"}, 3)...),
		{
			prefix.against(0.97, cub("scan", prefix)),
			prefix.on(4).against(1.6, rankfold(prefix).called("our one rank")),
		},
		{smallSum.against(1, cub("sum", smallSum)), smallPrefix.against(1, cub("scan", smallPrefix))},
		{each.sized(kib).against(1, limit(25)), each.sized(256*mib).against(1, limit(400))},
	}
}

// selectRows returns the rows whose names match, with those of one place together.
func selectRows(all []group, pattern *regexp.Regexp) (groups []group) {
	for _, g := range all {
		g = slices.DeleteFunc(slices.Clone(g), func(r row) bool { return !pattern.MatchString(r.name) })
		if len(g) > 0 {
			groups = append(groups, g)
		}
	}
	place := func(g group) string { return strings.Split(g[0].name, "/")[0] }
	slices.SortStableFunc(groups, func(a, b group) int { return strings.Compare(place(a), place(b)) })
	return groups
}
