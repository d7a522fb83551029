package cpu

import (
	"sort"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

// mergeAll merges neighbouring runs in rounds, to and fro between src and dst.
func (s *sorter[K, V]) mergeAll(dst, src device.Pairs, runs []int) {
	from, to := pairsOf[K, V](src), pairsOf[K, V](dst)
	bounds := []int{0}
	for _, length := range runs {
		if length > 0 {
			bounds = append(bounds, bounds[len(bounds)-1]+length)
		}
	}
	for len(bounds) > 2 {
		last, merged := len(bounds)-1, []int{0}
		for i := 0; i < last; i += 2 {
			lo, middle, hi := bounds[i], bounds[i+1], bounds[min(i+2, last)]
			s.mergeLarge(to.part(lo, hi), from.part(lo, middle), from.part(middle, hi))
			merged = append(merged, hi)
		}
		bounds, from, to = merged, to, from
	}
	s.copyLarge(pairsOf[K, V](dst), from)
}

// mergeLarge gives each worker a share of dst, and the parts of the two runs that end up there.
func (s *sorter[K, V]) mergeLarge(dst, left, right pairs[K, V]) {
	s.p.runEach(s.p.share(dst.len(), dst.bytes(), 1), func(_ int, w *worker) {
		lo, hi := s.fromLeft(left.keys, right.keys, w.lo), s.fromLeft(left.keys, right.keys, w.hi)
		s.merge(dst.part(w.lo, w.hi), left.part(lo, hi), right.part(w.lo-lo, w.hi-hi))
	})
}

// fromLeft returns how many of the first n keys of a merge come from its left run.
func (o keyOrder[K]) fromLeft(left, right []K, n int) int {
	least := max(n-len(right), 0)
	return least + sort.Search(min(n, len(left))-least, func(i int) bool {
		return o.ordinal(left[least+i]) > o.ordinal(right[n-least-i-1])
	})
}

// merge goes in strides. One that comes all from one run, as where keys repeat, is copied.
func (s *sorter[K, V]) merge(dst, left, right pairs[K, V]) {
	for left.len() > 0 && right.len() > 0 {
		l, r := min(left.len(), tuning.MergeStride), min(right.len(), tuning.MergeStride)
		switch {
		case s.ordinal(left.keys[l-1]) <= s.ordinal(right.keys[0]):
			dst.set(left.part(0, l))
			r = 0
		case s.ordinal(right.keys[r-1]) < s.ordinal(left.keys[0]):
			dst.set(right.part(0, r))
			l = 0
		default:
			l, r = s.interleave(dst.part(0, min(l, r)), left, right)
		}
		dst, left, right = dst.part(l+r, dst.len()), left.part(l, left.len()), right.part(r, right.len())
	}
	dst.set(left)
	dst.set(right)
}

// interleave fills dst, which is no longer than either run, and returns how many pairs each has given.
func (s *sorter[K, V]) interleave(dst, left, right pairs[K, V]) (l, r int) {
	o := s.keyOrder
	for i := range dst.keys {
		keys, values, side := [2]K{left.keys[l], right.keys[i-l]}, [2]V{left.values[l], right.values[i-l]}, 0
		if o.ordinal(keys[1]) < o.ordinal(keys[0]) { // compiled without a branch, which could not be predicted
			side = 1
		}
		dst.keys[i], dst.values[i] = keys[side], values[side]
		l += 1 - side
	}
	return l, dst.len() - l
}
