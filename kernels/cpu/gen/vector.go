package main

import (
	"encoding/binary"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file hides the differences between lane widths and between instruction sets.
// Operands are in the Go assembler's order, which is the reverse of Intel's.

type instruction = func(...operand.Op)

// The predicates of a float comparison.
const (
	equal     = operand.U8(0)
	unordered = operand.U8(3)
	areNumber = operand.U8(7)
)

// byLane returns the choice for 4-byte or for 8-byte lanes.
func byLane[T any](e *emitter, four, eight T) T {
	if e.lane == 4 {
		return four
	}
	return eight
}

func (e *emitter) vector() vector {
	if e.wide() {
		return build.ZMM()
	}
	return build.YMM()
}

// half returns the lower half of v.
func (e *emitter) half(v vector) reg.Register {
	if e.wide() {
		return v.AsY()
	}
	return v.AsX()
}

// do emits an instruction whose last operand is a new vector, and returns that.
func (e *emitter) do(i instruction, operands ...operand.Op) vector {
	v := e.vector()
	i(append(operands, v)...)
	return v
}

// fixed adapts an instruction that has only a form with four operands.
func fixed(i func(a, b, c, d operand.Op)) instruction {
	return func(o ...operand.Op) { i(o[0], o[1], o[2], o[3]) }
}

func (e *emitter) load(m operand.Mem) vector { return e.do(build.VMOVUPS, m) }

// splat returns a vector with the given bits in each lane.
func (e *emitter) splat(bits uint64) vector {
	if e.lane == 4 {
		bits |= bits << 32
	}
	r, x := build.GP64(), build.XMM()
	build.MOVQ(operand.U64(bits), r)
	build.VMOVQ(r, x)
	return e.do(build.VPBROADCASTQ, x)
}

func (e *emitter) splatFloat(f float64) vector {
	return e.splat(byLane(e, uint64(math.Float32bits(float32(f))), math.Float64bits(f)))
}

func (e *emitter) splatNaN() vector { return e.splat(byLane[uint64](e, 0x7fc0<<16, 0x7ff8<<48)) }

func (e *emitter) splatSign() vector { return e.splat(1 << (8*e.lane - 1)) }

func (e *emitter) broadcast(m operand.Op) vector {
	return e.do(byLane(e, build.VBROADCASTSS, build.VBROADCASTSD), m)
}

// indices returns the vector whose lane i holds index(i).
func (e *emitter) indices(index func(i int) int) vector {
	var table [16]byte
	for i := range e.lanes() {
		table[i] = byte(index(i))
	}
	r, x := build.GP64(), build.XMM()
	build.MOVQ(operand.U64(binary.LittleEndian.Uint64(table[:])), r)
	build.VMOVQ(r, x)
	build.MOVQ(operand.U64(binary.LittleEndian.Uint64(table[8:])), r)
	build.VPINSRQ(operand.U8(1), r, x, x)
	return e.do(byLane(e, build.VPMOVZXBD, build.VPMOVZXBQ), x)
}

// compare returns a mask: a vector in AVX2, a mask register in AVX-512.
func (e *emitter) compare(predicate operand.U8, a, b vector) operand.Op {
	var mask operand.Op = build.YMM()
	if e.wide() {
		mask = build.K()
	}
	byLane(e, build.VCMPPS, build.VCMPPD)(predicate, b, a, mask)
	return mask
}

// choose returns yes where mask is set and no elsewhere.
func (e *emitter) choose(mask operand.Op, yes, no vector) vector {
	if e.wide() {
		return e.do(byLane(e, build.VBLENDMPS, build.VBLENDMPD), yes, no, mask)
	}
	return e.do(fixed(byLane(e, build.VBLENDVPS, build.VBLENDVPD)), mask, yes, no)
}

// keep returns v where mask is set and zero bits elsewhere.
func (e *emitter) keep(mask operand.Op, v vector) vector {
	if e.wide() {
		kept := e.vector()
		byLane(e, build.VMOVAPS_Z, build.VMOVAPD_Z)(v, mask, kept)
		return kept
	}
	return e.do(build.VANDPS, mask, v)
}

func (e *emitter) canonical(v vector) vector { return e.choose(e.compare(unordered, v, v), e.nan, v) }

// swap exchanges neighbouring runs of so many bytes.
func (e *emitter) swap(v vector, bytes int) vector {
	const neighbours, pairs = operand.U8(0xb1), operand.U8(0x4e)
	switch {
	case bytes == 4:
		return e.do(build.VPERMILPS, neighbours, v)
	case bytes == 8:
		return e.do(build.VPERMILPS, pairs, v)
	case !e.wide():
		return e.do(fixed(build.VPERM2F128), operand.U8(1), v, v)
	case bytes == 16:
		return e.do(build.VSHUFF32X4, neighbours, v, v)
	default:
		return e.do(build.VSHUFF32X4, pairs, v, v)
	}
}

// evensAndOdds splits the lanes of a and b, within each 16 bytes: a's come first.
func (e *emitter) evensAndOdds(a, b vector) (evens, odds vector) {
	if e.lane == 4 {
		return e.do(build.VSHUFPS, operand.U8(0x88), b, a), e.do(build.VSHUFPS, operand.U8(0xdd), b, a)
	}
	return e.do(build.VUNPCKLPD, b, a), e.do(build.VUNPCKHPD, b, a)
}

// upperHalf returns a vector whose lower half is the upper half of v.
func (e *emitter) upperHalf(v vector) vector { return e.swap(v, e.bytes/2) }

// toFloat64 widens the two halves of a vector of float32.
func (e *emitter) toFloat64(v vector) (low, high vector) {
	return e.do(build.VCVTPS2PD, e.half(v)), e.do(build.VCVTPS2PD, e.half(e.upperHalf(v)))
}

func (e *emitter) toFloat32(low, high vector) vector {
	a, b := e.vector(), e.vector()
	if e.wide() {
		build.VCVTPD2PS(low, a.AsY())
		build.VCVTPD2PS(high, b.AsY())
		return e.do(build.VINSERTF32X8, operand.U8(1), b.AsY(), a)
	}
	build.VCVTPD2PSY(low, a.AsX())
	build.VCVTPD2PSY(high, b.AsX())
	return e.do(fixed(build.VINSERTF128), operand.U8(1), b.AsX(), a)
}

// update assigns to v, the variable of a loop. Processors rename such moves away.
func (e *emitter) update(v, value vector) { build.VMOVAPS(value, v) }
