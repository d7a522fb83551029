package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (e *emitter) stream() {
	x, dst, ahead := e.partials("x"), e.partials("dst"), nearAhead()
	e.walk(x, dst).eachLine(func(i int) {
		x.prefetch(i, ahead)
		build.VMOVNTPS(e.load(x.at(i)), dst.at(i))
	})
}

func (e *emitter) prefetch() {
	x, ahead := e.partials("x"), nearAhead()
	e.walk(x).eachLine(func(i int) { x.prefetch(i, ahead) })
}

// prefetchRows asks the second cache for the start of each row that index names. It has at least one word.
func (e *emitter) prefetchRows() {
	param := func(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }
	rows, index := newCursor("rows", 0).base, newCursor("index", 0).base
	end, first, rowBytes := build.Load(build.Param("index").Len(), build.GP64()), param("first"), param("rowBytes")
	build.ADDQ(index, end)
	build.IMULQ(rowBytes, first)
	build.SUBQ(first, rows)
	next, word := e.label("next"), build.GP64()
	place(next)
	if e.size == 4 {
		build.MOVL(operand.Mem{Base: index}, word.As32())
	} else {
		build.MOVQ(operand.Mem{Base: index}, word)
	}
	build.IMULQ(rowBytes, word)
	build.PREFETCHT1(operand.Mem{Base: rows, Index: word, Scale: 1})
	build.ADDQ(operand.U8(e.size), index)
	build.CMPQ(index, end)
	build.JB(next)
}

func (e *emitter) fence() { build.SFENCE() }

// zip interleaves the lanes of x and y into dst.
func (e *emitter) zip() {
	e.bytes = 32 // the second cache, not the width, sets the pace
	x, y, dst := e.partials("x"), e.partials("y"), newCursor("dst", 2*e.bytes)
	e.walk(x, y, dst).eachLine(func(i int) {
		a, b := e.load(x.at(i)), e.load(y.at(i))
		low := e.do(byLane(e, build.VUNPCKLPS, build.VUNPCKLPD), b, a)
		high := e.do(byLane(e, build.VUNPCKHPS, build.VUNPCKHPD), b, a)
		build.VMOVUPS(e.do(fixed(build.VINSERTF128), operand.U8(1), high.AsX(), low), dst.at(i))
		build.VMOVUPS(e.do(fixed(build.VPERM2F128), operand.U8(0x31), high, low), dst.at(i).Offset(e.bytes))
	})
}

// unzip is the inverse of zip: it reads dst, and writes x and y.
func (e *emitter) unzip() {
	e.bytes = 32
	x, y, interleaved := e.partials("x"), e.partials("y"), newCursor("dst", 2*e.bytes)
	// Loading quarters 0 and 2, then 1 and 3, leaves only shuffles within 16 bytes.
	quarters := func(m operand.Mem) vector {
		v := e.vector()
		build.VMOVUPS(m, v.AsX())
		return e.do(fixed(build.VINSERTF128), operand.U8(1), m.Offset(32), v)
	}
	e.walk(x, y, interleaved).each(e.perLine(), func() {
		odds := make([]vector, e.perLine())
		for i := range odds {
			var evens vector
			evens, odds[i] = e.evensAndOdds(quarters(interleaved.at(i)), quarters(interleaved.at(i).Offset(16)))
			build.VMOVUPS(evens, x.at(i))
		}
		for i, v := range odds { // Intel's cores are slow to store to two lines by turns
			build.VMOVUPS(v, y.at(i))
		}
	})
}
