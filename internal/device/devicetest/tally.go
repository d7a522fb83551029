package devicetest

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/spec/reference"
)

// A tallyCase is pairs, and the table that they go to.
type tallyCase struct {
	operator
	rows, width int
	indexType   op.Type
	index       []int
	values      []byte // none in a count
}

// anyTally returns a case with those values, half of which go to one row.
func (r *rig) anyTally(o operator, rows, width int, values []byte) tallyCase {
	c := tallyCase{operator: o, rows: rows, width: width, index: make([]int, len(values)/o.ElemSize/width)}
	c.indexType = [...]op.Type{op.Int32, op.Uint32, op.Int64, op.Uint64}[r.random.IntN(4)]
	c.values = values[:len(c.index)*width*o.ElemSize]
	favourite := r.random.IntN(rows)
	for i := range c.index {
		c.index[i] = [...]int{favourite, r.random.IntN(rows)}[r.random.IntN(2)]
	}
	return c
}

// want returns the results by the reference, accumulated onto old if there is one.
func (c tallyCase) want(old []byte) (results []byte) {
	size, one := c.ElemSize, appendBits(nil, c.ElemSize, 1)
	cells := make([][]byte, c.rows*c.width)
	for i := range len(c.index) * c.width {
		cell, value := &cells[c.index[i/c.width]*c.width+i%c.width], one
		if c.values != nil {
			value = c.values[i*size:][:size]
		}
		*cell = append(*cell, value...)
	}
	empty := c.reduce(input{}, 0)
	for i, values := range cells {
		switch {
		case old == nil && values == nil:
			results = append(results, empty...)
		case old == nil:
			results = append(results, c.reduce(input{x: values}, 0)...)
		case values == nil:
			results = append(results, old[i*size:][:size]...)
		default:
			results = append(results, sure(reference.ReduceOnto(c.Kind.String(), c.Type.String(), old[i*size:][:size], values))...)
		}
	}
	return results
}

// describeTally surveys a case's values, in two calls.
func (r *rig) describeTally(c tallyCase) *device.Tally {
	t := &device.Tally{Op: c.Op, Width: c.width}
	if c.Kind != op.ExactSum {
		return t
	}
	seen, values := new(device.Exponents), r.upload(c.values, c.ElemSize)
	cut := r.random.IntN(len(c.values)/c.ElemSize+1) * c.ElemSize
	r.must(r.dev.Survey(c.Type, seen, values.Slice(0, cut)))
	r.must(r.dev.Survey(c.Type, seen, values.Slice(cut, values.Size())))
	var want device.Exponents
	for _, v := range floats(c.Type, c.values) {
		switch {
		case v != 0 && c.Type == op.Float64:
			want[math.Float64bits(v)>>52&0x7ff] = 1
		case v != 0:
			want[math.Float32bits(float32(v))>>23&0xff] = 1
		}
	}
	r.equal("the exponents", seen.Finite(c.Type), want.Finite(c.Type), 1)
	t.Scale = device.ScaleFor(c.Type, seen)
	return t
}

func (r *rig) blankTables(t *device.Tally, cells int) buffer {
	return r.upload(bytes.Repeat(t.Blank(), cells*t.CellSize()/len(t.Blank())), 8)
}

// tally adds the pairs [lo, hi) to a table.
func (r *rig) tally(t *device.Tally, table device.Span, c tallyCase, lo, hi int) (inRange bool) {
	var index, values []byte
	for _, row := range c.index[lo:hi] {
		index = appendBits(index, c.indexType.Size(), uint64(row))
	}
	if c.values != nil {
		values = c.values[lo*c.width*c.ElemSize : hi*c.width*c.ElemSize]
	}
	words := device.Words{Type: c.indexType, Span: r.upload(index, c.indexType.Size()).Span}
	inRange, err := r.dev.Tally(t, table, words, r.upload(values, c.ElemSize).Span)
	r.must(err)
	return inRange
}

