package kernels

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// A Shape is what a kernel does with an operator.
type Shape uint8

// The shapes, and the arguments that their kernels take.
const (
	Fold     Shape = iota // FoldArgs; ExactArgs for ExactSum
	Scan                  // ScanArgs
	Combine               // CombineArgs
	Prefixes              // CombineArgs
	Rows                  // RowsArgs

	FoldSegments // SegmentArgs
	ScanSegments // SegmentArgs
	SegmentRows  // SegmentRowsArgs
	ShapeCount
)

var shapeNames = [ShapeCount]string{"fold", "scan", "combine", "prefixes", "rows", "fold_segments", "scan_segments", "segment_rows"}

var formatNames = [op.TypeCount]string{
	op.Int8: "u8", op.Int16: "u16", op.Int32: "u32", op.Int64: "u64",
	op.Uint8: "u8", op.Uint16: "u16", op.Uint32: "u32", op.Uint64: "u64",
	op.Float16: "f16", op.BFloat16: "bf16", op.Float32: "f32", op.Float64: "f64",
	op.Complex64: "c64", op.Complex128: "c128",
}

// For returns the kernel that runs an operator in a shape, and the constants that make
// it that operator. There is none for a user's function, or where the operator does not
// have that shape.
func For(shape Shape, kind op.Kind, t op.Type, form op.Form) (Kernel, Mode, bool) {
	if !kind.Accepts(t) || (shape == Scan || shape == Prefixes || shape == ScanSegments) && !kind.HasPrefix() {
		return Kernel{}, Mode{}, false
	}
	algebra, mode := algebraOf(shape, kind, t)
	format := formatNames[t]
	if algebra == "extremum" && t.Size() >= 4 {
		format = formatNames[bitsOf(t)]
	}
	switch form {
	case op.Located:
		algebra = "located"
	case op.Dot:
		algebra = "dot"
	case op.Counted, op.Centered:
		algebra = "moments"
		format, mode = momentsOf(t, form, mode)
	}
	kernel, ok := cut(files()[fileOf(shape, algebra)], shapeNames[shape]+"_"+algebra+"_"+format)
	return kernel, mode, ok
}

func fileOf(shape Shape, algebra string) string {
	switch {
	case shape < FoldSegments:
		return algebra
	case algebra == "sum" || algebra == "mean":
		return "segments_sum"
	}
	return "segments_other"
}

// ShortRows returns where to find the kernel that takes RowsArgs for ExactSum in the order op.Short.
func ShortRows(t op.Type) (file, name string) { return "exact", "short_rows_exact_" + formatNames[t] }

func bitsOf(t op.Type) op.Type {
	if t.Size() == 8 {
		return op.Uint64
	}
	return op.Uint32
}

// What a merge does in the bitwise algebra.
const (
	stepAnd = iota
	stepXor
	stepTimes
)

func algebraOf(shape Shape, kind op.Kind, t op.Type) (string, Mode) {
	switch kind {
	case op.Sum:
		return "sum", Mode{}
	case op.SumIgnoreNaN:
		return "sum", Mode{ignoreNaN: 1}
	case op.Prod:
		if t.IsInteger() {
			return "bitwise", Mode{step: stepTimes}
		}
		return "product", Mode{}
	case op.And:
		return "bitwise", Mode{step: stepAnd}
	case op.Or:
		return "bitwise", Mode{step: stepAnd, flip: math.MaxUint64}
	case op.Xor:
		return "bitwise", Mode{step: stepXor}
	case op.Mean:
		if shape != Combine && shape < FoldSegments { // nothing is finished, so nothing is counted
			return "sum", Mode{}
		}
		return "mean", Mode{}
	case op.MeanIgnoreNaN:
		return "mean", Mode{ignoreNaN: 1}
	case op.ExactSum:
		return "exact", Mode{}
	default:
		return "extremum", keyMode(kind, t.Accumulator())
	}
}

// keyMode returns the constants of the key whose unsigned minimum is that operator:
//
//	key = (bits ^ (negative if the sign bit is set) ^ flip) + rotate
func keyMode(kind op.Kind, t op.Type) Mode {
	sign := uint64(1) << (8*t.Size() - 1)
	m := Mode{infinity: math.MaxUint64}
	if kind == op.Max || kind == op.MaxIgnoreNaN || kind == op.LogicalOr {
		m.flip = math.MaxUint64
	}
	infinity, one := math.Float64bits(math.Inf(1)), math.Float64bits(1)
	if t == op.Float32 {
		infinity, one = uint64(math.Float32bits(float32(math.Inf(1)))), uint64(math.Float32bits(1))
	}

	switch logical := !kind.IsExtremum(); {
	case logical && t.IsFloat():
		m.negative, m.one = sign, one
	case logical:
		m.one = 1
	case t.IsSigned():
		m.flip ^= sign
	case t.IsFloat():
		m.negative, m.flip, m.infinity = sign-1, m.flip^sign, infinity
		nans := sign - 1 - infinity // of each sign, at either end of the keys
		if kind == op.Min || kind == op.Max {
			m.rotate, m.floor = nans, 2*nans-1
		} else {
			m.rotate, m.ignoreNaN = -nans, 1
		}
	}
	return m
}
