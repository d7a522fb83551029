package random

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// The calls on segments, indices and keys.

// generated adds the step that makes an array of x.
func generated[T any](d *draft, x []T) arrayView[T] {
	l := drawLayout[T](d, len(x))
	s, v := create(d, x, l, func(c *caller) (*collective.Array[T], error) {
		return collective.Generate(c.ctx, c.team, len(x), func(i int) T { return x[i] }, l.option(c.rank)...)
	})
	d.add(named("Generate", s))
	return v
}

// A cutting is the model of some Segments.
type cutting struct {
	text    string
	lengths []int
	arrays  []*array
	on      func(*caller) collective.Segments
}

func drawCutting(d *draft, n int) cutting {
	if length := d.between(1, 9); n%length == 0 {
		equal := func(*caller) collective.Segments { return collective.EqualSegments(length) }
		return cutting{fmt.Sprint("segments of ", length), slices.Repeat([]int{length}, n/length), nil, equal}
	}
	lengths, offsets := d.share(n, d.between(1, 40)), []int32{0}
	for j, length := range lengths {
		offsets = append(offsets, offsets[j]+int32(length))
	}
	v := generated(d, offsets)
	return cutting{fmt.Sprint("segments at ", v), lengths, []*array{v.array}, func(c *caller) collective.Segments { return collective.SegmentsAt(v.on(c)) }}
}

func reduceSegments[T collective.Number](d *draft, src arrayView[T]) *step {
	op, segments := builtins[T](d, false), drawCutting(d, src.len())
	dst := generated(d, values[T](d, len(segments.lengths)))
	var want []T
	for _, segment := range cut(src.read(), segments.lengths) {
		want = append(want, op.reduce(segment))
	}
	dst.write(want)
	text, arrays := fmt.Sprint(dst, ", ", src, ", ", segments.text, ", ", op.name), append(segments.arrays, dst.array, src.array)
	s := d.callOnArrays(text, d.drawOptions(op.regroups(src.read())), arrays, func(c *caller, opts ...collective.Option) error {
		return collective.ReduceSegments(c.ctx, dst.on(c), src.on(c), segments.on(c), op.argument(c), opts...)
	})
	return checkSoon(d, s, dst)
}

func prefixReduceSegments[T collective.Number](d *draft, src arrayView[T]) *step {
	op, dst := builtins[T](d, true), drawPartner(d, src)
	segments, o := drawCutting(d, src.len()), d.drawOptions(op.regroups(src.read()))
	o.exclusive = d.oneIn(2)
	var want []T
	for _, segment := range cut(src.read(), segments.lengths) {
		prefixes := op.prefix(segment)
		if o.exclusive {
			prefixes = slices.Insert(prefixes, 0, op.reduce(nil))[:len(segment)]
		}
		want = append(want, prefixes...)
	}
	dst.write(want)
	text, arrays := fmt.Sprint(dst, ", ", src, ", ", segments.text, ", ", op.name), append(segments.arrays, dst.array, src.array)
	s := d.callOnArrays(text, o, arrays, func(c *caller, opts ...collective.Option) error {
		return collective.PrefixReduceSegments(c.ctx, dst.on(c), src.on(c), segments.on(c), op.argument(c), opts...)
	})
	return checkSoon(d, s, dst)
}

// pairs are all ranks' values, each with a key.
type pairs[T any] struct {
	keys   [][]int64
	values [][]T
	byKey  map[int64][]T
	text   string
}

// drawPairs returns keys from 0 to below bins, and so none if that is 0.
func drawPairs[T any](d *draft, bins int) pairs[T] {
	x := values[T](d, min(bins, 1)*count[T](d))
	counts, keys := d.share(len(x), d.team.size()), make([]int64, len(x))
	p := pairs[T]{keys: cut(keys, counts), values: cut(x, counts), byKey: make(map[int64][]T), text: fmt.Sprint(describe(x), " as ", counts)}
	for i := range keys {
		keys[i] = int64(d.IntN(bins) >> d.IntN(3))
		p.byKey[keys[i]] = append(p.byKey[keys[i]], x[i])
	}
	return p
}

func reduceByIndex[T collective.Number](d *draft, dst arrayView[T]) *step {
	op, p := builtins[T](d, false), drawPairs[T](d, dst.len())
	want, accumulate := slices.Repeat([]T{op.reduce(nil)}, dst.len()), []collective.Option(nil)
	if d.oneIn(3) && op.name != collective.Mean.String() && op.name != collective.MeanIgnoreNaN.String() {
		want, accumulate = slices.Clone(dst.read()), []collective.Option{collective.Accumulate()}
	}
	for j, x := range p.byKey {
		if accumulate == nil {
			want[j] = op.reduce(x)
		} else {
			want[j] = decode[T](reference.ReduceOnto(op.name, nameOf[T](), view.Of(&want[j]), view.Bytes(x)))[0]
		}
	}
	dst.write(want)
	text := fmt.Sprint(dst, ", ", p.text, ", ", op.name, ", accumulating ", accumulate != nil)
	s := d.callOnArrays(text, d.drawOptions(false), []*array{dst.array}, func(c *caller, opts ...collective.Option) error {
		return collective.ReduceByIndex(c.ctx, dst.on(c), input(c, p.keys[c.rank]), input(c, p.values[c.rank]), op.argument(c), append(opts, accumulate...)...)
	})
	return checkSoon(d, s, dst)
}

func countByIndex[T collective.Word](d *draft, dst arrayView[T]) *step {
	p, want := drawPairs[T](d, dst.len()), make([]T, dst.len())
	for j, x := range p.byKey {
		want[j] = T(len(x))
	}
	dst.write(want)
	s := d.callOnArrays(fmt.Sprint(dst, ", ", p.text), d.drawOptions(true), []*array{dst.array}, func(c *caller, opts ...collective.Option) error {
		return collective.CountByIndex(c.ctx, dst.on(c), input(c, p.keys[c.rank]), opts...)
	})
	return checkSoon(d, s, dst)
}

func reduceByKey[T collective.Number](d *draft) *step {
	op, p := builtins[T](d, false), drawPairs[T](d, 1<<d.IntN(20))
	distinct := slices.Sorted(maps.Keys(p.byKey))
	want := make([]T, len(distinct))
	for j, key := range distinct {
		want[j] = op.reduce(p.byKey[key])
	}
	s := d.call(fmt.Sprint(p.text, ", ", op.name), func(c *caller) error {
		keys, results, err := collective.ReduceByKey(c.ctx, c.team, input(c, p.keys[c.rank]), input(c, p.values[c.rank]), op.argument(c))
		if err != nil {
			return err
		}
		gotKeys, got := make([]int64, keys.Len()), make([]T, results.Len())
		err = cmp.Or(keys.Get(c.ctx, gotKeys, 0), results.Get(c.ctx, got, 0), keys.Free(c.ctx), results.Free(c.ctx))
		return cmp.Or(expect(err, gotKeys, distinct), expect(err, got, want))
	})
	s.makesArray = true
	return s
}
