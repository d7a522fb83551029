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
	body, spare []byte
	total       int
}

// Reset starts with this rank's bytes. All ranks know that theirs come to total.
func (l *List) Reset(mine []byte, total int) {
	if cap(l.body) < total || cap(l.spare) < total {
		l.body, l.spare = make([]byte, 0, max(total, 64)), make([]byte, 0, max(total, 64))
	}
	l.body, l.total = append(l.body[:0], mine...), total
}

// Bytes returns what has been joined. It is aligned for any element, and valid until Reset.
func (l *List) Bytes() []byte { return l.body }

func (l *List) restart(int) { l.body = l.body[:0] }

func (l *List) traits() traits { return traits{anyGrouping: true, longest: l.total} }

func (l *List) contents() (start, end int, body []byte) { return 0, 0, l.body }

func (l *List) accepts(_, _, length int, _ bool) bool { return len(l.body)+length <= l.total }

func (l *List) absorb(_, _ int, body []byte, onLeft bool) {
	if !onLeft {
		l.body = append(l.body, body...)
		return
	}
	l.spare = append(append(l.spare[:0], body...), l.body...)
	l.body, l.spare = l.spare, l.body
}
