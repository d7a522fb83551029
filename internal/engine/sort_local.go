package engine

import (
	"math"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// pairs are keys with a value each, at one site. A value may have any number of bytes, or none.
type pairs struct {
	keyType      op.Type
	keys, values device.Span
	valueBytes   int
}

func (p pairs) len() int { return p.keys.Size() / p.keyType.Size() }

func (p pairs) spans() device.Pairs { return device.Pairs{Keys: p.keys, Values: p.values} }

// fitsSorter reports whether a device can move the values along with their keys.
func (p pairs) fitsSorter() bool {
	isWord := p.valueBytes == 4 || p.valueBytes == 8
	return p.valueBytes == 0 || isWord && p.values.Addr()%uint64(p.valueBytes) == 0
}

// takeLike returns scratch for as many pairs as p has.
func (s site) takeLike(p pairs) pairs {
	p.keys, p.values = s.take(p.keys.Size()), s.take(p.values.Size())
	return p
}

// sortLocally returns src's pairs in scratch, in the order of their keys, and equal keys in the order
// that they have. If bits is not 0, the keys are integers from 0 to below 2^bits.
func (s site) sortLocally(src pairs, bits int) pairs {
	dst := s.takeLike(src)
	s.sortInto(dst, src, bits)
	return dst
}

// wordFor returns the narrowest type for positions up to n.
func wordFor(n int) op.Type {
	if n <= math.MaxUint32 {
		return op.Uint32
	}
	return op.Uint64
}

// sortPositions is sortLocally for keys whose values are their positions.
func (s site) sortPositions(keys device.Words, bits int) (sorted, positions device.Words) {
	counted := s.takeWords(wordFor(keys.Len()), keys.Len())
	s.do(func() error { return s.dev.Count(counted) })
	p := s.sortLocally(pairs{keyType: keys.Type, keys: keys.Span, values: counted.Span, valueBytes: counted.Type.Size()}, bits)
	return device.Words{Type: keys.Type, Span: p.keys}, device.Words{Type: counted.Type, Span: p.values}
}

// sortInto is sortLocally into dst, which is src or lies apart from it.
func (s site) sortInto(dst, src pairs, bits int) {
	s.reorder(dst, src, func(dst, src pairs) {
		spare := s.takeLike(src)
		s.do(func() error {
			return s.dev.Sort(src.keyType, dst.spans(), src.spans(), spare.spans(), bits)
		})
	})
}

// mergeInto is sortInto for a src that is sorted runs of these lengths. It lies apart from dst, and is overwritten.
func (s site) mergeInto(dst, src pairs, runs []int, bits int) {
	s.reorder(dst, src, func(dst, src pairs) {
		s.do(func() error { return s.dev.Merge(src.keyType, dst.spans(), src.spans(), runs, bits) })
	})
}

// reorder has order write src's pairs to dst, and gives back the scratch that it takes. Values that a
// device cannot carry stay where they are: their positions go in their stead, and then they are fetched.
func (s site) reorder(dst, src pairs, order func(dst, src pairs)) {
	s.scoped(func() {
		if dst.fitsSorter() && src.fitsSorter() {
			order(dst, src)
			return
		}
		word := wordFor(src.len())
		after := s.takeWords(word, src.len())
		s.scoped(func() {
			before := after
			if !dst.keys.Same(src.keys) {
				before = s.takeWords(word, src.len())
			}
			s.do(func() error { return s.dev.Count(before) })
			order(pairs{dst.keyType, dst.keys, after.Span, word.Size()}, pairs{src.keyType, src.keys, before.Span, word.Size()})
		})
		values := src.values
		if values.Same(dst.values) {
			values = s.take(values.Size())
			s.copy(s.buffer(values), s.buffer(src.values))
		}
		s.do(func() error { return s.dev.Gather(dst.values, values, after, 0, src.valueBytes) })
	})
}
