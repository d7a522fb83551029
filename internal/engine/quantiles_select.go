package engine

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Selection finds the keys at some places of the sorted order, without sorting. The ranks agree on
// buckets, ranges of codes (see device.Order), that hold those places. In each round they cut the
// buckets into bins, add up their histograms, and keep the bins that hold a place. A bucket of one
// code is settled. Once the others hold few keys, all ranks gather those and sort them.
//
// A sample says where to cut: around the places in the first round, and later on both sides of a key that
// is common. It decides only the time. A median usually takes two passes over the keys, one to count and
// one to sift out the few that are left. Whatever the keys are, a round settles at least 4 bits of each
// place's code, and 10 for a lone quantile.

// A bucket is a range of codes, with the keys in it.
type bucket struct {
	device.Range
	start, count int // the places of all ranks' keys
	own          int // how many are this rank's
}

func (b *bucket) end() int { return b.start + b.count }

// A selection is the state of one. Only keys and the buckets' own differ between ranks.
type selection struct {
	site
	key     op.Type
	order   device.Order
	keys    device.Span // this rank's, or at least those in open buckets
	sample  []uint64    // codes, in order and without NaNs
	numbers int         // how many of all ranks' keys are not NaN
	buckets []bucket    // those of the last round, in order; none if the sample is all keys
}

var errChanged = fault.Invalid("the array was written to during the call")

// beginSelection is collective, and counts the numbers. The places will be those of the quantiles from least to most.
func (s site) beginSelection(a *Array, least, most float64) *selection {
	sel := &selection{site: s, key: a.elem.Type, order: device.OrderOf(a.elem.Type), keys: a.Local().Span}
	stride := chunksIn(a.Len(), tuning.SelectSample) | 1 // an even one would miss columns of many tables
	sel.takeSample(a, stride)
	if stride == 1 {
		sel.numbers = len(sel.sample)
	} else {
		sel.firstRound(a.Len(), sel.guess(least, most))
	}
	return sel
}

// takeSample is collective.
func (s *selection) takeSample(a *Array, stride int) {
	size, total := s.key.Size(), 0
	for rank := range s.size {
		total += chunksIn(a.layout.Count(rank, 0, a.Len()), stride)
	}
	count := chunksIn(s.ownKeys(), stride)
	taken := s.take(count * size)
	s.do(func() error { return s.dev.CopyBlocks(taken, size, s.keys, stride*size, size, count) })
	s.sample = s.gatherSorted(taken, total)
	last := device.LastCode(s.key)
	s.sample = slices.DeleteFunc(s.sample, func(code uint64) bool { return code > last })
}

func (s *selection) ownKeys() int { return s.keys.Size() / s.key.Size() }

// gatherSorted is collective, and returns the codes of all ranks' keys, of which there are total.
func (s *selection) gatherSorted(keys device.Span, total int) []uint64 {
	size := s.key.Size()
	own, codes := make([]byte, keys.Size()), make([]uint64, 2*total)
	s.download(own, keys)
	s.do(func() error {
		all, _, err := s.concat(0, own, total*size)
		for i := 0; err == nil && i < total; i++ {
			var key uint64
			copy(view.Of(&key), all[i*size:][:size])
			codes[i] = s.order.Code(key)
		}
		return err
	})
	sorted, spare := device.Pairs{Keys: bufferOf(codes[:total]).Span}, device.Pairs{Keys: bufferOf(codes[total:]).Span}
	s.do(func() error { return s.devices.host.Sort(op.Uint64, sorted, sorted, spare, 8*size) })
	return codes[:total]
}

// guess returns a range that holds the quantiles from least to most, unless the sample misleads.
func (s *selection) guess(least, most float64) device.Range {
	n, r := float64(len(s.sample)), device.Range{Hi: device.LastCode(s.key)}
	margin := func(q float64) float64 { return 2 + tuning.SelectMargin*math.Sqrt(float64(n*q)*(1-q)) }
	// Ranks of different architectures must agree, so nothing may be fused.
	if at := int(n*least) - int(margin(least)); at >= 0 {
		r.Lo = s.sample[at]
	}
	if at := int(n*most) + int(margin(most)); at < len(s.sample) {
		r.Hi = s.sample[at]
	}
	return r
}

// firstRound is collective, and puts all numbers among n keys in buckets: the bins of r, and one on each side.
func (s *selection) firstRound(n int, r device.Range) {
	bins := device.Bins{Ranges: []device.Range{r}, Bits: device.MaxBinBits}
	own, all := s.histogram(bins)
	below, nans := bins.Len(), bins.Len()+1 // where those counts are
	s.numbers = n - all[nans]
	s.addBucket(bucket{Range: device.Range{Hi: r.Lo - 1}, count: all[below], own: own[below]})
	start := all[below]
	for i, count := range all[:bins.Len()] {
		s.addBucket(bucket{bins.Bin(i), start, count, own[i]})
		start += count
	}
	s.addBucket(bucket{device.Range{Lo: r.Hi + 1, Hi: device.LastCode(s.key)}, start, s.numbers - start, s.ownKeys() - sum(own)})
}

func (s *selection) addBucket(b bucket) {
	if b.count > 0 {
		s.buckets = append(s.buckets, b)
	}
}

// histogram is collective, and returns this rank's counts and their sums, as a Selector lays them out.
func (s *selection) histogram(bins device.Bins) (own, all []int) {
	own = make([]int, bins.Len()+2)
	for piece := range s.pieces {
		s.do(func() error { return s.dev.Histogram(s.key, piece, bins, own) })
	}
	all = slices.Clone(own)
	s.sumsOfAll(all)
	_, err := asCounts(view.Bytes(all))
	s.check(err)
	return own, all
}

