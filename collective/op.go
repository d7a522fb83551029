package collective

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// An Op is a built-in operator. Every NaN that one returns is the positive quiet NaN with
// no payload. The zero value is no operator.
type Op uint8

// The built-in operators. The empty value of each is its result for no elements, and the start
// of its [Exclusive] prefix.
const (
	// Sum adds. Integers wrap, and floats round to nearest even at every addition. Its empty
	// value is +0.
	Sum = Op(op.Sum)
	// Prod multiplies. Integers wrap, and floats round to nearest even at every multiplication.
	// Its empty value is 1.
	Prod = Op(op.Prod)

	// Min gives the least value, or NaN if any value is NaN, and takes -0 as below +0. Its
	// empty value is +Inf, or the type's largest integer.
	Min = Op(op.Min)
	// Max gives the greatest value, or NaN if any value is NaN, and takes +0 as above -0. Its
	// empty value is -Inf, or the type's smallest integer.
	Max = Op(op.Max)
	// MinIgnoreNaN gives the least value that is not NaN, and takes -0 as below +0. With no
	// such value it gives NaN, or the type's largest integer.
	MinIgnoreNaN = Op(op.MinIgnoreNaN)
	// MaxIgnoreNaN gives the greatest value that is not NaN, and takes +0 as above -0. With no
	// such value it gives NaN, or the type's smallest integer.
	MaxIgnoreNaN = Op(op.MaxIgnoreNaN)

	// And is the bitwise and of integers. Its empty value has every bit set.
	And = Op(op.And)
	// Or is the bitwise or of integers. Its empty value is 0.
	Or = Op(op.Or)
	// Xor is the bitwise exclusive or of integers. Its empty value is 0.
	Xor = Op(op.Xor)

	// LogicalAnd gives 1 if no value is zero, and otherwise 0. Its empty value is 1.
	LogicalAnd = Op(op.LogicalAnd)
	// LogicalOr gives 1 if any value is not zero, and otherwise 0. Its empty value is 0.
	LogicalOr = Op(op.LogicalOr)

	// SumIgnoreNaN adds as Sum does, but reads each NaN as +0. Its empty value is +0.
	SumIgnoreNaN = Op(op.SumIgnoreNaN)
	// Mean divides the sum of real floats by their count. Its empty value is NaN, and it has no
	// prefix form.
	Mean = Op(op.Mean)
	// MeanIgnoreNaN gives the mean of the real floats that are not NaN, or NaN if there are
	// none. It has no prefix form.
	MeanIgnoreNaN = Op(op.MeanIgnoreNaN)
	// ExactSum gives the exact sum of real floats, rounded once, and so the same bits in any
	// order of the values. Its empty value is +0, and it has no prefix form.
	ExactSum = Op(op.ExactSum)
)

// String spells o as the command line does, such as "max-ignore-nan".
func (o Op) String() string { return op.Kind(o).String() }

func builtin[T any](o Op) engine.Operator { return engine.Builtin[T](op.Kind(o)) }

// An Option changes one call. All ranks give the same options.
type Option engine.Option

func option(options signature.Options) Option { return Option(engine.OptionOf(options)) }

// Exclusive makes a prefix end just before each element rather than at it. The first is
// then the operator's empty value, or for a function the zero value.
func Exclusive() Option { return option(signature.Exclusive) }

// Width makes a call work on rows of w elements, at least 1. Each index or key of [ReduceByIndex] or
// [ReduceByKey] then names a row and has w values, each index of [NewPlan] names a row, and each cell of
// the matrix of [Transpose] is a row.
func Width(w int) Option { return Option(engine.Width(w)) }

// Accumulate makes [ReduceByIndex] and [CountByIndex] add to dst, with their operator. An element's new
// values are folded first, and its old value is then the left operand of one more step, before any
// narrowing to a half. [ExactSum] instead rounds the sum of the old value and all new ones once.
//
// Elements that no index names keep every bit, and cost no time. With [Mean] or [MeanIgnoreNaN], the
// option is [ErrInvalid].
func Accumulate() Option { return option(signature.Accumulate) }

// InMySync drops the barrier before a call on arrays, as UPC_IN_MYSYNC does: puts that no
// barrier has completed may or may not count. It saves a round only if there are such puts.
func InMySync() Option { return option(signature.InMySync) }

// OutMySync drops the barrier after a call on arrays, as UPC_OUT_MYSYNC does: when the call
// returns, only this rank's part of dst is sure to be written.
func OutMySync() Option { return option(signature.OutMySync) }

// A Level is a guarantee of reproducibility. At every level all ranks get the same bits,
// functions keep their operand order, and operators that do not round give the bits of
// [AnyLayout].
type Level uint8

// The levels, strongest first. The weaker ones have the names that CUDA's CCCL uses.
const (
	// AnyLayout is the default: the bits depend only on the values, their order and the
	// operator, in every release.
	AnyLayout = Level(signature.AnyLayout)
	// GPUToGPU lets the bits depend on the rank count and the layout too. A cyclic array then
	// reduces as fast as a contiguous one, and a function's prefix takes O(n) calls.
	GPUToGPU = Level(signature.GPUToGPU)
	// RunToRun lets the bits depend on the rank count, the layout, the hardware and the release,
	// for the fastest fixed order.
	RunToRun = Level(signature.RunToRun)
	// NotGuaranteed lets the bits change from run to run. All ranks still get the same.
	NotGuaranteed = Level(signature.NotGuaranteed)
)

// String returns the name of the constant.
func (l Level) String() string { return signature.Level(l).String() }

// Require states the least that the caller needs. A call may give more, and never gives less.
func Require(level Level) Option { return option(signature.Require(signature.Level(level))) }
