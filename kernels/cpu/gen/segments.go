package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Segments are cut into lines of 64 bytes, from their starts on. The last line of each is filled up with
// the identity, so no branch depends on its length. The lines before it make blocks, by the bits of their
// count, whose totals wait on a stack. All is read from left to right: any other order upsets the processor's
// prefetcher, and took up to three times as long from memory.

// groupLines is the largest block that is spelt out. Larger ones grow on the stack.
const groupLines = 8

// How far ahead to prefetch, in bytes.
const (
	segmentsAhead = 8 << 10 // into the second cache. On Zen 4, any distance up to 4 KiB into the first took 1.1 to 1.3 times as long
	boundsAhead   = 2 << 10 // past the end of the next batch, which is looked up first
)

// A segmentEmitter uses 32-byte vectors in either instruction set, since most of its work is across lanes.
type segmentEmitter struct {
	*emitter
	// A line of these tables, read n bytes before the middle, serves a last line of n bytes.
	masks, fillers operand.Mem
	stack          operand.Mem
	depth          reg.Register
}

func (e *emitter) segments() segmentEmitter {
	const levels = 32
	e.bytes = 32
	s := segmentEmitter{emitter: e, depth: build.GP64()}
	s.masks, s.fillers, s.stack = build.AllocLocal(2*lineBytes), build.AllocLocal(2*lineBytes), build.AllocLocal(levels*8)
	build.XORQ(s.depth, s.depth)
	ones, zero := e.splat(1<<64-1), e.splat(0)
	identity := zero
	if e.float {
		identity = e.splatSign()
	}
	for at := 0; at < lineBytes; at += e.bytes {
		build.VMOVUPS(ones, s.masks.Offset(at))
		build.VMOVUPS(zero, s.masks.Offset(lineBytes+at))
		build.VMOVUPS(zero, s.fillers.Offset(at))
		build.VMOVUPS(identity, s.fillers.Offset(lineBytes+at))
	}
	return s
}

// addSegments writes the total of each segment of x. y holds their bounds, as uint32s.
func (e *emitter) addSegments() {
	s, x, dst, bounds := e.segments(), e.partials("x").base, e.partials("dst").base, e.partials("y").base
	end := build.Load(build.Param("dst").Len(), build.GP64())
	build.ADDQ(dst, end)
	loop, store, test := e.label("loop"), e.label("store"), e.label("test")
	build.JMP(test)

	place(loop)
	size, total := build.GP64(), e.vector()
	build.PREFETCHT0(operand.Mem{Base: bounds, Disp: boundsAhead})
	build.VXORPS(total, total, total)
	build.MOVL(operand.Mem{Base: bounds, Disp: 4}, size.As32())
	build.SUBL(operand.Mem{Base: bounds}, size.As32())
	build.JZ(store)
	build.SHLQ(operand.U8(bits.TrailingZeros(uint(e.lane))), size)
	s.segment(total, x, size)

	place(store)
	s.moveLane(total.AsX(), operand.Mem{Base: dst})
	build.ADDQ(operand.U8(4), bounds)
	build.ADDQ(operand.U8(e.lane), dst)
	place(test)
	build.CMPQ(dst, end)
	build.JB(loop)
}

// segment leaves the total of size bytes at x in the first lane of total, and moves x past them.
func (s segmentEmitter) segment(total vector, x, size reg.Register) {
	twoLines, joined, pop, done := s.label("twoLines"), s.label("joined"), s.label("pop"), s.label("done")
	s.pushBlocks(x, size)
	build.CMPQ(size, operand.U32(lineBytes))
	build.JA(twoLines)
	s.update(total, s.lastBlock(x, size, 1))
	build.JMP(joined)
	place(twoLines)
	s.update(total, s.lastBlock(x, size, 2))

	place(joined)
	build.TESTQ(s.depth, s.depth)
	build.JZ(done)
	place(pop)
	s.popOnto(total)
	build.JNZ(pop)
	place(done)
}

