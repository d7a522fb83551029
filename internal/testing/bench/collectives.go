package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// A Collective is one kind of call that can be measured.
type Collective struct {
	name    string
	takes   Setting
	split   bool                        // the size is shared out, so its count is a multiple of the ranks
	fixed   int                         // the count, if it does not take Sizes
	bus     func(ranks float64) float64 // bus bandwidth over algorithm bandwidth; bench/README.md derives it
	accepts func(op.Kind) bool          // nil: every operator
	prepare func(*trial) call           // makes the inputs and outputs
	keep    func(*trial) elastic.State  // in its place for a commit: makes the state, which is the output
}

// A call makes the call that is being measured, and does nothing else.
type call = func() error

// A Setting is a set of the fields of a [Config].
type Setting uint16

// The settings.
const (
	Sizes Setting = 1 << iota
	Type
	Op
	Level
	Block
	Rows
	Batch
	Bins
	Width
	Length

	moving   = Sizes | Type
	reducing = moving | Op | Level
)

// Takes reports whether a setting has any effect on c.
func (c Collective) Takes(s Setting) bool { return c.takes&s != 0 }

func once(float64) float64          { return 1 }
func twice(float64) float64         { return 2 }
func others(n float64) float64      { return (n - 1) / n }
func othersTwice(n float64) float64 { return 2 * others(n) }

// collectives lists them all for one type. Those that only move slices work on bytes, and
// are compiled once.
func collectives[T collective.Real]() []Collective {
	return slices.Concat([]Collective{
		{name: "all-reduce", takes: reducing | Block, bus: once, prepare: allReduce[T]},
		{name: "all-reduce-loc", takes: reducing | Block, bus: once, accepts: op.Kind.IsExtremum, prepare: allReduceLoc[T]},
		{name: "dot", takes: moving | Level | Block, bus: twice, prepare: dot[T]},
		{name: "prefix-reduce", takes: reducing | Block, bus: twice, accepts: op.Kind.HasPrefix, prepare: prefixReduce[T]},
		{name: "copy", takes: moving | Block, bus: twice, prepare: copyArray[T]},

		{name: "all-reduce-value", takes: Type | Op | Level, fixed: 1, bus: othersTwice, prepare: allReduceValue[T]},
		{name: "all-reduce-each", takes: reducing, bus: othersTwice, prepare: allReduceEach[T]},
		{name: "prefix-reduce-each", takes: reducing, bus: once, accepts: op.Kind.HasPrefix, prepare: prefixReduceEach[T]},
		{name: "reduce-each", takes: reducing, bus: once, prepare: reduceEach[T]},
		{name: "reduce-scatter", takes: reducing, split: true, bus: others, prepare: reduceScatter[T]},
		{name: "all-reduce-rows", takes: reducing | Rows, bus: othersTwice, prepare: allReduceRows[T]},
		{name: "accumulator", takes: reducing | Rows | Batch, bus: othersTwice, prepare: accumulator[T]},

		{name: "broadcast", takes: moving, bus: once, prepare: broadcast},
		{name: "scatter", takes: moving, split: true, bus: others, prepare: scatter},
		{name: "gather", takes: moving, split: true, bus: others, prepare: gather},
		{name: "all-gather", takes: moving, split: true, bus: others, prepare: allGather},
		{name: "all-to-all", takes: moving, split: true, bus: others, prepare: allToAll},
		{name: "permute", takes: moving, bus: once, prepare: permute},
		{name: "barrier", bus: once, prepare: barrier},

		{name: "commit", takes: moving | Block, bus: once, keep: keepArray[T]},
		{name: "commit-value", takes: Type, fixed: 1, bus: once, keep: keepValue[T]},

		{name: "get", takes: moving, bus: once, prepare: get[T]},
		{name: "put", takes: moving, bus: once, prepare: put[T]},
		{name: "scattered-put", takes: moving, bus: once, prepare: scatteredPut[T]},
		{name: "atomic-add", fixed: 1, bus: once, prepare: atomicAdd},
	}, segmentCollectives[T](), indexCollectives[T](), sortCollectives[T](), statisticCollectives[T](), rearrangingCollectives[T](), irregularCollectives[T]())
}

var byType = map[op.Type]func() []Collective{
	op.Int8: collectives[int8], op.Int16: collectives[int16], op.Int32: collectives[int32], op.Int64: collectives[int64],
	op.Uint8: collectives[uint8], op.Uint16: collectives[uint16], op.Uint32: collectives[uint32], op.Uint64: collectives[uint64],
	op.Float16: collectives[collective.Float16], op.BFloat16: collectives[collective.BFloat16],
	op.Float32: collectives[float32], op.Float64: collectives[float64],
}

// Names returns the names of the collectives.
func Names() (names []string) {
	for _, c := range collectives[float32]() {
		names = append(names, c.name)
	}
	return names
}

// Find returns the collective that config names, or says why it cannot be measured so.
func Find(config Config) (Collective, error) {
	i := slices.Index(Names(), config.Collective)
	if i < 0 {
		return Collective{}, fmt.Errorf("unknown collective %.80q; choose from %s", config.Collective, strings.Join(Names(), ", "))
	}
	all, ok := byType[config.Type]
	if !ok {
		return Collective{}, fmt.Errorf("only real types are measured, not %s", config.Type)
	}
	c := all()[i]
	if c.Takes(Op) && (!config.Op.Accepts(config.Type) || c.accepts != nil && !c.accepts(config.Op)) {
		return Collective{}, fmt.Errorf("%s has no %s of %s", c.name, config.Op, config.Type)
	}
	return c, nil
}

// settle gives the settings that c does not take the values that it works with.
func (c Collective) settle(config Config) Config {
	if !c.Takes(Type) {
		config.Type = op.Int64
	}
	if !c.Takes(Op) {
		config.Op = op.Sum
	}
	return config
}

// counts rounds each size down to whole elements, or up to the least that c can take, and drops repeats.
func (c Collective) counts(config Config, ranks int) (counts []int) {
	if !c.Takes(Sizes) {
		return []int{c.fixed}
	}
	unit := 1
	if c.split {
		unit = ranks
	}
	for _, bytes := range config.Sizes {
		counts = append(counts, max(bytes/config.Type.Size()/unit, 1)*unit)
	}
	return slices.Compact(counts)
}
