package main

import (
	"strings"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines of moments and of selection. Package cpu explains them beside their twins.

// momentRound is foldRound for two trees of float64, whose totals go to the two halves of dst. It leaves
// out the second where that would only count every element.
func (e *emitter) momentRound() {
	e.lane = 8
	levels, counts, ignores := e.roundLevels(), strings.HasPrefix(e.kind, "Counted"), strings.HasSuffix(e.kind, "IgnoreNaN")
	x, ahead := e.elements("x"), nearAhead()
	rows := []cursor{newCursor("dst", e.bytes>>levels)}
	var constant vector // the center, or the 1 of a count
	switch {
	case !counts:
		constant = e.broadcast(newCursor("y", 8).at(0))
	case ignores:
		constant = e.splatFloat(1)
	}
	if constant != nil {
		half := build.Load(build.Param("dst").Len(), build.GP64())
		build.SHRQ(operand.U8(1), half)
		build.ADDQ(rows[0].base, half)
		rows = append(rows, cursor{half, rows[0].stride})
	}
	leaves := func(v vector) []vector {
		switch {
		case counts && ignores:
			isNumber := e.compare(areNumber, v, v)
			return []vector{e.keep(isNumber, v), e.keep(isNumber, constant)}
		case counts:
			return []vector{v}
		}
		d := e.do(build.VSUBPD, constant, v)
		if ignores {
			d = e.keep(e.compare(areNumber, v, v), d)
		}
		return []vector{d, e.multiply(d, d)}
	}
	load := func(i int) vector {
		x.prefetch(i, ahead)
		if e.size == 4 {
			return e.do(build.VCVTPS2PD, x.at(i))
		}
		return e.load(x.at(i))
	}
	e.walk(append([]cursor{x}, rows...)...).eachByHalves(1<<levels, func() {
		for i, total := range e.climbTrees(levels, 0, load, leaves) {
			build.VMOVUPS(total, rows[i].at(0))
		}
	})
}

// climbTrees is climb for several trees, whose leaves come from the same elements. They share the shuffles
// of the first level.
func (e *emitter) climbTrees(levels, first int, load func(i int) vector, leaves func(vector) []vector) []vector {
	if levels == 1 {
		evens, odds := e.evensAndOdds(load(first), load(first+1))
		totals := leaves(evens)
		for i, odd := range leaves(odds) {
			totals[i] = e.add(totals[i], odd)
		}
		return totals
	}
	totals := e.climbTrees(levels-1, first, load, leaves)
	for i, right := range e.climbTrees(levels-1, first+1<<(levels-1), load, leaves) {
		totals[i] = e.addLevel(levels, totals[i], right)
	}
	return totals
}

// classifyKeys flips the sign of every code and bound, since AVX2 compares only signed numbers.
func (e *emitter) classifyKeys() {
	const groupKeys, classes = 64, 3
	vectors := groupKeys / e.lanes()
	x, dst, words, ahead := e.elements("x"), newCursor("dst", 8*classes), newCursor("y", 8), nearAhead()
	sign, zero, magnitude := e.splatSign(), e.splat(0), e.broadcast(words.at(0))
	flipped := func(i int) vector { return e.do(build.VXORPS, sign, e.broadcast(words.at(i))) }
	least, lo, hi, last := flipped(1), flipped(3), flipped(4), flipped(5)
	e.walk(x).each(vectors, func() {
		var masks [classes]reg.GPVirtual
		for i := range vectors {
			x.prefetch(i, ahead)
			key := e.load(x.at(i))
			mirrored := e.do(build.VXORPS, e.keep(e.greater(zero, key), magnitude), key)
			code := e.do(byLane(e, build.VPSUBD, build.VPSUBQ), least, mirrored)
			for class, pair := range [classes][2]vector{{lo, code}, {code, hi}, {code, last}} {
				bits := e.maskBits(e.greater(pair[0], pair[1]))
				if i == 0 {
					masks[class] = bits
					continue
				}
				build.SHLQ(operand.U8(i*e.lanes()), bits)
				build.ORQ(bits, masks[class])
			}
		}
		for class, mask := range masks {
			build.MOVQ(mask, dst.at(0).Offset(8*class))
		}
		build.ADDQ(operand.U8(dst.stride), dst.base)
	})
}

// greater is compare for signed integers.
func (e *emitter) greater(a, b vector) operand.Op {
	var mask operand.Op = build.YMM()
	if e.wide() {
		mask = build.K()
	}
	byLane(e, build.VPCMPGTD, build.VPCMPGTQ)(b, a, mask)
	return mask
}

// maskBits returns a bit for each lane of a mask.
func (e *emitter) maskBits(mask operand.Op) reg.GPVirtual {
	bits := build.GP64()
	if e.wide() {
		build.KMOVW(mask, bits.As32())
	} else {
		byLane(e, build.VMOVMSKPS, build.VMOVMSKPD)(mask, bits.As32())
	}
	return bits
}
