package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines that tally floats in limbs, a batch at a time. Package cpu explains them.

// These match package cpu's floatBatch.
const (
	batchLen = 512

	batchLows    = 0
	batchHighs   = batchLows + 8*batchLen
	batchOffsets = batchHighs + 8*batchLen

	batchBias         = batchOffsets + 8*batchLen
	batchCellBytes    = batchBias + 8
	batchFirstOffsets = batchBias + 16
	batchLastPosition = batchBias + 24
	batchLastCell     = batchBias + 32

	sawOtherThanMinusZero = operand.U8(8)
)

// splitBatch works in lanes of 64 bits, for either type of float.
func (e *emitter) splitBatch() {
	size, fractionBits := e.size, byLane[operand.U8](e, 23, 52)
	loadRaw := byLane[instruction](e, build.VPMOVZXDQ, build.VMOVUPS)
	e.elem = f64
	x, cells, batch := newCursor("x", e.lanes()*size), newCursor("y", e.lanes()*4), e.partials("dst")
	fields, ahead := newCursor("dst", 0).at(0), nearAhead()
	bias, cellBytes := e.broadcast(fields.Offset(batchBias)), e.broadcast(fields.Offset(batchCellBytes))
	firstOffsets := e.broadcast(fields.Offset(batchFirstOffsets))
	zero, one, thirtyOne, lastPosition, lastCell := e.splat(0), e.splat(1), e.splat(31), e.splat(0), e.splat(0)
	left := func(v vector, bits int) vector { return e.do(build.VPSLLQ, operand.U8(bits), v) }
	right := func(v vector, bits int) vector { return e.do(build.VPSRLQ, operand.U8(bits), v) }
	minus := func(a, b vector) vector { return e.do(build.VPSUBQ, b, a) }

	e.walk(x, cells, batch).each(1, func() {
		x.prefetch(0, ahead)
		cells.prefetch(0, ahead)
		raw := e.do(loadRaw, x.at(0))
		negative, magnitude := right(raw, 8*size-1), right(left(raw, 65-8*size), 65-8*size)
		position := e.do(build.VPSUBUSW, one, right(magnitude, int(fractionBits)))
		significand := minus(magnitude, left(position, int(fractionBits)))
		position = e.keep(e.compare(differs, magnitude, zero), e.addIntegers(position, bias))
		build.VPMAXUD(position, lastPosition, lastPosition)

		cell := e.do(build.VPMOVZXDQ, cells.at(0))
		build.VPMAXUD(cell, lastCell, lastCell)
		cell = e.do(build.VPMULUDQ, cellBytes, cell)
		flags := e.addIntegers(cell, e.keep(e.compare(equal, magnitude, zero), negative))
		offsets := e.addIntegers(e.addIntegers(cell, left(right(position, 5), 3)), left(flags, 32))
		build.VMOVUPS(e.addIntegers(offsets, firstOffsets), batch.at(0).Offset(batchOffsets))

		sign, shift := minus(zero, negative), e.do(build.VANDPS, thirtyOne, position)
		store := func(v vector, at int) {
			build.VMOVUPS(minus(e.do(build.VXORPS, sign, v), sign), batch.at(0).Offset(at))
		}
		shifted := e.do(build.VPSLLVQ, shift, significand)
		if size == 4 {
			store(shifted, batchLows)
			return
		}
		store(right(left(shifted, 32), 32), batchLows)
		store(e.do(build.VPSRLVQ, e.do(build.VXORPS, thirtyOne, shift), right(significand, 1)), batchHighs)
	})

	for i, last := range []vector{lastPosition, lastCell} {
		for bytes := e.bytes / 2; bytes >= e.lane; bytes /= 2 {
			last = e.do(build.VPMAXUD, last, e.swap(last, bytes))
		}
		build.VMOVSD(last.AsX(), fields.Offset([]int{batchLastPosition, batchLastCell}[i]))
	}
}

// addBatch does not prefetch the cells, which gained nothing even in a table of 100 MB.
func (e *emitter) addBatch() {
	const unrolled = 4
	table, batch, end := newCursor("dst", 0).at(0), newCursor("x", 8), build.GP64()
	limb, flags, n := build.GP64(), build.GP64(), build.GP64()
	loop, done := e.label("loop"), e.label("done")
	var carries []func()
	build.LEAQ(batch.at(batchLen), end)
	place(loop)
	for i := range unrolled {
		build.MOVL(batch.at(i).Offset(batchOffsets), limb.As32())
		build.MOVL(batch.at(i).Offset(batchOffsets+4), flags.As32())
		build.ORB(sawOtherThanMinusZero, table.Idx(flags, 1))
		for part, parts := range []int{batchLows, batchHighs}[:e.size/4] {
			target, wrapped, added := table.Idx(limb, 1).Offset(8*part), e.label("wrapped"), e.label("added")
			build.MOVQ(batch.at(i).Offset(parts), n)
			build.ADDQ(n, target)
			build.JO(wrapped)
			place(added)
			carries = append(carries, func() {
				place(wrapped)
				e.carry(target, n)
				build.JMP(added)
			})
		}
	}
	build.ADDQ(operand.U8(8*unrolled), batch.base)
	build.CMPQ(batch.base, end)
	build.JB(loop)
	build.JMP(done)
	for _, emit := range carries {
		emit()
	}
	place(done)
}

// carry goes on from a limb that adding n has made wrap.
func (e *emitter) carry(limb operand.Mem, n reg.Register) {
	next, again := operand.Mem{Base: build.GP64()}, e.label("carry")
	build.LEAQ(limb, next.Base)
	build.SARQ(operand.U8(63), n)
	build.ORQ(operand.U8(1), n)
	build.SHLQ(operand.U8(32), n)
	place(again)
	build.ADDQ(operand.U8(8), next.Base)
	build.ADDQ(n, next)
	build.JO(again)
}
