package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const blockVectors = 8 // scanned in registers; package cpu knows this number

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

func (e *emitter) scanTile() { e.scan(func(v, m operand.Op) { build.VMOVUPS(v, m) }) }

func (e *emitter) streamTile() { e.scan(build.VMOVNTPS) }

// scan takes a block of vectors at a time, and keeps it in registers from load to store, so that
// the additions hide behind the traffic with memory. y is a stack of the totals before the block.
// Those that the tile adds to it follow the bits of the block's number, as in a binary counter.
func (e *emitter) scan(store func(v, m operand.Op)) {
	x, dst, stack := e.partials("x"), e.partials("dst"), e.partials("y").at(0)
	height, number := build.Load(build.Param("y").Len(), build.GP64()), build.GP64()
	build.XORQ(number, number)
	e.one = e.splatFloat(1)
	scanLanes, last := e.laneScanner()
	ahead := nearAhead()
	e.walk(x, dst).each(blockVectors, func() {
		block := make([]vector, blockVectors)
		for i := range block {
			x.prefetch(i, ahead)
			block[i] = scanLanes(e.load(x.at(i)))
		}
		for half := 1; half < blockVectors; half *= 2 {
			for mid := half; mid < blockVectors; mid += 2 * half {
				left := last(block[mid-1])
				for i := mid; i < mid+half; i++ {
					block[i] = e.add(left, block[i])
				}
			}
		}
		e.push(block, stack, height, number)
		e.addBelowTop(block, stack, height)
		e.makeCanonical(block)
		for i, v := range block {
			store(v, dst.at(i))
		}
	})
}

// push pops a total for each trailing one of number and adds it to the block, which thereby ends
// a larger one. It pushes the total of that, and counts number on.
func (e *emitter) push(block []vector, stack operand.Mem, height, number reg.Register) {
	rest, join, test := build.GP64(), e.label("join"), e.label("test")
	build.MOVQ(number, rest)
	build.JMP(test)
	place(join)
	build.SUBQ(operand.U8(e.lane), height)
	e.addToAll(block, stack.Idx(height, 1))
	place(test)
	build.SHRQ(operand.U8(1), rest)
	build.JCS(join)
	e.storeLastLane(block[blockVectors-1], stack.Idx(height, 1))
	build.ADDQ(operand.U8(e.lane), height)
	build.INCQ(number)
}

// addBelowTop adds the other totals of the stack to the block, from the top down.
func (e *emitter) addBelowTop(block []vector, stack operand.Mem, height reg.Register) {
	offset, more, test := build.GP64(), e.label("more"), e.label("test")
	build.LEAQ(operand.Mem{Base: height, Disp: -e.lane}, offset)
	build.JMP(test)
	place(more)
	e.addToAll(block, stack.Idx(offset, 1))
	place(test)
	build.SUBQ(operand.U8(e.lane), offset)
	build.JCC(more)
}

func (e *emitter) storeLastLane(v vector, m operand.Mem) {
	quarter := build.XMM()
	if e.wide() {
		build.VEXTRACTF32X4(operand.U8(3), v, quarter)
	} else {
		build.VEXTRACTF128(operand.U8(1), v, quarter)
	}
	if e.lane == 4 {
		build.VEXTRACTPS(operand.U8(3), quarter, m)
	} else {
		build.VMOVHPD(quarter, m)
	}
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

// makeCanonical has nothing to do if the block's last prefix is finite. For then so is every total
// in it, and a sum of finite totals may overflow, but is never NaN.
func (e *emitter) makeCanonical(block []vector) {
	clean, set, last := e.label("clean"), build.GP32(), block[len(block)-1]
	zeros := e.do(byLane(e, build.VSUBPS, build.VSUBPD), last, last)
	if odd := e.compare(unordered, zeros, zeros); e.wide() {
		build.KMOVW(odd, set)
	} else {
		build.VMOVMSKPS(odd, set)
	}
	build.TESTL(set, set)
	build.JZ(clean)
	e.nan = e.splatNaN()
	for _, v := range block {
		e.update(v, e.canonical(v))
	}
	place(clean)
}
