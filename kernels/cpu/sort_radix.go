package cpu

import (
	"math/bits"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A sorter is a radix sort that starts at the highest digit. It splits the pairs into a bucket for each
// value of that digit, keeping their order, and sorts each bucket by the bits below. So one or two
// splits go through memory, and the rest stay in the cache. The smallest buckets are sorted by insertion.
type sorter[K keyWord, V valueWord] struct {
	p *processor
	keyOrder[K]
}

// A pile is pairs that are yet to be sorted into dst. Their ordinals differ only in so many low bits.
// src may be dst or spare, and is otherwise not changed.
type pile[K keyWord, V valueWord] struct {
	dst, src, spare pairs[K, V]
	bits            int
}

// target returns where a split puts the pairs.
func (p *pile[K, V]) target() pairs[K, V] {
	if p.src.is(p.dst) {
		return p.spare
	}
	return p.dst
}

// bucket returns the pairs [lo, hi) of a pile that has been split into from by a digit.
func (p *pile[K, V]) bucket(from pairs[K, V], d digit, lo, hi int) pile[K, V] {
	return pile[K, V]{p.dst.part(lo, hi), from.part(lo, hi), p.spare.part(lo, hi), int(d.shift)}
}

// A sortSpace is a worker's scratch for sorting. None of it grows with the input.
type sortSpace struct {
	ends    []int  // a stack of tables, with where each bucket of a split ends
	cached  buffer // the spare of a pile that fits the cache
	batches buffer // see splitInBatches
}

// push returns a table of zeros for the buckets of a digit, which lasts until pop.
func (s *sortSpace) push(d digit) []int {
	s.ends = append(s.ends, make([]int, d.buckets())...)
	return s.ends[len(s.ends)-d.buckets():]
}

func (s *sortSpace) pop(d digit) { s.ends = s.ends[:len(s.ends)-d.buckets()] }

func (s *sorter[K, V]) sortAll(dst, src, spare device.Pairs, bits int) {
	s.sortLarge(pile[K, V]{pairsOf[K, V](dst), pairsOf[K, V](src), pairsOf[K, V](spare), bits})
}

// sortLarge shares a pile among as many workers as pay off. Each splits a share of the pairs, and
// then they take the buckets in turn.
func (s *sorter[K, V]) sortLarge(p pile[K, V]) {
	n := p.src.len()
	workers := s.p.share(n, p.src.bytes(), 1)
	if len(workers) == 1 {
		s.sort(&workers[0].sorting, p)
		return
	}
	if p.bits = s.differingBits(p.src.keys, p.bits); p.bits == 0 {
		s.copyLarge(p.dst, p.src)
		return
	}
	d, to := topDigit(p.bits, tuning.SortMemoryBits), p.target()
	tables := make([][]int, len(workers))
	for i, w := range workers {
		tables[i] = w.sorting.push(d)
	}
	s.p.runEach(workers, func(i int, w *worker) { s.count(tables[i], p.src.keys[w.lo:w.hi], d) })
	countsToStarts(tables...)
	s.p.runEach(workers, func(i int, w *worker) { s.splitInBatches(&w.sorting, to, p.src.part(w.lo, w.hi), tables[i], d) })

	var small, large []pile[K, V]
	start := 0
	for _, end := range tables[len(tables)-1] {
		if bucket := p.bucket(to, d, start, end); end-start > n/(2*len(workers)) {
			large = append(large, bucket)
		} else {
			small = append(small, bucket)
		}
		start = end
	}
	var taken atomic.Int64
	s.p.runEach(workers, func(_ int, w *worker) {
		w.sorting.pop(d)
		for i := taken.Add(1); i <= int64(len(small)); i = taken.Add(1) {
			s.sort(&w.sorting, small[i-1])
		}
	})
	for _, bucket := range large { // each would keep one worker busy long after the others
		s.sortLarge(bucket)
	}
}

func (s *sorter[K, V]) copyLarge(dst, src pairs[K, V]) {
	s.p.runEach(s.p.share(src.len(), src.bytes(), 1), func(_ int, w *worker) {
		dst.part(w.lo, w.hi).set(src.part(w.lo, w.hi))
	})
}

// sort is one worker's sort of a pile of any size.
func (s *sorter[K, V]) sort(space *sortSpace, p pile[K, V]) {
	n := p.src.len()
	p.bits = s.differingBits(p.src.keys, p.bits)
	switch {
	case p.bits == 0:
		p.dst.set(p.src)
	case n <= tuning.SortInsertion:
		s.insert(p.dst, p.src)
	case p.src.bytes() <= tuning.SortCacheBytes:
		p.spare = pairsIn[K, V](&space.cached, n)
		s.sortInCache(space, p, p.spare)
	default:
		d, to := topDigit(p.bits, tuning.SortMemoryBits), p.target()
		ends := space.push(d)
		s.count(ends, p.src.keys, d)
		countsToStarts(ends)
		s.splitInBatches(space, to, p.src, ends, d)
		start := 0
		for _, end := range ends {
			s.sort(space, p.bucket(to, d, start, end))
			start = end
		}
		space.pop(d)
	}
}

// sortInCache splits a pile, whose keys differ, into to, and sorts the buckets.
func (s *sorter[K, V]) sortInCache(space *sortSpace, p pile[K, V], to pairs[K, V]) {
	// More buckets than twice the pairs would only be empty. The bits that are worth splitting by are
	// shared evenly among the splits that they take.
	worthwhile := min(p.bits, bits.Len(uint(p.src.len())))
	splits := (worthwhile + tuning.SortCacheBits - 1) / tuning.SortCacheBits
	d := topDigit(p.bits, (worthwhile+splits-1)/splits)
	ends := space.push(d)
	defer space.pop(d)
	s.count(ends, p.src.keys, d)
	countsToStarts(ends)
	s.split(to, p.src, ends, d)
	if d.shift == 0 {
		p.dst.set(to)
		return
	}

	// One insertion sort serves all the small buckets between two large ones.
	done, start := 0, 0
	for _, end := range ends {
		if end-start > tuning.SortInsertion {
			s.insert(p.dst.part(done, start), to.part(done, start))
			bucket := p.bucket(to, d, start, end)
			if bucket.bits = s.differingBits(bucket.src.keys, bucket.bits); bucket.bits == 0 {
				bucket.dst.set(bucket.src)
			} else {
				s.sortInCache(space, bucket, bucket.target())
			}
			done = end
		}
		start = end
	}
	s.insert(p.dst.part(done, start), to.part(done, start))
}

// differingBits returns how many low bits hold all differences between the keys' ordinals, given a
// bound on that. It seldom reads far, unless the bound is loose.
func (o keyOrder[K]) differingBits(keys []K, bound int) int {
	if len(keys) == 0 || bound == 0 {
		return 0
	}
	first, highest, differences := o.ordinal(keys[0]), uint64(1)<<(bound-1), uint64(0)
	for _, key := range keys {
		if differences |= o.ordinal(key) ^ first; differences >= highest {
			return bound
		}
	}
	return bits.Len64(differences)
}

// insert sorts src into dst, which may be src. It is quick if no pair has far to go.
func (s *sorter[K, V]) insert(dst, src pairs[K, V]) {
	o, keys, values := s.keyOrder, dst.keys[:src.len()], dst.values[:src.len()]
	for i, key := range src.keys {
		ordinal, value := o.ordinal(key), src.values[i]
		for ; i > 0 && o.ordinal(keys[i-1]) > ordinal; i-- {
			keys[i], values[i] = keys[i-1], values[i-1]
		}
		keys[i], values[i] = key, value
	}
}
