package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// The routines of a short sum. Package cpu explains them beside their twins. Each step takes one cache
// line of partials, which is four columns, and so they use 32-byte vectors in either instruction set.

// A doubled is the two parts of four partials. Unpacking a line leaves them in the order 0, 2, 1, 3.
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
}

func (e *emitter) short() shortEmitter {
	s := shortEmitter{e, e.elem}
	e.bytes, e.elem = 32, f64
	return s
}

func (s shortEmitter) columns(param string) cursor { return newCursor(param, 4*s.element.size) }

func (s shortEmitter) minus(a, b vector) vector { return s.do(build.VSUBPD, b, a) }

// loadColumns returns four elements as float64s, in the order of a doubled.
func (s shortEmitter) loadColumns(m operand.Mem) vector {
	narrow := build.XMM()
	switch s.element {
	case f64:
		return s.do(build.VPERMPD, swapMiddle, m)
	case f32:
		build.VPERMILPS(swapMiddle, m, narrow)
		return s.do(build.VCVTPS2PD, narrow)
	case f16:
		build.VCVTPH2PS(m, narrow)
	default:
		build.VPMOVZXWD(m, narrow)
		build.VPSLLD(operand.U8(16), narrow, narrow)
	}
	build.VPERMILPS(swapMiddle, narrow, narrow)
	return s.do(build.VCVTPS2PD, narrow)
}

func (s shortEmitter) loadLine(m operand.Mem) (d doubled) {
	d.high, d.low = s.evensAndOdds(s.load(m), s.load(m.Offset(s.bytes)))
	return d
}

func (s shortEmitter) storeLine(d doubled, m operand.Mem) {
	first, second := s.evensAndOdds(d.high, d.low)
	build.VMOVUPS(first, m)
	build.VMOVUPS(second, m.Offset(s.bytes))
}

func (s shortEmitter) twoSum(a, b vector) (sum, excess vector) {
	sum = s.add(a, b)
	fromB := s.minus(sum, a)
	return sum, s.add(s.minus(s.minus(sum, fromB), a), s.minus(fromB, b))
}

// plus adds two values in turn. A comparison's mask is all ones, which is a NaN.
func (s shortEmitter) plus(d doubled, first, second vector) doubled {
	var failures []operand.Op
	for _, v := range []vector{first, second} {
		high, excess := s.twoSum(d.high, v)
		low := s.minus(d.low, excess)
		failures = append(failures, s.compare(differs, s.minus(d.low, low), excess), s.compare(differs, s.add(low, excess), d.low))
		d = doubled{high, low}
	}
	for _, failed := range failures {
		d.low = s.do(build.VORPS, failed, d.low)
	}
	return d
}

func (e *emitter) liftDoubled() {
	s := e.short()
	x, dst, minusZero, ahead := s.columns("x"), newCursor("dst", lineBytes), s.splatSign(), nearAhead()
	s.walk(x, dst).each(1, func() {
		x.prefetch(0, ahead)
		s.storeLine(doubled{s.loadColumns(x.at(0)), minusZero}, dst.at(0))
	})
}

func (e *emitter) addDoubled() {
	s := e.short()
	x, y, dst, ahead := s.columns("x"), s.columns("y"), newCursor("dst", lineBytes), nearAhead()
	s.walk(x, y, dst).each(1, func() {
		x.prefetch(0, ahead)
		y.prefetch(0, ahead)
		s.storeLine(s.plus(s.loadLine(dst.at(0)), s.loadColumns(x.at(0)), s.loadColumns(y.at(0))), dst.at(0))
	})
}

func (e *emitter) mergeDoubled() {
	s := e.short()
	x, y, dst := newCursor("x", lineBytes), newCursor("y", lineBytes), newCursor("dst", lineBytes)
	s.walk(x, y, dst).each(1, func() {
		right := s.loadLine(y.at(0))
		s.storeLine(s.plus(s.loadLine(x.at(0)), right.high, right.low), dst.at(0))
	})
}

func (e *emitter) finishDoubled() {
	s := e.short()
	x, dst, zero, magnitude := newCursor("x", lineBytes), s.columns("dst"), s.splat(0), s.splat(math.MaxInt64)
	s.nan = s.splatNaN()
	s.walk(x, dst).each(1, func() {
		d := s.loadLine(x.at(0))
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
