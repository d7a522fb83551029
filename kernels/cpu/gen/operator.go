package main

import (
	"strings"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// loadElements returns a vector of elements as accumulators.
func (e *emitter) loadElements(m operand.Mem) vector {
	switch e.elem {
	case f16:
		return e.do(build.VCVTPH2PS, m)
	case bf16:
		return e.do(build.VPSLLD, operand.U8(16), e.do(build.VPMOVZXWD, m))
	default:
		return e.load(m)
	}
}

// A source is where a routine gets its partials: x, and for a dot product y.
type source struct {
	*emitter
	cursors []cursor
	ahead   reg.Register
}

func (e *emitter) source() source {
	s := source{e, []cursor{e.elements("x")}, nearAhead()}
	if e.kind == "Dot" {
		s.cursors = append(s.cursors, e.elements("y"))
	}
	return s
}

// lifted returns the partials of vector i.
func (s source) lifted(i int) vector {
	for _, c := range s.cursors {
		c.prefetch(i, s.ahead)
	}
	v := s.loadElements(s.cursors[0].at(i))
	switch s.kind {
	case "Dot":
		return s.multiply(v, s.loadElements(s.cursors[1].at(i)))
	case "SumIgnoreNaN":
		return s.keep(s.compare(areNumber, v, v), v)
	default:
		return v
	}
}

// combiner loads what the operator needs, and returns the function that applies it.
func (e *emitter) combiner() func(a, b vector) vector {
	switch {
	case !strings.HasPrefix(e.kind, "M"):
		return e.add
	case e.float:
		return e.floatExtremum
	case e.lane == 4 || e.wide():
		return e.integerExtremum
	case e.unsigned:
		e.signBit = e.splatSign()
	}
	return e.comparedExtremum
}

func (e *emitter) isMin() bool { return strings.HasPrefix(e.kind, "Min") }

func (e *emitter) add(a, b vector) vector {
	if e.float {
		return e.do(byLane(e, build.VADDPS, build.VADDPD), b, a)
	}
	return e.addIntegers(a, b)
}

func (e *emitter) addIntegers(a, b vector) vector {
	return e.do(byLane(e, build.VPADDD, build.VPADDQ), b, a)
}

func (e *emitter) multiply(a, b vector) vector {
	switch {
	case e.float:
		return e.do(byLane(e, build.VMULPS, build.VMULPD), b, a)
	case e.lane == 4 || e.wide():
		return e.do(byLane(e, build.VPMULLD, build.VPMULLQ), b, a)
	}
	// AVX2 multiplies only the 32-bit halves.
	high := func(v vector) vector { return e.do(build.VPSRLQ, operand.U8(32), v) }
	cross := e.add(e.do(build.VPMULUDQ, high(a), b), e.do(build.VPMULUDQ, high(b), a))
	return e.add(e.do(build.VPMULUDQ, a, b), e.do(build.VPSLLQ, operand.U8(32), cross))
}

func (e *emitter) integerExtremum(a, b vector) vector {
	least, greatest := byLane(e, build.VPMINSD, build.VPMINSQ), byLane(e, build.VPMAXSD, build.VPMAXSQ)
	if e.unsigned {
		least, greatest = byLane(e, build.VPMINUD, build.VPMINUQ), byLane(e, build.VPMAXUD, build.VPMAXUQ)
	}
	if e.isMin() {
		return e.do(least, b, a)
	}
	return e.do(greatest, b, a)
}

// comparedExtremum serves AVX2, which has only a signed comparison for 64 bits.
func (e *emitter) comparedExtremum(a, b vector) vector {
	left, right := a, b
	if e.unsigned {
		left, right = e.do(build.VXORPS, e.signBit, a), e.do(build.VXORPS, e.signBit, b)
	}
	greater := e.do(build.VPCMPGTQ, right, left)
	if e.isMin() {
		return e.choose(greater, b, a)
	}
	return e.choose(greater, a, b)
}

// floatExtremum mends the processor's minimum and maximum, which return a whenever the
// operands are equal, as the two zeros are, or either is NaN.
func (e *emitter) floatExtremum(a, b vector) vector {
	var r vector
	tied := e.compare(equal, a, b)
	if e.isMin() {
		r = e.do(byLane(e, build.VMINPS, build.VMINPD), a, b)
		r = e.do(build.VORPS, e.keep(tied, b), r)
	} else {
		r = e.do(byLane(e, build.VMAXPS, build.VMAXPD), a, b)
		r = e.do(build.VXORPS, e.keep(tied, e.do(build.VANDNPS, a, b)), r)
	}
	if strings.HasSuffix(e.kind, "IgnoreNaN") {
		return e.choose(e.compare(unordered, a, a), b, r)
	}
	if e.wide() {
		return e.choose(e.compare(unordered, b, b), b, r)
	}
	return e.do(build.VORPS, e.compare(unordered, b, b), r) // all ones are a NaN, and cheaper than a blend
}
