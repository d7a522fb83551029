package tracediff

// A role says what of a call can be compared between runs on different rank counts. On equal counts, all can.
type role int

const (
	whole           role = iota // input and result: neither depends on who holds what
	fetches                     // the input, which is an array; each rank gets something of its own
	combines                    // the result, which all ranks or a root get from a row of each
	combinesInParts             // the elements of such a result, of which each rank gets some
	gathers                     // the result, which is the ranks' inputs end to end
	spreads                     // the input, which is a root's
	exchanges                   // nothing: each rank gives and gets something of its own
	noData                      // nothing, on any rank counts: such calls may differ in number and layout to no effect
)

// roles has every kind of call, by its name in a trace.
var roles = map[string]role{
	"Barrier":  noData,
	"Dup":      noData,
	"Split":    noData,
	"Close":    noData,
	"NewArray": noData,
	"NewLike":  noData,
	"Wrap":     noData,
	"Free":     noData,
	"Keep":     noData,
	"Commit":   noData,
	"FreePlan": noData,
	"NewLock":  noData,
	"FreeLock": noData,

	"Copy":                 whole,
	"Transpose":            whole,
	"AllReduce":            whole,
	"AllReduceLoc":         whole,
	"Dot":                  whole,
	"PrefixReduce":         whole,
	"AllReduceRows":        whole,
	"ReduceSegments":       whole,
	"PrefixReduceSegments": whole,
	"ReduceByIndex":        whole,
	"CountByIndex":         whole,
	"ReduceByKey":          whole,
	"Sort":                 whole,
	"SortByKey":            whole,
	"AllReduceMoments":     whole,
	"Quantiles":            whole,

	"Accumulator.AllReduce": whole,

	"AllReduceValue": combines,
	"AllReduceEach":  combines,
	"ReduceEach":     combines,

	"ReduceScatter": combinesInParts,

	"Gather":     gathers,
	"GatherV":    gathers,
	"AllGather":  gathers,
	"AllGatherV": gathers,

	"Broadcast": spreads,
	"Scatter":   spreads,
	"ScatterV":  spreads,

	"AllToAll":         exchanges,
	"AllToAllV":        exchanges,
	"Route":            exchanges,
	"Permute":          exchanges,
	"PrefixReduceEach": exchanges,
	"NewPlan":          exchanges,

	"Fetch": fetches,
}

func (s *step) role() role {
	if s.Inner || s.Input.Scope == "" && s.Result.Scope == "" {
		return noData
	}
	return roles[s.Kind]
}

// onlyMoves reports whether a program may make more such calls on more ranks, and come to the same results.
func (r role) onlyMoves() bool { return r == gathers || r == spreads || r == exchanges }
