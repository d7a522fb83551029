package devicetest

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
)

// around returns the powers of two from lo to hi, each with its two neighbours.
func around(lo, hi int) (lengths []int) {
	for n := lo; n <= hi; n *= 2 {
		lengths = append(lengths, n-1, n, n+1)
	}
	return lengths
}

// testLengths tries both sides of every likely vector, tile and chunk size.
func testLengths(r *rig) {
	for _, o := range r.operators() {
		for _, f := range o.flavours() {
			lengths := []int{3, 70, 1100}
			if f == ordinary {
				lengths = slices.Concat([]int{0, 1, 2, 6, 23, 97, 384, 777}, around(4, pick(4096, 256)), []int{pick(7001, 4500)})
			}
			r.checkLengths(o, f, lengths)
		}
	}
}

func (r *rig) checkLengths(o operator, f flavour, lengths []int) {
	in := o.values(f, slices.Max(lengths))
	inclusive := o.allPrefixes(in)
	for _, n := range lengths {
		r.begin("%s, %d %s values", o, n, f)
		r.checkLength(o, in, inclusive, n)
	}
}

// testLong reaches the sizes at which devices use threads, many tiles and several passes.
// Operators whose order matters go furthest; the vectors take the others to a million.
func testLong(r *rig) {
	for _, o := range r.operators() {
		plainSum := o.Kind == op.Sum && o.Form == op.Plain
		if testing.Short() {
			if plainSum && o.Order == op.Tree {
				r.checkLengths(o, ordinary, []int{70_001})
			}
			continue
		}
		switch {
		case plainSum && (o.Type == op.Float32 || o.Type == op.Float64):
			const n = 1<<21 + 1<<16 + 12_345
			r.checkLengths(o, ordinary, append(around(8192, 1<<18), n))
			r.checkPieces(o, ordinary, n, []int{0, 333_333, n})
		case o.Order == op.Tree && o.scans() && (o.Kind == op.Sum || o.Type == op.Float32 || o.Kind == op.Func):
			r.checkLengths(o, ordinary, []int{8193, 1<<15 - 1, 1 << 16, 1<<17 + 1, 150_001})
			r.checkPieces(o, ordinary, 150_001, []int{0, 33_333, 150_001})
		default:
			r.checkLengths(o, ordinary, []int{1<<15 + 3})
		}
	}
}

// testNeedles hides two equal values among many of another kind: a fast path that loses
// a NaN, a zero's sign or the first of two ties does so only in some lanes.
func testNeedles(r *rig) {
	for _, o := range r.operators() {
		for _, pair := range needles(o) {
			for range pick(2, 1) {
				n := 260 + r.random.IntN(400)
				first := r.random.IntN(n)
				second := first + r.random.IntN(n-first)
				r.begin("%s, %d of %x with %x at %d and %d", o, n, pair[0], pair[1], first, second)
				in := input{x: bytes.Repeat(pair[0], n)}
				copy(in.x[first*o.ElemSize:], pair[1])
				copy(in.x[second*o.ElemSize:], pair[1])
				if o.Form == op.Dot {
					in.y = o.values(whole, 660).y[:len(in.x)]
				}
				r.checkWhole(o, in)
			}
		}
	}
}

// needles returns pairs of hay and needle.
func needles(o operator) (pairs [][2][]byte) {
	size := o.ElemSize
	if o.Type.IsInteger() {
		top := uint64(1) << (8*size - 1)
		for _, p := range [][2]uint64{{0, top}, {top, top - 1}, {top - 1, 0}, {math.MaxUint64, math.MaxUint64}} {
			pairs = append(pairs, [2][]byte{appendBits(nil, size, p[0]), appendBits(nil, size, p[1])})
		}
	}
	if part := number.Part(o.Type); part.IsFloat() {
		minusZero, nan, inf := math.Copysign(0, -1), math.NaN(), math.Inf(1)
		for _, p := range [][2]float64{
			{0, minusZero}, {minusZero, 0}, {minusZero, minusZero}, {1, nan}, {nan, -1}, {nan, nan},
			{nan, inf}, {nan, -inf}, {inf, -inf}, {-inf, -inf}, {inf, inf}, {1, minusZero},
		} {
			pairs = append(pairs, [2][]byte{pack(part, p[0], p[0])[:size], pack(part, p[1], p[1])[:size]})
		}
	}
	return pairs
}

