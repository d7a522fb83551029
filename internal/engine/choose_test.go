package engine

import (
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// topologyOn returns that of ranks on the given hosts, each of which shares its memory.
func topologyOn(hosts ...int) *topology {
	job := lane.Topology{Frame: 100_000, Eager: 200_000}
	var members []int
	for rank, host := range hosts {
		first := slices.Index(hosts, host)
		job.Places = append(job.Places, lane.Place{Host: first, Memory: first, SharesGPU: true})
		members = append(members, rank)
	}
	return new(topologyOf(&job, members))
}

var (
	oneHost    = topologyOn(0, 0, 0, 0)
	fourHosts  = topologyOn(0, 1, 2, 3)
	inBlocks   = topologyOn(0, 0, 1, 1)
	roundRobin = topologyOn(0, 1, 0, 1)
	manyHosts  = topologyOn(0, 1, 2, 3, 4, 5, 6, 7, 8)
)

// merged returns the flags after an opening exchange between ranks that would or would not share a GPU.
func merged(isSmall bool, wouldShare []bool) (f exchange.Flags) {
	for _, would := range wouldShare {
		f |= offer(isSmall, would)
	}
	return f
}

var onHosts, onGPUs, mixed = []bool{false}, []bool{true}, []bool{true, false}

func TestChoiceForColumns(t *testing.T) {
	for _, c := range []struct {
		shape    columnsShape
		operands []bool
		on       *topology
		want     algorithm
	}{
		{columnsShape{0, 8}, onHosts, oneHost, eager},
		{columnsShape{200_000, 8}, onHosts, oneHost, eager},
		{columnsShape{200_008, 8}, onHosts, oneHost, striped},
		{columnsShape{200_008, 8}, onHosts, fourHosts, striped},
		{columnsShape{200_000, 8}, onHosts, inBlocks, eager},
		{columnsShape{200_008, 8}, onHosts, inBlocks, stripedByHost},
		{columnsShape{100_000, 8}, onHosts, roundRobin, eager},
		{columnsShape{100_008, 8}, onHosts, roundRobin, stripedByHost}, // a host would send two rows
		{columnsShape{300_000, 100_000}, onHosts, oneHost, striped},
		{columnsShape{300_003, 100_001}, onHosts, oneHost, eagerRepeat},
		{columnsShape{8, 8}, onGPUs, oneHost, gpuShared},
		{columnsShape{200_008, 8}, onGPUs, oneHost, gpuShared},
		{columnsShape{8, 8}, mixed, oneHost, eagerRepeat},
		{columnsShape{200_008, 8}, mixed, oneHost, striped},
	} {
		if got := chooseForColumns(c.shape, merged(c.shape.isSmall(c.on), c.operands), c.on); got != c.want {
			t.Errorf("%+v, GPUs %v, hosts %v: algorithm %d, want %d", c.shape, c.operands, c.on.hosts.Of, got, c.want)
		}
	}
}

func TestChoiceForMoves(t *testing.T) {
	for _, c := range []struct {
		shape    moveShape
		operands []bool
		on       *topology
		want     algorithm
	}{
		{moveShape{anyToAny, 200_000}, onHosts, roundRobin, eager},
		{moveShape{anyToAny, 200_001}, onHosts, inBlocks, direct},
		{moveShape{anyToAny, -1}, onHosts, oneHost, direct},
		{moveShape{anyToAny, -1}, onGPUs, oneHost, gpuShared},
		{moveShape{anyToAny, 8}, mixed, oneHost, eagerRepeat},
		{moveShape{eachToAll, 200_001}, onHosts, oneHost, direct},
		{moveShape{eachToAll, 200_001}, onHosts, fourHosts, direct},
		{moveShape{eachToAll, 200_001}, onHosts, roundRobin, directByHost},
		{moveShape{oneToAll, 8}, onHosts, fourHosts, eager},
		{moveShape{oneToAll, 1 << 30}, onHosts, oneHost, treeOfHosts},
		{moveShape{oneToAll, 200_001}, onHosts, fourHosts, chainOfHosts},
		{moveShape{oneToAll, 400_000}, onHosts, manyHosts, treeOfHosts},
		{moveShape{oneToAll, 400_001}, onHosts, manyHosts, chainOfHosts},
	} {
		if got := chooseForMove(c.shape, merged(c.shape.isSmall(c.on), c.operands), c.on); got != c.want {
			t.Errorf("%+v, GPUs %v, hosts %v: algorithm %d, want %d", c.shape, c.operands, c.on.hosts.Of, got, c.want)
		}
	}
}

func TestChoiceForArrays(t *testing.T) {
	for _, c := range []struct {
		shape arrayShape
		flags exchange.Flags
		want  algorithm
	}{
		{arrayShape{rows: 1}, 0, byRows},
		{arrayShape{rows: 2, blockBytes: 8, freeOrder: true}, 0, byRows},
		{arrayShape{rows: 3, blockBytes: 8, freeOrder: true}, 0, byTotals},
		{arrayShape{rows: 3, blockBytes: tuning.LargeBlock - 8}, 0, redistributed},
		{arrayShape{rows: 3, blockBytes: tuning.LargeBlock}, 0, byRows},
		{arrayShape{rows: 3, blockBytes: lane.MinFrame + 1, elemBytes: lane.MinFrame + 1}, 0, byRows},
		{arrayShape{rows: 3, misaligned: true, freeOrder: true}, 0, redistributed},
		{arrayShape{rows: 1, onOneGPU: true}, 0, gpuShared},
		{arrayShape{rows: 1, onOneGPU: true}, exchange.OnHost, byRows},
	} {
		if got := chooseForArray(c.shape, c.flags); got != c.want {
			t.Errorf("%+v with flags %b: algorithm %d, want %d", c.shape, c.flags, got, c.want)
		}
	}
}

func TestOnlyRanksThatAllAllowItShareGPUs(t *testing.T) {
	job := lane.Topology{Places: []lane.Place{{SharesGPU: true}, {Memory: 1, SharesGPU: true}, {Memory: 2}, {Host: 3, Memory: 3, SharesGPU: true}}}
	for _, c := range []struct {
		members []int
		want    bool
	}{{[]int{0, 1}, true}, {[]int{2}, true}, {[]int{0, 2}, false}, {[]int{2, 0}, false}, {[]int{0, 3}, false}} {
		if got := topologyOf(&job, c.members).sharesGPUs; got != c.want {
			t.Errorf("ranks %v: %t", c.members, got)
		}
	}
}
