package main

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These two match package cpu's.
const (
	lineBytes = 64
	laneBytes = 256
)

// An isa is an instruction set.
type isa struct {
	name  string
	bytes int // in a vector
}

func (s isa) wide() bool { return s.bytes == 64 }

// An elem is an element type. Vectors hold its accumulator.
type elem struct {
	name            string
	size, lane      int // bytes in an element and in its accumulator
	float, unsigned bool
}

var (
	i32  = elem{name: "Int32", size: 4, lane: 4}
	i64  = elem{name: "Int64", size: 8, lane: 8}
	u32  = elem{name: "Uint32", size: 4, lane: 4, unsigned: true}
	u64  = elem{name: "Uint64", size: 8, lane: 8, unsigned: true}
	f16  = elem{name: "Float16", size: 2, lane: 4, float: true}
	bf16 = elem{name: "BFloat16", size: 2, lane: 4, float: true}
	f32  = elem{name: "Float32", size: 4, lane: 4, float: true}
	f64  = elem{name: "Float64", size: 8, lane: 8, float: true}
)

type vector = reg.VecVirtual

// An emitter writes one routine.
type emitter struct {
	isa
	elem
	kind   string
	labels int
	// Constants that the templates load ahead of their loops.
	nan, one, signBit vector
}

// emit writes a routine from a template, and returns its name.
func (s isa) emit(name, signature string, template func(*emitter), kind string, t elem) string {
	name += s.name
	build.TEXT(name, build.NOSPLIT, signature)
	template(&emitter{isa: s, elem: t, kind: kind})
	build.VZEROUPPER()
	build.RET()
	return name
}

func (e *emitter) lanes() int { return e.bytes / e.lane }

// perLine returns the number of vectors in a cache line.
func (e *emitter) perLine() int { return lineBytes / e.bytes }

func (e *emitter) label(name string) operand.LabelRef {
	e.labels++
	return operand.LabelRef(fmt.Sprint(name, e.labels))
}

func place(label operand.LabelRef) { build.Label(string(label)) }

// A cursor walks through one of a routine's slices.
type cursor struct {
	base   reg.Register
	stride int // the bytes that go with one vector of the loop
}

func newCursor(param string, stride int) cursor {
	return cursor{build.Load(build.Param(param).Base(), build.GP64()), stride}
}

// elements returns a cursor over elements, which may be narrower than lanes.
func (e *emitter) elements(param string) cursor { return newCursor(param, e.lanes()*e.size) }

func (e *emitter) partials(param string) cursor { return newCursor(param, e.bytes) }

// at returns the memory of the ith vector from here.
func (c cursor) at(i int) operand.Mem { return operand.Mem{Base: c.base, Disp: i * c.stride} }

// prefetch asks for the memory ahead of vector i, once for each cache line. The
// processor's own prefetcher stops at the end of each page.
func (c cursor) prefetch(i int, ahead reg.Register) {
	if i*c.stride%lineBytes == 0 {
		build.PREFETCHT0(c.at(i).Idx(ahead, 1))
	}
}

// nearAhead loads how far ahead to prefetch, which package cpu sets for the processor.
func nearAhead() reg.Register {
	r := build.GP64()
	build.MOVQ(operand.NewDataAddr(operand.Symbol{Name: "·prefetchBytes"}, 0), r)
	return r
}

// A walk is the cursors of a loop. The first is over x, whose length ends the loop.
type walk struct {
	*emitter
	left    reg.Register
	cursors []cursor
}

func (e *emitter) walk(cursors ...cursor) walk {
	return walk{e, build.Load(build.Param("x").Len(), build.GP64()), cursors}
}

// advance moves on by count vectors, and sets the flags by the bytes that are left.
func (w walk) advance(count int) {
	for _, c := range w.cursors {
		build.ADDQ(operand.U32(count*c.stride), c.base)
	}
	build.SUBQ(operand.U32(count*w.cursors[0].stride), w.left)
}

// each repeats body for as long as there are count vectors left.
func (w walk) each(count int, body func()) {
	w.repeat(count, func() {
		body()
		w.advance(count)
	})
}

// eachByHalves is each, taking turns between the first half of the steps, which has any odd one,
// and the second. With two streams to prefetch, a fold from memory takes about a tenth less time.
func (w walk) eachByHalves(count int, body func()) {
	step, half := count*w.cursors[0].stride, build.GP64()
	build.LEAQ(operand.Mem{Base: w.left, Disp: step}, half)
	build.SHRQ(operand.U8(bits.TrailingZeros(uint(2*step))), half)
	jumps := make([]reg.Register, len(w.cursors))
	for i, c := range w.cursors {
		jumps[i] = build.GP64()
		build.IMUL3Q(operand.U32(count*c.stride), half, jumps[i])
	}
	w.repeat(count, func() {
		body()
		for i, c := range w.cursors {
			build.ADDQ(jumps[i], c.base)
			build.NEGQ(jumps[i]) // two jumps make one step
			build.ADDQ(operand.U32(count*c.stride), jumps[i])
		}
		build.SUBQ(operand.U32(step), w.left)
	})
}

func (w walk) repeat(count int, step func()) {
	loop, test := w.label("loop"), w.label("test")
	build.JMP(test)
	place(loop)
	step()
	place(test)
	build.CMPQ(w.left, operand.U32(count*w.cursors[0].stride))
	build.JAE(loop)
}

// eachLine calls body for the vectors of each cache line of partials.
func (w walk) eachLine(body func(i int)) {
	w.each(w.perLine(), func() {
		for i := range w.perLine() {
			body(i)
		}
	})
}