// pieces yields the keys as the device gets them: on the host a few at a time, so that a failure is noticed soon.
func (s *selection) pieces(yield func(device.Span) bool) {
	size := tuning.FoldPiece / 4 // since a key may cost several times what it does in a sum
	if s.gpu != nil {
		size = s.keys.Size()
	}
	for at := 0; at < s.keys.Size(); at += size {
		if !yield(s.keys.Slice(at, min(at+size, s.keys.Size()))) {
			return
		}
	}
}

// valuesAt is collective, and returns the numbers at some places, which ascend, as float64.
func (s *selection) valuesAt(places []int) []float64 {
	size := s.key.Size()
	keys, values := make([]byte, 0, len(places)*size), make([]float64, len(places))
	for _, code := range s.codesAt(places) {
		key := s.order.Key(code)
		keys = append(keys, view.Of(&key)[:size]...)
	}
	s.check(number.Convert(view.Bytes(values), op.Float64, keys, s.key))
	return values
}

func (s *selection) codesAt(places []int) []uint64 {
	codes := make([]uint64, len(places))
	if s.buckets == nil {
		for i, place := range places {
			codes[i] = s.sample[place]
		}
		return codes
	}
	s.settle(codes, places)
	for s.ok() && len(s.buckets) > 0 {
		count, own := 0, 0
		for _, b := range s.buckets {
			count += b.count
			own += b.own
		}
		areFew := count <= tuning.SelectSample+tuning.SelectFew*len(s.buckets)
		if areFew || own <= s.ownKeys()/tuning.SelectSifted {
			s.sift(own)
		}
		if areFew {
			s.pick(codes, places, s.gatherSorted(s.keys, count))
			break
		}
		s.round()
		s.settle(codes, places)
	}
	return codes
}

// settle notes the codes that are known, and keeps only the buckets that hold the other places.
func (s *selection) settle(codes []uint64, places []int) {
	s.buckets = slices.DeleteFunc(s.buckets, func(b bucket) bool {
		lo, hi := placesIn(places, &b)
		for i := lo; i < hi; i++ {
			codes[i] = b.Lo
		}
		return lo == hi || b.Lo == b.Hi
	})
}

// placesIn returns which of the places are in b.
func placesIn(places []int, b *bucket) (lo, hi int) {
	lo, _ = slices.BinarySearch(places, b.start)
	hi, _ = slices.BinarySearch(places, b.end())
	return lo, hi
}

// pick settles the rest, given the sorted codes of all keys in the buckets.
func (s *selection) pick(codes []uint64, places []int, sorted []uint64) {
	for _, b := range s.buckets {
		for i, end := placesIn(places, &b); i < end; i++ {
			codes[i] = sorted[places[i]-b.start]
		}
		sorted = sorted[b.count:]
	}
}

// sift goes on with a copy of the keys in the buckets, of which this rank has count.
func (s *selection) sift(count int) {
	ranges := make([]device.Range, len(s.buckets))
	for i, b := range s.buckets {
		ranges[i] = b.Range
	}
	sifted := s.take(count * s.key.Size())
	room := sifted
	for piece := range s.pieces {
		if room.Size() == 0 {
			break
		}
		s.do(func() error {
			found, err := s.dev.Sift(s.key, room, piece, ranges)
			room = room.Slice(min(found*s.key.Size(), room.Size()), room.Size())
			return err
		})
	}
	if room.Size() > 0 {
		s.check(errChanged)
	}
	s.keys = sifted
}

// round is collective, and replaces the buckets with their bins.
func (s *selection) round() {
	var bins device.Bins
	for _, b := range s.buckets {
		bins.Ranges = s.cut(bins.Ranges, b.Range)
	}
	bins.Bits = max(device.MaxBinBits-bits.Len(uint(len(bins.Ranges)-1)), tuning.SelectLeastBits)
	own, all := s.histogram(bins)
	old, i := s.buckets, 0
	s.buckets = nil
	for _, b := range old {
		start := b.start
		for ; i < bins.Len() && bins.Ranges[i>>bins.Bits].Lo <= b.Hi; i++ {
			s.addBucket(bucket{bins.Bin(i), start, all[i], own[i]})
			start += all[i]
		}
		if start != b.end() {
			s.check(errChanged)
		}
	}
}

// cut appends r to ranges. If the middle one of the sample's keys in r comes twice, it gets a range of its
// own. Otherwise it would take a round for every few bits to part so many equal keys from their neighbours.
func (s *selection) cut(ranges []device.Range, r device.Range) []device.Range {
	lo, _ := slices.BinarySearch(s.sample, r.Lo)
	hi := lo
	for hi < len(s.sample) && s.sample[hi] <= r.Hi {
		hi++
	}
	middle := (lo + hi) / 2
	if hi-lo < 2 || s.sample[middle-1] != s.sample[middle] {
		return append(ranges, r)
	}
	common := s.sample[middle]
	if r.Lo < common {
		ranges = append(ranges, device.Range{Lo: r.Lo, Hi: common - 1})
	}
	ranges = append(ranges, device.Range{Lo: common, Hi: common})
	if common < r.Hi {
		ranges = append(ranges, device.Range{Lo: common + 1, Hi: r.Hi})
	}
	return ranges
}
