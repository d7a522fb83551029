package main

import "github.com/mmcloughlin/avo/build"

// The routines of an exact sum. Package cpu explains them beside their twins.

func (e *emitter) liftToFloat64() {
	src, dst := e.source(), newCursor("dst", 2*e.bytes)
	e.walk(src.cursors[0], dst).eachLine(func(i int) {
		low, high := e.toFloat64(src.lifted(i))
		build.VMOVUPS(low, dst.at(i))
		build.VMOVUPS(high, dst.at(i).Offset(e.bytes))
	})
}

func (e *emitter) largestMagnitude() {
	x, highWord := e.partials("x"), e.splat(0x7fffffff<<32)
	e.foldRows([]cursor{x},
		func(i int) vector { return e.do(build.VANDPS, x.at(i), highWord) },
		func(a, b vector) vector { return e.do(build.VPMAXUD, a, b) })
}

func (e *emitter) sliceTwice() {
	x, dst, words := e.partials("x"), e.partials("dst"), newCursor("y", 8)
	magic := []vector{e.broadcast(words.at(0)), e.broadcast(words.at(1))}
	ahead := build.Load(build.Param("x").Len(), build.GP64()) // x is in the cache, so fetch the next piece
	sums, left := []vector{e.splat(0), e.splat(0)}, e.splat(0)
	e.walk(x, dst).eachLine(func(i int) {
		x.prefetch(i, ahead)
		v := e.load(x.at(i))
		for s := range magic {
			rounded := e.add(v, magic[s])
			build.VPADDQ(rounded, sums[s], sums[s])
			v = e.do(build.VSUBPD, e.do(build.VSUBPD, magic[s], rounded), v)
		}
		build.VORPS(v, left, left)
		build.VMOVUPS(v, dst.at(i))
	})
	for i, v := range append(sums, left) {
		join := build.VPADDQ
		if i == len(sums) {
			join = build.VORPS
		}
		for bytes := e.bytes / 2; bytes >= e.lane; bytes /= 2 {
			v = e.do(join, v, e.swap(v, bytes))
		}
		build.VMOVSD(v.AsX(), words.at(len(magic)+i))
	}
}
