package cpu

import (
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A digit is some neighbouring bits of an ordinal. Its value is the number of a bucket.
type digit struct {
	shift uint8
	mask  int
}

// topDigit returns the highest of so many low bits, at most width of them.
func topDigit(bits, width int) digit {
	width = min(width, bits)
	return digit{uint8(bits - width), 1<<width - 1}
}

func (d digit) buckets() int { return d.mask + 1 }

func (d digit) of(ordinal uint64) int { return int(ordinal>>(d.shift%64)) & d.mask }

// count adds to counts how many keys each bucket gets.
// It is kept out of its callers, whose variables would crowd its registers.
//
//go:noinline
func (o keyOrder[K]) count(counts []int, keys []K, d digit) {
	for _, key := range keys {
		counts[d.of(o.ordinal(key))]++
	}
}

// countsToStarts turns the counts of consecutive shares into where each share starts in each bucket.
func countsToStarts(tables ...[]int) {
	start := 0
	if len(tables) == 1 { // the many small splits have time for nothing more
		for bucket, count := range tables[0] {
			tables[0][bucket] = start
			start += count
		}
		return
	}
	for bucket := range tables[0] {
		for _, table := range tables {
			count := table[bucket]
			table[bucket] = start
			start += count
		}
	}
}

// split moves each pair of src to the next place of its bucket in dst, which is as long, and advances that.
func (s *sorter[K, V]) split(dst, src pairs[K, V], next []int, d digit) {
	n := len(src.keys) // with one length for all, the loop's variables fit the registers
	o, keys, values, from := s.keyOrder, dst.keys[:n], dst.values[:n], src.values[:n]
	for i, key := range src.keys {
		place := &next[d.of(o.ordinal(key))]
		at := *place
		*place = at + 1
		keys[at], values[at] = key, from[i]
	}
}

// A batch holds the pairs that a bucket has been given since it last wrote whole cache lines. Each is
// in the slot that is its place modulo the length.
type batch[K keyWord, V valueWord] struct {
	values [tuning.SortBatch]V
	keys   [tuning.SortBatch]K
}

const memoryBuckets = 1 << tuning.SortMemoryBits

// splitInBatches is split for a dst that is larger than the cache. Writing pair by pair would read each
// line of dst first, and buckets of equal size would compete for the same few places in the cache.
func (s *sorter[K, V]) splitInBatches(space *sortSpace, dst, src pairs[K, V], next []int, d digit) {
	batches := view.At[[memoryBuckets]batch[K, V]](space.batches.sized(memoryBuckets * view.SizeOf[batch[K, V]]()))
	var written, places [memoryBuckets]int
	copy(written[:], next)
	copy(places[:], next)
	stream := dst.bytes() >= tuning.StreamBytes && active.stream != nil
	flush := func(bucket int) {
		lo, hi, b := written[bucket], places[bucket], &batches[bucket]
		slot := lo % tuning.SortBatch
		copyTo(view.Bytes(dst.keys[lo:hi]), view.Bytes(b.keys[slot:][:hi-lo]), stream)
		copyTo(view.Bytes(dst.values[lo:hi]), view.Bytes(b.values[slot:][:hi-lo]), stream)
		written[bucket] = hi
	}
	keys, values := src.keys, src.values
	for len(keys) > 0 {
		taken := fillBatch(batches, &places, keys, values, s.keyOrder, d)
		flush(d.of(s.ordinal(keys[taken-1])))
		keys, values = keys[taken:], values[taken:]
	}
	for bucket := range d.buckets() {
		flush(bucket)
	}
	if stream {
		active.fence()
	}
	copy(next, places[:])
}

// fillBatch moves pairs to their batches until one is full, and returns how many it has taken.
// A loop that also flushed them would keep its variables in memory.
//
//go:noinline
func fillBatch[K keyWord, V valueWord](batches *[memoryBuckets]batch[K, V], places *[memoryBuckets]int, keys []K, values []V, o keyOrder[K], d digit) int {
	values = values[:len(keys)]
	for i, key := range keys {
		bucket := d.of(o.ordinal(key)) & (memoryBuckets - 1)
		slot := uint(places[bucket]) % tuning.SortBatch
		places[bucket]++
		batches[bucket].keys[slot], batches[bucket].values[slot] = key, values[i]
		if slot == tuning.SortBatch-1 {
			return i + 1
		}
	}
	return len(keys)
}
