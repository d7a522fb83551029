package cpu

import (
	"math/bits"
	"os"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// Path returns the instructions in use: "avx512", "avx2" or "go". It is the best that
// the processor has, capped by the environment variable RANKFOLD_CPU if that holds one of
// those names. The build tag purego leaves only "go". All paths give the same bits.
func Path() string { return active.name }

var active = newPath(capped(instructionSets(), os.Getenv("RANKFOLD_CPU")))

// capped returns the last of sets, which ascend, or the one named limit.
func capped(sets []instructionSet, limit string) instructionSet {
	if i := slices.IndexFunc(sets, func(s instructionSet) bool { return s.name == limit }); i >= 0 {
		return sets[i]
	}
	return sets[len(sets)-1]
}

// An instructionSet is the generated assembly for one width of vector.
type instructionSet struct {
	name         string
	vectorBytes  int
	routines     map[routine]loop
	counted      map[routine]countedLoop
	stream       loop // copies whole lines to an aligned dst, bypassing the cache
	prefetch     loop // asks for as many lines as x has, some way ahead of it
	fence        func()
	prefetchRows [9]rowsLoop // asks for the rows that an index names; indexed by the size of its words
	zip, unzip   [9]loop     // interleave x and y into dst, and the inverse; indexed by block size
}

// A rowsLoop works on row index[k]-first of rows, for each k.
type rowsLoop func(rows, index []byte, first, rowBytes int)

var plainGo = instructionSet{name: "go"}

// A path is the operators, built on one instruction set.
type path struct {
	instructionSet
	operators operators
}

func newPath(set instructionSet) *path {
	p := &path{instructionSet: set}
	p.defineOperators()
	return p
}

// A routine names a piece of assembly.
type routine struct {
	shape shape
	kind  op.Kind
	typ   op.Type
	form  op.Form
}

// A shape is a template of the generator. vectorLoops describes most of them.
type shape uint8

const (
	liftLines shape = iota
	mergeLines
	mergePairs
	mergeQuads
	finishLines
	foldLanes
	foldRound
	foldQuarters
	addNeighbours
	addSegments
	scanTile
	streamTile
	countNumbers     // how many elements of whole rows of lanes are not NaN
	largestMagnitude // does what largestOf does
	sliceTwice       // does what sliceAll does
	liftDoubled      // these four are a shortSum's
	addDoubled
	mergeDoubled
	finishDoubled
	splitBatch // these two are batchLoops
	addBatch
	momentRound  // a moment's round
	classifyKeys // does what classify does
)

// vectorLoops is the assembly of one operator. Any of it may be missing.
type vectorLoops struct {
	// lift, merge and finish take whole cache lines of partials. Floats come out of merge canonical.
	lift, merge loop
	finish      countedLoop

	// pairs merges each two neighbouring rows of count bytes. It reads and writes up to
	// pairsOverrun bytes too many, and dst must be apart from x.
	pairs countedLoop
	// quads folds four rows of whole cache lines, of which x is the first; count is their stride.
	quads countedLoop

	lanes       loop // does what foldWholeLanes does
	liftedLanes loop // is lanes for input that has been lifted to partials

	// A round turns each 2^roundLevels partials into their total, and takes a multiple of
	// roundBytes. The first round lifts them from elements.
	firstRound, round       loop
	roundLevels, roundBytes int
	// quarters is firstRound for elements that come from memory, and takes a multiple of 4·roundBytes.
	quarters loop
	// neighbours is a round of one level, for whole cache lines of partials. dst may be x.
	neighbours loop
	// segments does what sumSegments does, with the bounds in y.
	segments loop

	// scan and streamScan are treePrefix and addCarry in one, for a block of at least scanBytes, and
	// write canonical floats. They put the block's total just past the end of y, and overwrite up to
	// scanOverrun bytes there. streamScan bypasses the cache, and its dst starts a cache line.
	scan, streamScan loop
	scanBytes        int
}

func (p *path) routineOr(r routine, plain loop) loop {
	if vector := p.routines[r]; vector != nil {
		return vector
	}
	return plain
}

// vectorLoops finds the assembly that serves an operator. Operators that compute the same
// thing share routines, and all but the lift and the finish work on accumulators.
func (p *path) vectorLoops(kind op.Kind, t op.Type, form op.Form) vectorLoops {
	lifts, merges, finishes := kind, kind, op.Sum
	switch {
	case kind == op.Mean:
		lifts, merges, finishes = op.Sum, op.Sum, op.Mean
	case kind == op.SumIgnoreNaN && t.IsFloat():
		merges = op.Sum
	case kind == op.SumIgnoreNaN:
		lifts, merges = op.Sum, op.Sum
	case kind == op.MinIgnoreNaN && t.IsInteger():
		lifts, merges = op.Min, op.Min
	case kind == op.MaxIgnoreNaN && t.IsInteger():
		lifts, merges = op.Max, op.Max
	}
	if merges == op.Sum && t.IsInteger() && !t.IsSigned() {
		t -= op.Uint8 - op.Int8
	}
	onElements := func(s shape) loop { return p.routines[routine{s, lifts, t, form}] }
	onPartials := func(s shape) loop { return p.routines[routine{s, merges, t.Accumulator(), op.Plain}] }
	v := vectorLoops{
		lift:       onElements(liftLines),
		merge:      onPartials(mergeLines),
		finish:     p.counted[routine{finishLines, finishes, t, op.Plain}],
		pairs:      p.counted[routine{mergePairs, merges, t.Accumulator(), op.Plain}],
		lanes:      onElements(foldLanes),
		quads:      p.counted[routine{mergeQuads, merges, t.Accumulator(), op.Plain}],
		firstRound: onElements(foldRound),
		quarters:   onElements(foldQuarters),
		round:      onPartials(foldRound),
		neighbours: onPartials(addNeighbours),
		segments:   onPartials(addSegments),
		scan:       onPartials(scanTile),
		streamScan: onPartials(streamTile),
		scanBytes:  prefixVectors * p.vectorBytes,
	}
	if kind.IsExtremum() {
		v.liftedLanes = onPartials(foldLanes)
	}
	if kind.IsExtremum() || kind == op.Prod {
		v.lift = p.routines[routine{liftLines, op.Sum, t, op.Plain}]
	}
	v.roundLevels = bits.TrailingZeros(uint(p.vectorBytes / t.Accumulator().Size()))
	if v.roundLevels < 3 {
		v.roundLevels *= 2
	}
	v.roundBytes = p.vectorBytes << v.roundLevels
	return v
}
