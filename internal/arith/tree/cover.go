// Package tree is the one shape in which rankfold combines values: neighbours
// (0,1), (2,3), ... first, then neighbouring pairs, and so on.
//
// Every node of that tree is a block: a run of leaves whose length is a power of
// two and whose start is a multiple of that length. Any range of leaves splits into
// at most 2·log2(n) largest blocks, its cover. Whoever holds a range can total those
// blocks alone, and the covers of neighbouring ranges merge into the cover of their
// union. Chunks, threads, GPU tiles and ranks all meet through that one merge,
// which is why the way work is divided never shows in a result.
package tree

import (
	"math/bits"
	"slices"
)

// A Merger joins the totals of two neighbouring ranges. dst may be left or right.
type Merger interface {
	Merge(dst, left, right []byte)
}

// A Rule says what a cover's totals are.
type Rule struct {
	Merger Merger
	Size   int // bytes in one total
	// Flat keeps one total for the whole range, merged left to right. It suits
	// operators whose grouping does not matter.
	Flat bool
}

// A Cover holds the totals of the largest blocks of the leaves [Start, End), left
// to right. The zero value is ready for Reset, which reuses its memory.
type Cover struct {
	rule       Rule
	start, end int
	totals     []byte
}

// BlockLen returns the length of the largest block that starts at start and ends by
// end. It needs start < end.
func BlockLen(start, end int) int {
	fits := 1 << (bits.Len(uint(end-start)) - 1)
	if aligned := start & -start; aligned != 0 && aligned < fits {
		return aligned
	}
	return fits
}

// Count returns how many totals a cover of [start, end) holds under r.
func (r Rule) Count(start, end int) int {
	if r.Flat {
		return min(end-start, 1)
	}
	count := 0
	for ; start < end; start += BlockLen(start, end) {
		count++
	}
	return count
}

// Reset makes c the empty cover that starts at leaf at.
func (c *Cover) Reset(rule Rule, at int) {
	c.rule, c.start, c.end, c.totals = rule, at, at, c.totals[:0]
}

// Rule returns the rule that c was last reset with.
func (c *Cover) Rule() Rule { return c.rule }

// Start returns the index of the first leaf.
func (c *Cover) Start() int { return c.start }

// End returns the index after the last leaf.
func (c *Cover) End() int { return c.end }

// Empty reports whether c has no leaves.
func (c *Cover) Empty() bool { return c.start == c.end }

// Totals returns the blocks' totals, end to end. They are valid until c changes.
func (c *Cover) Totals() []byte { return c.totals }

// Push adds the total of the next n leaves, which must form a block unless the rule
// is flat.
func (c *Cover) Push(n int, total []byte) {
	at := c.end
	c.end += n
	if !c.hasLeftSibling(at, n) {
		c.totals = append(c.totals, total...)
		return
	}
	for {
		last := c.totals[len(c.totals)-c.rule.Size:]
		c.rule.Merger.Merge(last, last, total)
		at, n = at-n, 2*n
		if c.rule.Flat || !c.hasLeftSibling(at, n) {
			return
		}
		total, c.totals = last, c.totals[:len(c.totals)-c.rule.Size]
	}
}

// Begin adds the first leaf to an empty cover, and returns the room for its value.
func (c *Cover) Begin() []byte {
	c.end++
	c.totals = slices.Grow(c.totals, c.rule.Size)[:c.rule.Size]
	return c.totals
}

func (c *Cover) hasLeftSibling(at, n int) bool {
	if c.rule.Flat {
		return at > c.start
	}
	return at&n != 0 && at-n >= c.start
}

// Extend adds the totals of a cover of [start, end), which must begin where c ends.
// An empty cover fits anywhere, on either side.
func (c *Cover) Extend(start, end int, totals []byte) {
	if start == end {
		return
	}
	if c.Empty() {
		c.start, c.end, c.totals = start, end, append(c.totals, totals...)
		return
	}
	for start < end {
		n := end - start
		if !c.rule.Flat {
			n = BlockLen(start, end)
		}
		c.Push(n, totals[:c.rule.Size])
		start, totals = start+n, totals[c.rule.Size:]
	}
}

// Prepend is Extend for a cover that ends where c begins. It may use spare's memory.
func (c *Cover) Prepend(start, end int, totals []byte, spare *Cover) {
	n := end - start
	areSiblings := n > 0 && n == c.end-c.start && start&n == 0 && len(totals) == c.rule.Size && len(c.totals) == c.rule.Size
	if areSiblings {
		c.rule.Merger.Merge(c.totals, totals, c.totals)
		c.start = start
		return
	}
	spare.Reset(c.rule, start)
	spare.Extend(start, end, totals)
	spare.Append(c)
	*c, *spare = *spare, *c
}

// Append adds the cover that follows c.
func (c *Cover) Append(next *Cover) { c.Extend(next.start, next.end, next.totals) }

// Set makes c a copy of other.
func (c *Cover) Set(other *Cover) {
	c.Reset(other.rule, other.start)
	c.Append(other)
}

// Total returns the fold of all leaves of a cover that starts at 0 and is not empty.
// The result is either c's only total or written to scratch, which has a total's size.
func (c *Cover) Total(scratch []byte) []byte {
	size := c.rule.Size
	total := c.totals[len(c.totals)-size:]
	for end := len(c.totals) - size; end > 0; end -= size {
		c.rule.Merger.Merge(scratch, c.totals[end-size:end], total)
		total = scratch
	}
	return total
}