func testPieces(r *rig) {
	n := pick(7001, 4500)
	for _, o := range r.operators() {
		for _, f := range []flavour{ordinary, ordinary, gaps} {
			if slices.Contains(o.flavours(), f) {
				cut := r.random.IntN(n - 40)
				cuts := []int{0, r.random.IntN(n), r.random.IntN(n) &^ 255, cut, cut, cut + 1, cut + r.random.IntN(40), n}
				slices.Sort(cuts)
				r.checkPieces(o, f, n, cuts)
			}
		}
	}
}

// checkPieces works as ranks do: each piece is scanned after the cover of those before
// it, and joins that cover either directly or by way of a cover of its own.
func (r *rig) checkPieces(o operator, f flavour, n int, cuts []int) {
	in := o.values(f, n)
	inclusive := o.allPrefixes(in)
	all := newCover(o, 1, 0)
	for i, hi := range cuts[1:] {
		lo := cuts[i]
		r.begin("%s, piece [%d, %d) of %d %s values", o, lo, hi, n, f)
		if o.scans() {
			r.checkScan(o, all, in.x, inclusive, hi)
		}
		if piece := in.slice(o, lo, hi); o.Order == op.Sequential || r.coin() {
			r.fold(o, all, piece)
		} else {
			all.Append(r.fold(o, newCover(o, 1, lo), piece))
		}
	}
	r.equal("the fold of the pieces", o.result(all), o.reduce(in, 0), o.ResultSize)
	if o.Type.Accumulator() != o.Type {
		r.checkCover(o, all, in)
	}
}

// testFarLeaves starts at leaves that 32 bits cannot count, and crosses 2^31 and 2^32.
func testFarLeaves(r *rig) {
	for _, o := range r.operators() {
		starts := []int{1<<32 - 1 - r.random.IntN(300), 0x5a3_0000_0000 + r.random.IntN(1<<30), 1<<31 - 77, 1 << 40}
		for i, start := range starts[:pick(4, 2)] {
			n := 600
			if i == 1 && o.Order == op.Tree {
				n = pick(9000, 1500)
			}
			r.begin("%s, %d values from leaf %#x", o, n, start)
			in := o.values(ordinary, n)
			r.checkCover(o, r.fold(o, newCover(o, 1, start), in), in)
			if o.scans() {
				before, exclusive := madeUpCover(o, start), r.coin()
				got, want := r.scan(o, before, in.x, exclusive), leafByLeaf(o, before, in.x)
				if !exclusive {
					want = want[o.ElemSize:]
				}
				r.equal(fmt.Sprint("the scan, exclusive ", exclusive), got, want[:len(got)], o.ElemSize)
			}
		}
	}
}

// madeUpCover returns a cover of [0, end) whose totals are ordinary values.
func madeUpCover(o operator, end int) *tree.Cover {
	c := newCover(o, 1, 0)
	count := c.Rule().Count(0, end)
	totals := make([]byte, count*o.PartialSize)
	o.Lift(totals, o.values(ordinary, 601).x[:count*o.ElemSize])
	c.Extend(0, end, totals)
	return c
}

// leafByLeaf returns the result of c, then its result after each element of x joins it.
// The reference cannot hold 2^32 leaves, so this leans on the host's arithmetic, which
// testArithmetic compares with it.
func leafByLeaf(o operator, c *tree.Cover, x []byte) []byte {
	return remember(o, fmt.Sprint("after ", c.End()), input{x: x}, func() []byte {
		results, partial := o.result(c), make([]byte, o.PartialSize)
		for element := range slices.Chunk(x, o.ElemSize) {
			o.Lift(partial, element)
			c.Push(1, partial)
			results = append(results, o.result(c)...)
		}
		return results
	})
}