// checkTally tallies the pairs in three calls, of which ExactSum's last has a table of its own.
// Those tables are rounded afresh and onto old.
func (r *rig) checkTally(c tallyCase, old []byte) {
	t, cells, count := r.describeTally(c), c.rows*c.width, 1
	if c.Kind == op.ExactSum {
		count = 2
	}
	tables, size := r.blankTables(t, count*cells), cells*t.CellSize()
	cuts := []int{0, r.random.IntN(len(c.index)/8 + 1), len(c.index) - r.random.IntN(len(c.index)/8+1), len(c.index)}
	for i, table := range []int{0, 0, count - 1} {
		if !r.tally(t, tables.Slice(table*size, (table+1)*size), c, cuts[i], cuts[i+1]) {
			r.fail("an index of %v is said to name no row", c.indexType)
		}
	}
	if c.Kind != op.ExactSum {
		r.expect("the table", tables, c.want(nil), c.ElemSize)
		return
	}
	fresh, onto := r.blank(len(old), c.ElemSize), r.upload(old, c.ElemSize)
	r.must(r.dev.Round(t, fresh.Span, tables.Span, false))
	r.must(r.dev.Round(t, onto.Span, tables.Span, true))
	r.expect("the sums", fresh, c.want(nil), c.ElemSize)
	r.expect("the accumulated sums", onto, c.want(old), c.ElemSize)

	// A table means the same on every device.
	onHost := slices.Clone(old)
	r.must(r.Host().Round(t, device.HostSpan(onHost), device.HostSpan(r.download(tables)), true))
	r.equal("the sums that the host accumulates", onHost, r.download(onto), c.ElemSize)
}

// Rules: INDEX-1, INDEX-2, INDEX-3, INDEX-4.
func testTally(r *rig) {
	r.mixing = false
	for i, o := range r.operators() {
		if o.Form != op.Plain || !device.CanTally(o.Op) {
			continue
		}
		// The last table has more words than a GPU's cache has slots.
		for j, s := range []struct{ rows, width, n int }{{1, 1, 0}, {7, 1, 200}, {40, 3, 150}, {4500, 1, 5100}} {
			flavours := o.flavours()
			if o.Kind != op.ExactSum || s.n > 1000 {
				flavours = flavours[(i+j)%len(flavours):][:1]
			}
			for _, f := range flavours {
				r.begin("%s, %d %s values in %d rows of %d", o, s.n, f, s.rows, s.width)
				c := r.anyTally(o, s.rows, s.width, o.values(f, s.n).x)
				r.checkTally(c, o.values(flavours[r.random.IntN(len(flavours))], s.rows*s.width).x)
				if o.Kind == op.Sum && s.width == 1 {
					c.values = nil
					r.checkTally(c, nil)
				}
			}
		}
	}
}

// Rules: INDEX-1, INDEX-3, EXACT-1, EXACT-2.
func testExactTally(r *rig) {
	r.mixing = false
	minusZero := math.Copysign(0, -1)
	for t := op.Float16; t <= op.Float64; t++ {
		o := r.builtin(op.ExactSum, t, op.Plain, op.Tree)
		for _, hard := range r.hardSums(t, pick(5000, 1500)) {
			r.begin("%s, %s", o, hard.name)
			r.checkTally(r.anyTally(o, 1, 1, pack(t, hard.values...)), pack(t, -hard.values[0]))
		}

		// Sums of 0 differ in nothing but their flags.
		payload := appendBits(nil, t.Size(), math.MaxUint64)
		for _, old := range [][]byte{pack(t, minusZero), pack(t, 0), payload} {
			r.begin("%s, zeros onto %x", o, old)
			c := tallyCase{operator: o, rows: 6, width: 1, indexType: op.Int32, index: []int{1, 1, 2, 3, 3, 4, 4, 5, 5, 5}}
			c.values = pack(t, minusZero, minusZero, 0, minusZero, 0, 3, -3, minusZero, 3, -3)
			r.checkTally(c, bytes.Repeat(old, c.rows))
		}
	}
}

