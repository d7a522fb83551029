package cpu

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A finder finds which of some ranges the keys of a batch lie in. Most lie in none, so it sheds them in
// steps, of which only the last branches on a key: those outside the hull of all ranges, then those in a cell
// of the hull that no range touches, and then, by a search among the cell's ranges, the rest.
type finder struct {
	hull
	keyLoops
	size   int
	vector loop // classifies whole groups; may be nil
	bins   device.Bins
	shifts []uint8 // of each range's bins

	cellShift int
	touched   []uint8  // 1 for each cell that a range touches
	firsts    []uint32 // for each cell, and once more, the first range that does not end before it
}

// A hull is the codes from lo to hi. The assembly reads it.
type hull struct {
	device.Order
	lo, hi, last uint64
}

// A group has a bit for each of groupKeys keys in each class. NaNs are also above.
type group struct{ below, above, nan uint64 }

const groupKeys = 64

// A findSpace is a worker's scratch for one batch.
type findSpace struct{ groups, codes buffer }

// keyLoops are those that depend on the size of a key.
type keyLoops struct {
	classify loop // sets a group of dst for each groupKeys of x, or fewer; y is the hull
	inside   func(codes []uint64, x []byte, groups []group, o *device.Order) []uint64
	keys     func(dst []byte, codes []uint64, o *device.Order)
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func keyLoopsOf[K unsigned]() keyLoops { return keyLoops{classify[K], codesInside[K], storeKeys[K]} }

var keyLoopsBySize = [...]keyLoops{1: keyLoopsOf[uint8](), 2: keyLoopsOf[uint16](), 4: keyLoopsOf[uint32](), 8: keyLoopsOf[uint64]()}

// codeOf is device.Order.Code without a branch.
func codeOf[K unsigned](key, magnitude, least K) uint64 {
	negative := key >> (bits.Len64(uint64(^K(0))) - 1)
	return uint64((key ^ -negative&magnitude) - least)
}

func classify[K unsigned](dst, x, y []byte) {
	h, keys := *view.At[hull](y), view.As[K](x)
	for i := 0; i < len(keys); i += groupKeys {
		var g group
		for _, key := range slices.Backward(keys[i:min(i+groupKeys, len(keys))]) {
			code := codeOf(key, K(h.Magnitude), K(h.Least))
			g = group{pushLess(g.below, code, h.lo), pushLess(g.above, h.hi, code), pushLess(g.nan, h.last, code)}
		}
		view.As[group](dst)[i/groupKeys] = g
	}
}

// pushLess shifts into mask whether a is less than b.
func pushLess(mask, a, b uint64) uint64 {
	_, less := bits.Sub64(a, b, 0)
	mask, _ = bits.Add64(mask, mask, less)
	return mask
}

// codesInside fills the start of codes with those of the keys that are neither below nor above.
func codesInside[K unsigned](codes []uint64, x []byte, groups []group, o *device.Order) []uint64 {
	keys, magnitude, least, n := view.As[K](x), K(o.Magnitude), K(o.Least), 0
	for i, g := range groups {
		keys := keys[i*groupKeys:]
		for inside := ^(g.below | g.above); inside != 0; inside &= inside - 1 {
			codes[n] = codeOf(keys[bits.TrailingZeros64(inside)], magnitude, least)
			n++
		}
	}
	return codes[:n]
}

// storeKeys writes as many as fit.
func storeKeys[K unsigned](dst []byte, codes []uint64, o *device.Order) {
	keys := view.As[K](dst)
	for i, code := range codes[:min(len(codes), len(keys))] {
		keys[i] = K(o.Key(code))
	}
}

// prepare readies f for n keys.
func (f *finder) prepare(p *path, key op.Type, bins device.Bins, n int) {
	ranges := bins.Ranges
	f.hull = hull{device.OrderOf(key), ranges[0].Lo, ranges[len(ranges)-1].Hi, device.LastCode(key)}
	f.keyLoops, f.size, f.bins = keyLoopsBySize[key.Size()], key.Size(), bins
	f.vector = p.routines[routine{classifyKeys, op.Sum, op.Uint8 + op.Type(bits.TrailingZeros(uint(f.size))), op.Plain}]
	f.shifts = f.shifts[:0]
	for _, r := range ranges {
		f.shifts = append(f.shifts, uint8(bins.Shift(r)))
	}
	if len(ranges) > 1 {
		f.layCells(min(bits.Len(uint(n/8))+1, tuning.SelectGuideBits))
	}
}

// forget drops the references to the caller's memory.
func (f *finder) forget() { f.bins = device.Bins{} }

func (f *finder) layCells(cellBits int) {
	f.cellShift = max(bits.Len64(f.hi-f.lo)-cellBits, 0)
	f.touched, f.firsts = f.touched[:0], f.firsts[:0]
	for i, r := range f.bins.Ranges {
		for cell := len(f.firsts); cell <= f.cellOf(r.Hi); cell++ {
			f.firsts = append(f.firsts, uint32(i))
			f.touched = append(f.touched, 0)
		}
		for cell := f.cellOf(r.Lo); cell <= f.cellOf(r.Hi); cell++ {
			f.touched[cell] = 1
		}
	}
	f.firsts = append(f.firsts, uint32(len(f.bins.Ranges)-1))
}

func (f *finder) cellOf(code uint64) int { return int((code - f.lo) >> (f.cellShift & 63)) }

// groupsOf classifies a batch. The keys that would fill its last group count as above.
func (f *finder) groupsOf(s *findSpace, x []byte) []group {
	n, whole := len(x)/f.size, 0
	groups := view.As[group](s.groups.sized((n + groupKeys - 1) / groupKeys * view.SizeOf[group]()))
	if f.vector != nil {
		whole = n / groupKeys
		f.vector(view.Bytes(groups), x[:whole*groupKeys*f.size], view.Of(&f.hull))
	}
	f.classify(view.Bytes(groups[whole:]), x[whole*groupKeys*f.size:], view.Of(&f.hull))
	if rest := n % groupKeys; rest > 0 {
		groups[n/groupKeys].above |= ^uint64(0) << rest
	}
	return groups
}

// candidates returns the codes that are left after all steps but the search.
func (f *finder) candidates(s *findSpace, x []byte, groups []group) []uint64 {
	codes := f.inside(view.As[uint64](s.codes.sized(len(groups)*groupKeys*8)), x, groups, &f.Order)
	if len(f.bins.Ranges) == 1 {
		return codes
	}
	n, lo, shift, touched := 0, f.lo, f.cellShift&63, f.touched
	for _, code := range codes {
		codes[n] = code
		// Here and below, an index could be out of range only if the program changes a key between our two reads.
		n += int(touched[min((code-lo)>>shift, uint64(len(touched)-1))])
	}
	return codes[:n]
}

// rangeOf returns the first range that does not end before a candidate. That is nearly always the first of
// its cell, since ranges mostly end where cells do.
func (f *finder) rangeOf(code uint64) int {
	cell := min(uint(f.cellOf(code)), uint(len(f.touched)-1))
	if first := f.firsts[cell]; code <= f.bins.Ranges[first].Hi {
		return int(first)
	}
	return f.search(cell, code)
}

func (f *finder) search(cell uint, code uint64) int {
	first := int(f.firsts[cell])
	i, _ := slices.BinarySearchFunc(f.bins.Ranges[first:f.firsts[cell+1]], code, func(r device.Range, code uint64) int { return cmp.Compare(r.Hi, code) })
	return first + i
}

// count adds a batch to the counts of a Histogram.
func (f *finder) count(s *findSpace, counts []int, x []byte) {
	groups, below, nans, inside := f.groupsOf(s, x), 0, 0, 0
	for _, g := range groups {
		below += bits.OnesCount64(g.below)
		nans += bits.OnesCount64(g.nan)
		inside += bits.OnesCount64(^(g.below | g.above))
	}
	counts[len(counts)-2] += below
	counts[len(counts)-1] += nans
	switch {
	case f.lo == f.hi:
		counts[0] += inside
	case len(f.bins.Ranges) == 1:
		lo, width, shift := f.lo, f.hi-f.lo, f.shifts[0]&63
		for _, code := range f.candidates(s, x, groups) {
			counts[min(code-lo, width)>>shift]++
		}
	default:
		for _, code := range f.candidates(s, x, groups) {
			i := f.rangeOf(code)
			if r := f.bins.Ranges[i]; code-r.Lo <= r.Hi-r.Lo {
				counts[i<<(f.bins.Bits&63)+int((code-r.Lo)>>(f.shifts[i]&63))]++
			}
		}
	}
}

// sift returns the codes of a batch that lie in the ranges.
func (f *finder) sift(s *findSpace, x []byte) []uint64 {
	codes := f.candidates(s, x, f.groupsOf(s, x))
	if len(f.bins.Ranges) == 1 {
		return codes
	}
	return slices.DeleteFunc(codes, func(code uint64) bool { return code < f.bins.Ranges[f.rangeOf(code)].Lo })
}

func (f *finder) store(dst []byte, codes []uint64) { f.keys(dst, codes, &f.Order) }