func (s segmentEmitter) moveLane(from, to operand.Op) {
	byLane(s.emitter, build.VMOVSS, build.VMOVSD)(from, to)
}

func (s segmentEmitter) push(total vector) {
	s.moveLane(total.AsX(), s.stack.Idx(s.depth, 8))
	build.INCQ(s.depth)
}

// popOnto adds the latest block onto the left of total, and sets the flags by how many are left.
func (s segmentEmitter) popOnto(total vector) {
	build.DECQ(s.depth)
	s.update(total, s.add(s.broadcast(s.stack.Idx(s.depth, 8)), total))
}

// pushBlocks takes all but the last one or two lines of size bytes at x.
func (s segmentEmitter) pushBlocks(x, size reg.Register) {
	done := s.label("done")
	build.CMPQ(size, operand.U32(2*lineBytes))
	build.JBE(done)
	s.pushGroups(x, size)
	for lines := groupLines / 2; lines >= 2; lines /= 2 {
		next := s.label("next")
		build.CMPQ(size, operand.U32(lines*lineBytes))
		build.JBE(next)
		s.push(s.wholeBlock(x, size, lines))
		place(next)
	}
	place(done)
}

// pushGroups counts the groups that it takes. Each carry of that count merges two blocks.
func (s segmentEmitter) pushGroups(x, size reg.Register) {
	count, carries, total := build.GP64(), build.GP64(), s.vector()
	group, merge, push, test := s.label("group"), s.label("merge"), s.label("push"), s.label("test")
	build.XORQ(count, count)
	build.JMP(test)

	place(group)
	s.update(total, s.wholeBlock(x, size, groupLines))
	build.MOVQ(count, carries)
	place(merge)
	build.SHRQ(operand.U8(1), carries)
	build.JCC(push)
	s.popOnto(total)
	build.JMP(merge)
	place(push)
	s.push(total)
	build.INCQ(count)

	place(test)
	build.CMPQ(size, operand.U32(groupLines*lineBytes))
	build.JA(group)
}

func (s segmentEmitter) prefetch(c cursor, i int) {
	if i%s.perLine() == 0 {
		build.PREFETCHT1(c.at(i).Offset(segmentsAhead))
	}
}

// wholeBlock returns the total of so many lines at x, and moves x and size past them.
func (s segmentEmitter) wholeBlock(x, size reg.Register, lines int) vector {
	c := cursor{x, s.bytes}
	total := s.block(lines, func(i int) vector {
		s.prefetch(c, i)
		return s.load(c.at(i))
	})
	build.ADDQ(operand.U32(lines*lineBytes), x)
	build.SUBQ(operand.U32(lines*lineBytes), size)
	return total
}

// lastBlock is wholeBlock for the size bytes that are left, which end in the last of the lines. It reads no others.
func (s segmentEmitter) lastBlock(x, size reg.Register, lines int) vector {
	c := cursor{x, s.bytes}
	build.NEGQ(size)
	total := s.block(lines, func(i int) vector {
		s.prefetch(c, i)
		if i < (lines-1)*s.perLine() {
			return s.load(c.at(i))
		}
		v, middle := s.vector(), lineBytes+i*s.bytes
		build.VMASKMOVPS(c.at(i), s.load(s.masks.Offset(middle).Idx(size, 1)), v)
		return s.do(build.VORPS, s.fillers.Offset(middle).Idx(size, 1), v)
	})
	build.SUBQ(size, x)
	return total
}

// block returns the total of so many lines in the first lane. load returns one of their vectors.
func (s segmentEmitter) block(lines int, load func(i int) vector) vector {
	levels := bits.TrailingZeros(uint(lines * s.perLine()))
	total := s.climb(levels, 0, load)
	// Each level has moved the lanes that it joined. The next pairs lie this many bytes apart.
	apart := byLane(s.emitter, [][]int{{4, 8, 16}, {4, 16, 8}, {16, 4, 8}}, [][]int{{8, 16}, {16, 8}})
	for _, bytes := range apart[levels%len(apart)] {
		total = s.add(total, s.swap(total, bytes))
	}
	return total
}
