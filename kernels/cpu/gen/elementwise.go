package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

func (e *emitter) lift() {
	src, dst := e.source(), e.partials("dst")
	e.walk(append(src.cursors, dst)...).eachLine(func(i int) { build.VMOVUPS(src.lifted(i), dst.at(i)) })
}

func (e *emitter) merge() {
	x, y, dst := e.partials("x"), e.partials("y"), e.partials("dst")
	combine, ahead := e.combiner(), nearAhead()
	if e.float {
		e.nan = e.splatNaN()
	}
	e.walk(x, y, dst).eachLine(func(i int) {
		x.prefetch(i, ahead)
		y.prefetch(i, ahead)
		v := combine(e.load(x.at(i)), e.load(y.at(i)))
		if e.float {
			v = e.canonical(v)
		}
		build.VMOVUPS(v, dst.at(i))
	})
}

// mergeQuads folds x and the three rows after it, which start count bytes apart.
func (e *emitter) mergeQuads() {
	dst, combine, ahead := e.partials("dst"), e.combiner(), nearAhead()
	stride, rows := build.Load(build.Param("count"), build.GP64()), []cursor{e.partials("x")}
	for r := range 3 {
		rows = append(rows, cursor{build.GP64(), e.bytes})
		build.LEAQ(rows[r].at(0).Idx(stride, 1), rows[r+1].base)
	}
	e.walk(append(rows, dst)...).eachLine(func(i int) {
		load := func(r int) vector {
			rows[r].prefetch(i, ahead)
			return e.load(rows[r].at(i))
		}
		build.VMOVUPS(combine(combine(load(0), load(1)), combine(load(2), load(3))), dst.at(i))
	})
}

// mergePairs merges rows 0 and 1 of x, rows 2 and 3, and so on. A row has count bytes,
// and its last vector runs over into what the next pair then overwrites.
func (e *emitter) mergePairs() {
	e.bytes = 32 // rows are narrow
	x, dst, combine := e.partials("x"), e.partials("dst"), e.combiner()
	row, end := build.Load(build.Param("count"), build.GP64()), build.Load(build.Param("x").Len(), build.GP64())
	right, offset := operand.Mem{Base: build.GP64()}, build.GP64()
	later, ahead := operand.Mem{Base: build.GP64()}, nearAhead()
	pair, column := e.label("pair"), e.label("column")
	build.ADDQ(x.base, end)
	place(pair)
	build.LEAQ(x.at(0).Idx(row, 1), right.Base)
	build.LEAQ(x.at(0).Idx(ahead, 1), later.Base)
	build.XORQ(offset, offset)
	place(column)
	build.PREFETCHT0(later.Idx(offset, 2))
	build.VMOVUPS(combine(e.load(x.at(0).Idx(offset, 1)), e.load(right.Idx(offset, 1))), dst.at(0).Idx(offset, 1))
	build.ADDQ(operand.U8(e.bytes), offset)
	build.CMPQ(offset, row)
	build.JB(column)
	build.ADDQ(row, dst.base)
	build.LEAQ(right.Idx(row, 1), x.base)
	build.CMPQ(x.base, end)
	build.JB(pair)
}

func (e *emitter) finish() {
	x, dst := e.partials("x"), e.elements("dst")
	e.nan = e.splatNaN()
	divide, store := func(v vector) vector { return v }, e.storer()
	if e.kind == "Mean" {
		divide = e.divider()
	}
	e.walk(x, dst).eachLine(func(i int) { store(e.canonical(divide(e.load(x.at(i)))), dst.at(i)) })
}

// divider returns the function that divides by the routine's count, in float64.
func (e *emitter) divider() func(vector) vector {
	scalar := build.XMM()
	build.VCVTSI2SDQ(build.Load(build.Param("count"), build.GP64()), e.nan.AsX(), scalar)
	count := e.do(build.VBROADCASTSD, scalar)
	return func(v vector) vector {
		if e.lane == 8 {
			return e.do(build.VDIVPD, count, v)
		}
		low, high := e.toFloat64(v)
		return e.toFloat32(e.do(build.VDIVPD, count, low), e.do(build.VDIVPD, count, high))
	}
}

// storer returns the function that stores canonical accumulators as elements.
func (e *emitter) storer() func(vector, operand.Mem) {
	const nearestEven, sixteen = operand.U8(0), operand.U8(16)
	switch e.elem {
	case f16:
		return func(v vector, m operand.Mem) { build.VCVTPS2PH(nearestEven, v, m) }
	case bf16:
		lowest, belowHalf := e.splat(1), e.splat(0x7fff)
		return func(v vector, m operand.Mem) {
			odd := e.do(build.VANDPS, lowest, e.do(build.VPSRLD, sixteen, v))
			v = e.do(build.VPSRLD, sixteen, e.addIntegers(e.addIntegers(v, belowHalf), odd))
			if e.wide() {
				build.VPMOVDW(v, m)
				return
			}
			build.VMOVUPS(e.do(build.VPACKUSDW, e.upperHalf(v), v).AsX(), m)
		}
	default:
		return func(v vector, m operand.Mem) { build.VMOVUPS(v, m) }
	}
}
