package engine

import (
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Every choice between algorithms is made here, by functions of what all ranks know: the call's
// shape, which follows from its signature; the flags that its opening exchange has merged; and the
// team's topology. So all ranks choose alike, with no message of their own for it. No choice
// changes a bit at the default guarantee.

// An algorithm is a way to carry out a call.
type algorithm uint8

const (
	// For any call.
	gpuShared algorithm = iota // leaders work in all ranks' GPU memory; if they cannot, choose again with OnHost

	// For reductions across ranks, and for moves.
	eager       // the opening exchange has carried everything
	eagerRepeat // further exchanges carry it: some rank deferred, or an element exceeds a frame

	// For reductions across ranks.
	striped       // each rank folds a stripe of the columns
	stripedByHost // the same, with proxies that speak for their hosts

	// For moves.
	direct       // a frame to and from each peer at a time
	directByHost // what all ranks get reaches each host once
	treeOfHosts  // a broadcast goes down a binary tree of hosts, and then of ranks
	chainOfHosts // the same, but each host passes it to one other

	// For folds and prefixes of arrays.
	byRows        // each rank folds its run of each row, and the covers merge
	byTotals      // each rank folds all that it holds, in an order that depends on the layout
	redistributed // small blocks first move into long runs
)

// offer returns the flags with which a rank opens a call that may be eager. One that would share a
// GPU defers, even if the call is small, since all share unless some rank says OnHost.
func offer(isSmall, wouldShareGPU bool) exchange.Flags {
	switch {
	case wouldShareGPU:
		return exchange.Deferred
	case isSmall:
		return exchange.OnHost
	}
	return exchange.OnHost | exchange.Deferred
}

// A columnsShape describes a reduction across ranks.
type columnsShape struct {
	rowBytes    int // of a row of partials
	columnBytes int // the most that a rank sends for one column
}

func (s columnsShape) isSmall(t *topology) bool { return s.rowBytes <= t.eagerRow }

func chooseForColumns(s columnsShape, f exchange.Flags, t *topology) algorithm {
	switch {
	case !f.Has(exchange.Deferred):
		return eager
	case !f.Has(exchange.OnHost):
		return gpuShared
	case s.isSmall(t) || s.columnBytes > t.frame:
		return eagerRepeat
	case t.hosts.GoFirst():
		return stripedByHost
	}
	return striped
}

// A moveShape describes a call that only moves data.
type moveShape struct {
	pattern    pattern
	totalBytes int // that all ranks give, or -1 if no rank knows
}

// A pattern is what the engine can use of who sends what to whom.
type pattern uint8

const (
	anyToAny  pattern = iota
	oneToAll          // all ranks get the same from the root
	eachToAll         // all ranks get the same from each rank
)

func (s moveShape) isSmall(t *topology) bool { return 0 <= s.totalBytes && s.totalBytes <= t.eager }

func chooseForMove(s moveShape, f exchange.Flags, t *topology) algorithm {
	switch {
	case !f.Has(exchange.Deferred):
		return eager
	case !f.Has(exchange.OnHost):
		return gpuShared
	case s.isSmall(t):
		return eagerRepeat
	// A chain halves what a host sends, but its first frame has further to go.
	case s.pattern == oneToAll && !t.oneMachine && 2*chunksIn(s.totalBytes, t.frame) >= len(t.hosts.Ranks):
		return chainOfHosts
	case s.pattern == oneToAll:
		return treeOfHosts
	case s.pattern == eachToAll && t.hosts.GoFirst():
		return directByHost
	}
	return direct
}

// An arrayShape describes a fold or a prefix of an array. The choice takes no topology, because
// below the default guarantee it can show in a result, which the transport must not.
type arrayShape struct {
	rows, blockBytes, elemBytes int
	misaligned                  bool // two arrays are read, and their layouts differ
	freeOrder                   bool // the operator or the guarantee allows any order
	onOneGPU                    bool // all parts are, the ranks may share it, and the operator is built in
}

func chooseForArray(s arrayShape, f exchange.Flags) algorithm {
	switch {
	case s.onOneGPU && !f.Has(exchange.OnHost):
		return gpuShared
	case s.misaligned:
		return redistributed
	case s.freeOrder && s.rows > 2: // so that every rank has elements
		return byTotals
	// An exchange for each row must cost less than moving the elements, unless they cannot be moved.
	case s.rows <= 2 || s.blockBytes >= tuning.LargeBlock || s.elemBytes > lane.MinFrame:
		return byRows
	}
	return redistributed
}
