package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

func (e *emitter) foldLanes() {
	src := e.source()
	e.foldRows(src.cursors, src.lifted, e.combiner())
}

// countNumbers writes how many elements are not NaN, as an integer of a lane's width.
func (e *emitter) countNumbers() {
	src, one := e.source(), e.splat(1)
	e.foldRows(src.cursors, func(i int) vector {
		v := src.lifted(i)
		return e.keep(e.compare(areNumber, v, v), one)
	}, e.addIntegers)
}

// foldRows folds down the columns of one or more rows of lanes, then across by halves.
// The row has one size in every instruction set, so they all group alike.
func (e *emitter) foldRows(cursors []cursor, load func(i int) vector, combine func(a, b vector) vector) {
	row := make([]vector, laneBytes/e.bytes)
	for i := range row {
		row[i] = load(i)
	}
	w := e.walk(cursors...)
	w.advance(len(row))
	w.eachByHalves(len(row), func() {
		for i := range row {
			e.update(row[i], combine(row[i], load(i)))
		}
	})
	for len(row) > 1 {
		half := len(row) / 2
		for i := range half {
			row[i] = combine(row[i], row[half+i])
		}
		row = row[:half]
	}
	total := row[0]
	for bytes := e.bytes / 2; bytes >= e.lane; bytes /= 2 {
		total = combine(total, e.swap(total, bytes))
	}
	byLane(e, build.VMOVSS, build.VMOVSD)(total.AsX(), e.partials("dst").at(0))
}

// foldRound climbs several levels of the tree. One level takes two vectors, parts left
// operands from right ones, and adds. After log2(lanes) levels the totals are in order.
// dst must not overlap x.
func (e *emitter) foldRound() {
	levels := e.roundLevels()
	src, dst := e.source(), newCursor("dst", e.bytes>>levels)
	e.walk(append(src.cursors, dst)...).eachByHalves(1<<levels, func() { build.VMOVUPS(e.climb(levels, 0, src.lifted), dst.at(0)) })
}

func (e *emitter) roundLevels() int {
	levels := bits.TrailingZeros(uint(e.lanes()))
	if levels < 3 {
		return 2 * levels // or the later rounds would add a third to the work
	}
	return levels
}

// foldQuarters is foldRound for x that comes from memory. It reads the four quarters of x together,
// two cache lines of each in turn. A few prefetches, far ahead, open each page, and leave the rest to
// the processor. Times over a plain loop's, on Zen 4: 0.92; with a prefetch for each line, 1.11; with
// none, 1.04; as one stream, 1.16.
func (e *emitter) foldQuarters() {
	const quarters, ahead, every = 4, 8 << 10, 8 * lineBytes
	levels := e.roundLevels()
	split := func(first cursor, param string) []cursor {
		quarter, all := build.Load(build.Param(param).Len(), build.GP64()), []cursor{first}
		build.SHRQ(operand.U8(2), quarter)
		for len(all) < quarters {
			next := cursor{build.GP64(), first.stride}
			build.LEAQ(all[len(all)-1].at(0).Idx(quarter, 1), next.base)
			all = append(all, next)
		}
		return all
	}
	xs, dsts := split(e.partials("x"), "x"), split(newCursor("dst", e.bytes>>levels), "dst")

	var climbAll func(levels, first int) [quarters]vector
	climbAll = func(levels, first int) (totals [quarters]vector) {
		if e.bytes<<levels > 2*lineBytes {
			left, right := climbAll(levels-1, first), climbAll(levels-1, first+1<<(levels-1))
			for q := range totals {
				totals[q] = e.addLevel(levels, left[q], right[q])
			}
			return totals
		}
		for q, x := range xs {
			totals[q] = e.climb(levels, first, func(i int) vector {
				if i*e.bytes%every == 0 {
					build.PREFETCHT1(x.at(i).Offset(ahead))
				}
				return e.load(x.at(i))
			})
		}
		return totals
	}
	w := e.walk(append(xs, dsts...)...)
	build.SHRQ(operand.U8(2), w.left)
	w.each(1<<levels, func() {
		for q, total := range climbAll(levels, 0) {
			build.VMOVUPS(total, dsts[q].at(0))
		}
	})
}

// climb returns what is left after so many levels of the vectors from number first on.
func (e *emitter) climb(levels, first int, load func(i int) vector) vector {
	if levels == 0 {
		return load(first)
	}
	return e.addLevel(levels, e.climb(levels-1, first, load), e.climb(levels-1, first+1<<(levels-1), load))
}

// addLevel joins two vectors of the level below. That of the leaves is 0.
func (e *emitter) addLevel(level int, a, b vector) vector {
	if cycle := bits.TrailingZeros(uint(e.lanes())); e.lane<<((level-1)%cycle) < 16 {
		return e.add(e.evensAndOdds(a, b))
	}
	return e.addQuarters(a, b)
}

// addNeighbours climbs one level of the tree. dst may be x.
func (e *emitter) addNeighbours() {
	e.bytes = 32 // for which one shuffle puts the sums in order
	x, dst, ahead := e.partials("x"), newCursor("dst", e.bytes/2), nearAhead()
	e.walk(x, dst).each(2, func() {
		x.prefetch(0, ahead)
		sums := e.add(e.evensAndOdds(e.load(x.at(0)), e.load(x.at(1))))
		build.VMOVUPS(e.do(build.VPERMPD, operand.U8(0xd8), sums), dst.at(0))
	})
}

// addQuarters adds the neighbouring runs of 16 bytes in a, then those in b.
func (e *emitter) addQuarters(a, b vector) vector {
	if e.wide() {
		return e.add(e.do(build.VSHUFF32X4, operand.U8(0x88), b, a), e.do(build.VSHUFF32X4, operand.U8(0xdd), b, a))
	}
	// Addition commutes, so a blend can stand in for one of the two slow shuffles.
	return e.add(e.do(fixed(build.VBLENDPS), operand.U8(0xf0), b, a), e.do(fixed(build.VPERM2F128), operand.U8(0x21), b, a))
}
