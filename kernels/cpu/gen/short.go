package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// The routines of a short sum. Package cpu explains them beside their twins. A step takes two vectors of
// partials. Those that must take single cache lines therefore use 32-byte vectors in either instruction set.

// A doubled is the two parts of some partials. Unpacking them interleaves the first half with the second.
type doubled struct{ high, low vector }

// swapMiddle takes four lanes to that order, or back.
const swapMiddle = operand.U8(0xd8)

const (
	greater = operand.U8(0x1e)
	differs = operand.U8(4) // or is unordered
)

// A shortEmitter works on float64s, whatever the type of the elements.
type shortEmitter struct {
	*emitter
	element elem
	order   vector // takes eight lanes to the order of a doubled
}

func (e *emitter) short(vectorBytes int) shortEmitter {
	s := shortEmitter{emitter: e, element: e.elem}
	e.bytes, e.elem = vectorBytes, f64
	e.one = e.splatFloat(1)
	if e.wide() {
		s.order, s.nan = e.indices(func(i int) int { return i/2 + i%2*4 }), e.splatNaN()
	}
	return s
}

func (s shortEmitter) columns(param string) cursor { return newCursor(param, s.lanes()*s.element.size) }

func (s shortEmitter) minus(a, b vector) vector { return s.do(build.VSUBPD, b, a) }

// loadColumns returns elements as float64s, in the order of a doubled.
func (s shortEmitter) loadColumns(m operand.Mem) vector {
	var wide operand.Op = m
	switch narrow := s.half(s.vector()); s.element {
	case f32:
		wide = s.do(build.VCVTPS2PD, m)
	case f16:
		build.VCVTPH2PS(m, narrow)
		wide = s.do(build.VCVTPS2PD, narrow)
	case bf16:
		build.VPMOVZXWD(m, narrow)
		build.VPSLLD(operand.U8(16), narrow, narrow)
		wide = s.do(build.VCVTPS2PD, narrow)
	}
	if s.wide() {
		return s.do(build.VPERMPD, wide, s.order)
	}
	return s.do(build.VPERMPD, swapMiddle, wide)
}

func (s shortEmitter) loadPartials(m operand.Mem) (d doubled) {
	d.high, d.low = s.evensAndOdds(s.load(m), s.load(m.Offset(s.bytes)))
	return d
}

func (s shortEmitter) storePartials(d doubled, m operand.Mem) {
	first, second := s.evensAndOdds(d.high, d.low)
	build.VMOVUPS(first, m)
	build.VMOVUPS(second, m.Offset(s.bytes))
}

// twoSum makes three of its additions multiply by 1 too. That changes no bit, and moves them to the
// multipliers, which on AMD's processors would be idle.
func (s shortEmitter) twoSum(a, b vector) (sum, excess vector) {
	sum = s.add(a, b)
	fromB := s.minus(sum, a)
	excess = s.minus(sum, fromB)
	build.VFNMADD231PD(a, s.one, excess)
	build.VFNMADD231PD(b, s.one, fromB)
	build.VFMADD231PD(fromB, s.one, excess)
	return sum, excess
}

// plus adds two values in turn.
func (s shortEmitter) plus(d doubled, first, second vector) doubled {
	var failures []operand.Op
	for _, v := range []vector{first, second} {
		high, excess := s.twoSum(d.high, v)
		low := s.minus(d.low, excess)
		failures = append(failures, s.compare(differs, s.minus(d.low, low), excess), s.compare(differs, s.add(low, excess), d.low))
		d = doubled{high, low}
	}
	for _, failed := range failures[1:] {
		if s.wide() {
			build.KORB(failed, failures[0], failures[0])
		} else {
			build.VORPS(failed, failures[0], failures[0])
		}
	}
	if s.wide() {
		return doubled{d.high, s.choose(failures[0], s.nan, d.low)}
	}
	return doubled{d.high, s.do(build.VORPS, failures[0], d.low)} // all ones are a NaN
}

func (e *emitter) liftDoubled() {
	s := e.short(32)
	x, dst, minusZero, ahead := s.columns("x"), newCursor("dst", lineBytes), s.splatSign(), nearAhead()
	s.walk(x, dst).each(1, func() {
		x.prefetch(0, ahead)
		s.storePartials(doubled{s.loadColumns(x.at(0)), minusZero}, dst.at(0))
	})
}

func (e *emitter) addDoubled() {
	s := e.short(e.bytes)
	x, y, dst, ahead := s.columns("x"), s.columns("y"), newCursor("dst", 2*s.bytes), nearAhead()
	s.walk(x, y, dst).each(1, func() {
		x.prefetch(0, ahead)
		y.prefetch(0, ahead)
		s.storePartials(s.plus(s.loadPartials(dst.at(0)), s.loadColumns(x.at(0)), s.loadColumns(y.at(0))), dst.at(0))
	})
}

func (e *emitter) mergeDoubled() {
	s := e.short(32)
	x, y, dst := newCursor("x", lineBytes), newCursor("y", lineBytes), newCursor("dst", lineBytes)
	s.walk(x, y, dst).each(1, func() {
		right := s.loadPartials(y.at(0))
		s.storePartials(s.plus(s.loadPartials(x.at(0)), right.high, right.low), dst.at(0))
	})
}

// finishWide does whole pairs of lines of a walk to float32. AVX-512 can round an addition in any
// direction, so it needs no twoSum to round to odd.
func (e emitter) finishWide(w walk) {
	s := e.short(e.bytes)
	back, lastBit := s.indices(func(i int) int { return i%4*2 + i/4 }), s.splat(1)
	w.each(2, func() {
		d, down, up, cut := s.loadPartials(w.cursors[0].at(0)), s.vector(), s.vector(), s.vector()
		build.VADDPD_RD_SAE(d.high, d.low, down)
		build.VADDPD_RU_SAE(d.high, d.low, up)
		build.VADDPD_RZ_SAE(d.high, d.low, cut)
		build.VPORQ(lastBit, cut, s.compare(differs, down, up), cut)
		narrow := build.YMM()
		build.VCVTPD2PS(s.do(build.VPERMPD, s.canonical(cut), back), narrow)
		build.VMOVUPS(narrow, w.cursors[1].at(0))
	})
}

func (e *emitter) finishDoubled() {
	x, dst := newCursor("x", lineBytes), newCursor("dst", 4*e.size)
	w := e.walk(x, dst)
	if e.wide() && e.elem == f32 {
		e.finishWide(w)
	}
	s := e.short(32)
	zero, magnitude := s.splat(0), s.splat(math.MaxInt64)
	s.nan = s.splatNaN()
	w.each(1, func() {
		d := s.loadPartials(x.at(0))
		if s.element == f64 {
			build.VMOVUPS(s.do(build.VPERMPD, swapMiddle, s.canonical(s.add(d.high, d.low))), dst.at(0))
			return
		}
		sum, excess := s.twoSum(d.high, d.low)
		cut := s.do(build.VPADDQ, s.compare(greater, s.multiply(excess, sum), zero), sum)
		inexact := s.compare(greater, s.do(build.VANDPS, magnitude, excess), zero)
		odd, narrow := s.do(build.VORPS, s.do(build.VPSRLQ, operand.U8(63), inexact), cut), build.XMM()
		build.VCVTPD2PSY(s.choose(s.compare(unordered, sum, sum), s.nan, odd), narrow)
		build.VPERMILPS(swapMiddle, narrow, narrow)
		build.VMOVUPS(narrow, dst.at(0))
	})
}
