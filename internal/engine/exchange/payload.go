package exchange

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
)

// A Payload is what an exchange merges, in the order of the ranks: [Covers] or a [List].
type Payload interface {
	// contents returns what has been merged so far, and the leaves that it stands for.
	contents() (start, end int, body []byte)
	// accepts reports whether a body of that shape can follow the contents, or precede them.
	accepts(start, end, length int, onLeft bool) bool
	absorb(start, end int, body []byte, onLeft bool)
}

// A divisible payload can also be merged in pieces that are not neighbours yet; see bundle.go.
type divisible interface {
	Payload
	// restart empties it. at is the leaf at which it starts again.
	restart(at int)
	traits() traits
}

type traits struct {
	anyGrouping bool // the result does not show which neighbours were merged first
	prefix      bool // each rank also wants the merge of the ranks before it
	longest     int  // a bound on the length of a body
}

var _, _ divisible = (*Covers)(nil), (*List)(nil)

// Covers merges the covers of consecutive ranges, one from each rank.
type Covers struct {
	All    tree.Cover // this rank's cover, and after the exchange that of all ranks
	Before tree.Cover // after the exchange of a prefix, the cover of the lower ranks

	order  op.Order
	prefix bool
	spare  tree.Cover
}

// Reset makes All the empty cover at a leaf, where each leaf is a row of width elements.
func (c *Covers) Reset(o *op.Op, width, at int, prefix bool) {
	c.order, c.prefix = o.Order, prefix
	c.All.Reset(o.Rule(width), at)
	if prefix {
		c.Before.Reset(c.All.Rule(), at)
	}
}

func (c *Covers) restart(at int) {
	c.All.Reset(c.All.Rule(), at)
	c.Before.Reset(c.All.Rule(), at)
}

func (c *Covers) traits() traits {
	const mostBlocks = 2 * 64
	return traits{anyGrouping: c.order == op.Tree || c.order == op.Any, prefix: c.prefix, longest: mostBlocks * c.All.Rule().Size}
}

func (c *Covers) contents() (start, end int, body []byte) {
	return c.All.Start(), c.All.End(), c.All.Totals()
}

func (c *Covers) accepts(start, end, length int, onLeft bool) bool {
	adjacent := onLeft && end == c.All.Start() || !onLeft && start == c.All.End()
	rule := c.All.Rule()
	return 0 <= start && start <= end && (adjacent || start == end || c.All.Empty()) && length == rule.Count(start, end)*rule.Size
}

func (c *Covers) absorb(start, end int, body []byte, onLeft bool) {
	if !onLeft {
		c.All.Extend(start, end, body)
		return
	}
	c.All.Prepend(start, end, body, &c.spare)
	if c.prefix {
		c.Before.Prepend(start, end, body, &c.spare)
	}
}

// A List joins some bytes from each rank, end to end.
type List struct {
	memory []byte // it grows outwards from the middle, so that nothing is copied twice
	lo, hi int
	total  int
}

// Reset starts with this rank's bytes. All ranks know that theirs come to total.
func (l *List) Reset(mine []byte, total int) {
	const line = 64
	if room := 2 * (total + line) &^ (2*line - 1); len(l.memory) < room {
		l.memory = make([]byte, room)
	}
	l.total = total
	l.restart(0)
	l.absorb(0, 0, mine, false)
}

// Bytes returns what has been joined, valid until Reset. If the length of each rank's bytes is a
// multiple of 8, so is the address.
func (l *List) Bytes() []byte { return l.memory[l.lo:l.hi] }

func (l *List) restart(int) { l.lo, l.hi = len(l.memory)/2, len(l.memory)/2 }

func (l *List) traits() traits { return traits{anyGrouping: true, longest: l.total} }

func (l *List) contents() (start, end int, body []byte) { return 0, 0, l.Bytes() }

func (l *List) accepts(_, _, length int, _ bool) bool { return l.hi-l.lo+length <= l.total }

func (l *List) absorb(_, _ int, body []byte, onLeft bool) {
	if onLeft {
		l.lo -= len(body)
		copy(l.memory[l.lo:], body)
	} else {
		l.hi += copy(l.memory[l.hi:], body)
	}
}
