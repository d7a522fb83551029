package collective

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
)

// An Op is a built-in operator. Every NaN that one returns is the positive quiet NaN with
// no payload. The zero value is no operator.
type Op uint8

// The operators. Each comment ends with the result of empty input.
const (
	// Sum adds. Integers wrap, and floats round to nearest even at every node of the tree. +0.
	Sum = Op(op.Sum)
	// Prod multiplies, likewise. 1.
	Prod = Op(op.Prod)

	// Min is NaN if any value is, and takes -0 as below +0. +Inf, or the largest integer.
	Min = Op(op.Min)
	// Max is NaN if any value is, and takes +0 as above -0. -Inf, or the smallest integer.
	Max = Op(op.Max)
	// MinIgnoreNaN is Min with NaN as a missing value. NaN, or the largest integer.
	MinIgnoreNaN = Op(op.MinIgnoreNaN)
	// MaxIgnoreNaN is Max with NaN as a missing value. NaN, or the smallest integer.
	MaxIgnoreNaN = Op(op.MaxIgnoreNaN)

	// And is bitwise, on integers. All ones.
	And = Op(op.And)
	// Or is bitwise, on integers. 0.
	Or = Op(op.Or)
	// Xor is bitwise, on integers. 0.
	Xor = Op(op.Xor)

	// LogicalAnd is 1 if no value is zero, and otherwise 0. 1.
	LogicalAnd = Op(op.LogicalAnd)
	// LogicalOr is 1 if any value is not zero, and otherwise 0. 0.
	LogicalOr = Op(op.LogicalOr)

	// SumIgnoreNaN is Sum with each NaN read as +0. +0.
	SumIgnoreNaN = Op(op.SumIgnoreNaN)
	// Mean divides Sum by the count, on real floats. It has no prefix form. NaN.
	Mean = Op(op.Mean)
	// MeanIgnoreNaN is the Mean of the values that are not NaN. NaN.
	MeanIgnoreNaN = Op(op.MeanIgnoreNaN)
	// ExactSum is the exact sum of real floats rounded once, and so the same in any order of
	// the values. It has no prefix form. +0.
	ExactSum = Op(op.ExactSum)
)

// String spells o as the command line does, such as "max-ignore-nan".
func (o Op) String() string { return op.Kind(o).String() }

func builtin[T any](o Op) engine.Operator { return engine.Builtin[T](op.Kind(o)) }

// An Option changes one call. All ranks give the same options.
type Option engine.Option

func option(options engine.Options) Option { return Option(engine.OptionOf(options)) }

// Exclusive makes a prefix end just before each element rather than at it. The first is
// then the operator's result of empty input, or for a function the zero value.
func Exclusive() Option { return option(engine.Exclusive) }

// InMySync drops the barrier before a call on arrays, as UPC_IN_MYSYNC does: puts that no
// barrier has completed may or may not count. It saves a round only if there are such puts.
func InMySync() Option { return option(engine.InMySync) }

// OutMySync drops the barrier after a call on arrays, as UPC_OUT_MYSYNC does: when the call
// returns, only this rank's part of dst is sure to be written.
func OutMySync() Option { return option(engine.OutMySync) }

// A Level is a guarantee of reproducibility. At every level all ranks get the same bits,
// functions keep their operand order, and operators that do not round give the bits of
// [AnyLayout].
type Level uint8

// The levels, strongest first. The weaker ones have the names that CUDA's CCCL uses.
const (
	// AnyLayout is the default: the bits depend only on the values, their order and the
	// operator, in every release.
	AnyLayout = Level(engine.AnyLayout)
	// GPUToGPU lets them depend on the rank count and the layout too. A cyclic array then
	// reduces as fast as a contiguous one, and a function's prefix takes O(n) calls.
	GPUToGPU = Level(engine.GPUToGPU)
	// RunToRun lets them depend on the hardware and the release too, for the fastest fixed order.
	RunToRun = Level(engine.RunToRun)
	// NotGuaranteed promises nothing more than every level does.
	NotGuaranteed = Level(engine.NotGuaranteed)
)

// String returns the name of the constant.
func (l Level) String() string { return engine.Level(l).String() }

// Require states the least that the caller needs. A call may give more, and never gives less.
func Require(level Level) Option { return option(engine.Require(engine.Level(level))) }