// Long tallies have the CPU's goroutines and the GPU's blocks meet, and make limbs wrap.
func testLongTally(r *rig) {
	r.mixing = false
	const period, pairs = 1021, 900_000
	for _, o := range []operator{
		r.builtin(op.ExactSum, op.Float32, op.Plain, op.Tree), r.builtin(op.ExactSum, op.Float64, op.Plain, op.Tree),
		r.builtin(op.Sum, op.Int64, op.Plain, op.Tree), r.builtin(op.Min, op.Int16, op.Plain, op.Tree),
	} {
		r.begin("%s", o)
		cycle := o.values(ordinary, period).x
		if o.Kind == op.ExactSum { // these fill their limbs, and each row's have one sign
			cycle = pack(o.Type, slices.Repeat([]float64{1.9, -1.7, 0x1.3p-30}, period)[:period]...)
		}
		// Each row gets one value of the cycle, as often as this.
		c := tallyCase{operator: o, rows: period, width: 1, indexType: op.Int32, index: make([]int, pairs)}
		times := make([]int, period)
		for i := range c.index {
			c.index[i] = [...]int{0, 1, r.random.IntN(period)}[i%3]
			c.values = append(c.values, cycle[c.index[i]*o.ElemSize:][:o.ElemSize]...)
			times[c.index[i]]++
		}
		t := r.describeTally(c)
		got := r.blankTables(t, period)
		r.tally(t, got.Span, c, 0, pairs)
		if table := got; o.Kind == op.ExactSum {
			got = r.blank(len(cycle), o.ElemSize)
			r.must(r.dev.Round(t, got.Span, table.Span, false))
		}
		r.expect("the results", got, o.repeated(cycle, times), o.ElemSize)
	}
}

// repeated returns, for each element of x, the sum or the minimum of so many copies of it.
func (o operator) repeated(x []byte, times []int) (results []byte) {
	for i, n := range times {
		// A sum of n copies is that of the doubles that the bits of n name, and doubling is exact.
		var doubles []byte
		for v := x[i*o.ElemSize:][:o.ElemSize]; n > 0; n /= 2 {
			doubles = append(doubles, v[:n%2*o.ElemSize]...)
			v = o.reduce(input{x: slices.Concat(v, v)}, 0)
		}
		results = append(results, o.reduce(input{x: doubles}, 0)...)
	}
	return results
}

// Rules: INDEX-5.
func testBadTally(r *rig) {
	r.mixing = false
	const rows = 5
	for _, o := range []operator{
		r.builtin(op.Sum, op.Int32, op.Plain, op.Tree), r.builtin(op.Max, op.Uint8, op.Plain, op.Tree),
		r.builtin(op.ExactSum, op.Float32, op.Plain, op.Tree), r.builtin(op.ExactSum, op.Float64, op.Plain, op.Tree),
	} {
		for _, width := range []int{1, 4} {
			// Cut to 32 bits, or multiplied by the width, some of these would name a row.
			for _, bad := range []int{rows, -1, 1 << 30, math.MinInt32, 1 << 32, 1 << 62, math.MinInt64} {
				r.begin("%s, rows of %d, index %d", o, width, bad)
				c := r.anyTally(o, rows, width, o.values(ordinary, 3000).x)
				if bad != int(int32(bad)) {
					c.indexType = op.Int64
				}
				if o.Kind == op.Sum && width == 1 && r.coin() {
					c.values = nil
				}
				c.index[r.random.IntN(len(c.index))] = bad
				t := r.describeTally(c)
				table := r.blankTables(t, rows*width)
				if r.tally(t, table.Span, c, 0, len(c.index)) {
					r.fail("it passed as a %v", c.indexType)
				}
				r.download(table) // which checks its guards
			}
		}
	}

	r.begin("wrong sizes")
	t := &device.Tally{Op: r.Builtin(op.ExactSum, op.Float32, op.Plain, op.Tree), Width: 2, Scale: device.Scale{Limbs: 1}}
	of := func(size int) device.Span { return r.upload(make([]byte, size), 8).Span }
	index := device.Words{Type: op.Int32, Span: of(4)}
	_, ragged := r.dev.Tally(t, of(24), index, of(8))
	_, tooFew := r.dev.Tally(t, of(16), index, of(4))
	for i, err := range []error{ragged, tooFew, r.dev.Round(t, of(8), of(24), false), r.dev.Survey(op.Float32, new(device.Exponents), of(6))} {
		if !errors.Is(err, device.ErrSizes) {
			r.fail("call %d returned %v", i, err)
		}
	}
}
