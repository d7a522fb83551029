package signature

import "strconv"

// A Kind says which collective a call is. The values travel, so a new one goes at the end.
type Kind uint8

// The kinds.
const (
	Barrier Kind = iota
	Dup
	Split
	Close
	NewArray
	NewLike
	Wrap
	Free
	Copy
	AllReduce
	AllReduceLoc
	Dot
	PrefixReduce
	AllReduceValue
	AllReduceEach
	PrefixReduceEach
	ReduceEach
	ReduceScatter
	AllReduceRows
	Broadcast
	Scatter
	ScatterV
	Gather
	GatherV
	AllGather
	AllGatherV
	AllToAll
	AllToAllV
	Permute
	Keep
	Commit
	ReduceSegments
	PrefixReduceSegments
	ReduceByIndex
	CountByIndex
	ReduceByKey
	Sort
	SortByKey
	NewPlan
	Fetch
	FreePlan
	NewLock
	FreeLock
	Route
	Transpose
	RelaxedFetch // a Fetch with InMySync and OutMySync, which has no opening exchange
	AllReduceAccumulator
	AllReduceMoments
	Quantiles
)

// Traits are what the code that all calls share must know of each kind.
type Traits uint8

// The traits.
const (
	Folds       Traits = 1 << iota // it takes an operator
	ReadsArray                     // its input is a shared array
	WritesArray                    // its result is a shared array
	Keyed                          // its root is that of KeyedRoot
	Statistic                      // it takes no operator, but its options may change its result
)

var kinds = [...]struct {
	name   string
	traits Traits
}{
	Barrier:          {"Barrier", 0},
	Dup:              {"Dup", 0},
	Split:            {"Split", 0},
	Close:            {"Close", 0},
	NewArray:         {"NewArray", 0},
	NewLike:          {"NewLike", 0},
	Wrap:             {"Wrap", 0},
	Free:             {"Free", 0},
	Copy:             {"Copy", ReadsArray | WritesArray},
	AllReduce:        {"AllReduce", Folds | ReadsArray},
	AllReduceLoc:     {"AllReduceLoc", Folds | ReadsArray},
	Dot:              {"Dot", Folds | ReadsArray},
	PrefixReduce:     {"PrefixReduce", Folds | ReadsArray | WritesArray},
	AllReduceValue:   {"AllReduceValue", Folds},
	AllReduceEach:    {"AllReduceEach", Folds},
	PrefixReduceEach: {"PrefixReduceEach", Folds},
	ReduceEach:       {"ReduceEach", Folds},
	ReduceScatter:    {"ReduceScatter", Folds},
	AllReduceRows:    {"AllReduceRows", Folds},
	Broadcast:        {"Broadcast", 0},
	Scatter:          {"Scatter", 0},
	ScatterV:         {"ScatterV", 0},
	Gather:           {"Gather", 0},
	GatherV:          {"GatherV", 0},
	AllGather:        {"AllGather", 0},
	AllGatherV:       {"AllGatherV", 0},
	AllToAll:         {"AllToAll", 0},
	AllToAllV:        {"AllToAllV", 0},
	Permute:          {"Permute", 0},
	Keep:             {"Keep", 0},
	Commit:           {"Commit", 0},

	ReduceSegments:       {"ReduceSegments", Folds | ReadsArray | WritesArray | Keyed},
	PrefixReduceSegments: {"PrefixReduceSegments", Folds | ReadsArray | WritesArray | Keyed},
	ReduceByIndex:        {"ReduceByIndex", Folds | WritesArray | Keyed},
	CountByIndex:         {"CountByIndex", WritesArray | Keyed},
	ReduceByKey:          {"ReduceByKey", Folds | WritesArray | Keyed},
	Sort:                 {"Sort", ReadsArray | WritesArray},
	SortByKey:            {"SortByKey", ReadsArray | WritesArray | Keyed},

	NewPlan:      {"NewPlan", Keyed},
	Fetch:        {"Fetch", ReadsArray},
	RelaxedFetch: {"Fetch", ReadsArray},
	FreePlan:     {"FreePlan", 0},
	NewLock:      {"NewLock", 0},
	FreeLock:     {"FreeLock", 0},
	Route:        {"Route", 0},
	Transpose:    {"Transpose", ReadsArray | WritesArray},

	AllReduceAccumulator: {"Accumulator.AllReduce", Folds},
	AllReduceMoments:     {"AllReduceMoments", ReadsArray | Statistic},
	Quantiles:            {"Quantiles", ReadsArray | Statistic},
}

// Has reports whether calls of this kind have a trait.
func (k Kind) Has(trait Traits) bool { return kinds[k].traits&trait != 0 }

func (k Kind) String() string {
	if int(k) >= len(kinds) { // as a peer may claim
		return "call of kind " + strconv.Itoa(int(k))
	}
	return kinds[k].name
}
