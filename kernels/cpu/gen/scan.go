package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const (
	blockVectors = 8  // scanned in registers; package cpu knows this number
	blockLevels  = 8  // a tile has at most 2^blockLevels blocks
	carryVectors = 12 // enough additions in flight to keep four units busy
)

// addToAll adds the float at m to each vector. Every other one goes by v·1 + m, which
// has the bits of v + m because the product is exact; AMD's cores do that in other units
// than additions, and so get twice as many done.
func (e *emitter) addToAll(vectors []vector, m operand.Mem) {
	left := e.broadcast(m)
	for i, v := range vectors {
		if i%2 == 0 {
			byLane(e, build.VADDPS, build.VADDPD)(v, left, v)
		} else {
			byLane(e, build.VFMADD213PS, build.VFMADD213PD)(left, e.one, v)
		}
	}
}

// prefixTile scans a block of vectors in registers, then adds the totals of the blocks
// before it. Those form a binary counter: level l holds a total of 2^l blocks whenever
// bit l of the block's number is set.
func (e *emitter) prefixTile() {
	x, dst := e.partials("x"), e.partials("dst")
	e.one = e.splatFloat(1)
	scan, last := e.laneScanner()
	ahead := tileAhead()
	levels, number := build.AllocLocal((blockLevels+1)*e.bytes), build.GP64()
	build.XORQ(number, number)
	e.walk(x, dst).each(blockVectors, func() {
		block := make([]vector, blockVectors)
		for i := range block {
			x.prefetch(i, ahead)
			block[i] = scan(e.load(x.at(i)))
		}
		for half := 1; half < blockVectors; half *= 2 {
			for mid := half; mid < blockVectors; mid += 2 * half {
				left := last(block[mid-1])
				for i := mid; i < mid+half; i++ {
					block[i] = e.add(left, block[i])
				}
			}
		}

		// The trailing ones complete a larger block, whose total is then the last lane.
		rest, level := build.GP64(), operand.Mem{Base: build.GP64()}
		join, joined, more, done := e.label("join"), e.label("joined"), e.label("more"), e.label("done")
		build.MOVQ(number, rest)
		build.LEAQ(levels, level.Base)
		place(join)
		build.SHRQ(operand.U8(1), rest)
		build.JCC(joined)
		e.addToAll(block, level.Offset(e.bytes-e.lane))
		build.ADDQ(operand.U8(e.bytes), level.Base)
		build.JMP(join)
		place(joined)
		build.VMOVUPS(block[blockVectors-1], level)

		higher := build.GP64()
		build.TESTQ(rest, rest)
		build.JZ(done)
		place(more)
		build.TZCNTQ(rest, higher)
		build.SHLQ(operand.U8(bits.TrailingZeros(uint(e.bytes))), higher)
		e.addToAll(block, level.Offset(2*e.bytes-e.lane).Idx(higher, 1))
		build.BLSRQ(rest, rest)
		build.JNZ(more)
		place(done)
		for i, v := range block {
			build.VMOVUPS(v, dst.at(i))
		}
		build.INCQ(number)
	})
}

// laneScanner returns functions for the prefixes within a vector, and for its last lane
// in every lane.
func (e *emitter) laneScanner() (scan, last func(vector) vector) {
	if e.wide() {
		return e.maskedScanner()
	}
	// Lanes with nothing to add get -0, which changes no value.
	minusZero := e.splatSign()
	lastOfHalves := func(v vector) vector {
		return e.do(build.VPERMILPS, byLane[operand.U8](e, 0xff, 0xee), v)
	}
	scan = func(v vector) vector {
		if e.lane == 4 {
			v = e.add(e.do(fixed(build.VBLENDPS), operand.U8(0x55), minusZero, e.do(build.VMOVSLDUP, v)), v)
		}
		v = e.add(e.do(build.VSHUFPS, byLane[operand.U8](e, 0x54, 0x44), v, minusZero), v)
		return e.add(e.do(fixed(build.VINSERTF128), operand.U8(1), lastOfHalves(v).AsX(), minusZero), v)
	}
	return scan, func(v vector) vector {
		v = lastOfHalves(v)
		return e.do(fixed(build.VPERM2F128), operand.U8(0x11), v, v)
	}
}

func (e *emitter) maskedScanner() (scan, last func(vector) vector) {
	permute := byLane(e, build.VPERMPS, build.VPERMPD)
	var lefts []vector
	var rightHalves []operand.Op
	for half := 1; half < e.lanes(); half *= 2 {
		lefts = append(lefts, e.indices(func(i int) int { return i&^(2*half-1) + half - 1 }))
		var set uint32
		for i := range e.lanes() {
			set |= uint32(i/half%2) << i
		}
		r, mask := build.GP32(), build.K()
		build.MOVL(operand.U32(set), r)
		build.KMOVW(r, mask)
		rightHalves = append(rightHalves, mask)
	}
	lastLane := e.splat(uint64(e.lanes() - 1))
	scan = func(v vector) vector {
		for level, mask := range rightHalves {
			byLane(e, build.VADDPS, build.VADDPD)(v, e.do(permute, v, lefts[level]), mask, v)
		}
		return v
	}
	return scan, func(v vector) vector { return e.do(permute, v, lastLane) }
}

func (e *emitter) addCarry() { e.carry(func(v, m operand.Op) { build.VMOVUPS(v, m) }) }

func (e *emitter) streamCarry() { e.carry(build.VMOVNTPS) }

// carry adds the totals in y to x, last first, and stores canonical results.
func (e *emitter) carry(store func(v, m operand.Op)) {
	x, dst, totals := e.partials("x"), e.partials("dst"), e.partials("y")
	size := build.Load(build.Param("y").Len(), build.GP64())
	e.one, e.nan = e.splatFloat(1), e.splatNaN()
	w := e.walk(x, dst)
	for _, count := range []int{carryVectors, e.perLine()} {
		w.each(count, func() {
			vectors := make([]vector, count)
			for i := range vectors {
				vectors[i] = e.load(x.at(i))
			}
			offset, more, next := build.GP64(), e.label("more"), e.label("next")
			build.MOVQ(size, offset)
			build.JMP(next)
			place(more)
			e.addToAll(vectors, totals.at(0).Idx(offset, 1))
			place(next)
			build.SUBQ(operand.U8(e.lane), offset)
			build.JCC(more)
			clean := e.label("clean")
			e.jumpUnlessNaN(vectors, clean)
			for _, v := range vectors {
				e.update(v, e.canonical(v))
			}
			place(clean)
			for i, v := range vectors {
				store(v, dst.at(i))
			}
		})
	}
}

// jumpUnlessNaN looks at two vectors with each comparison.
func (e *emitter) jumpUnlessNaN(vectors []vector, target operand.LabelRef) {
	compare, set := byLane(e, build.VCMPPS, build.VCMPPD), build.GP32()
	numbers := e.compare(areNumber, vectors[0], vectors[len(vectors)-1])
	for i := 1; i < len(vectors)/2; i++ {
		a, b := vectors[i], vectors[len(vectors)-1-i]
		if e.wide() {
			compare(areNumber, a, b, numbers, numbers)
		} else {
			build.VANDPS(e.compare(areNumber, a, b), numbers, numbers)
		}
	}
	if e.wide() {
		build.KMOVW(numbers, set)
	} else {
		byLane(e, build.VMOVMSKPS, build.VMOVMSKPD)(numbers, set)
	}
	build.CMPL(set, operand.U32(1<<e.lanes()-1))
	build.JEQ(target)
}
