package engine

import (
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A coverLoad merges the covers of consecutive ranges, one from each rank.
type coverLoad struct {
	all    tree.Cover // this rank's cover, and after the exchange all ranks'
	before tree.Cover // after the exchange, the lower ranks'
	prefix bool       // before is wanted
	spare  tree.Cover
}

func (l *coverLoad) reset(rule tree.Rule, at int, prefix bool) {
	l.all.Reset(rule, at)
	if l.prefix = prefix; prefix {
		l.before.Reset(rule, at)
	}
}

func (l *coverLoad) contents() (start, end int, body []byte) {
	return l.all.Start(), l.all.End(), l.all.Totals()
}

func (l *coverLoad) accepts(h *header, onLeft bool) bool {
	adjacent := onLeft && h.end == l.all.Start() || !onLeft && h.start == l.all.End()
	rule := l.all.Rule()
	return 0 <= h.start && h.start <= h.end && (adjacent || h.start == h.end || l.all.Empty()) &&
		h.length() == rule.Count(h.start, h.end)*rule.Size
}

func (l *coverLoad) absorb(h *header, body []byte, onLeft bool) {
	if !onLeft {
		l.all.Extend(h.start, h.end, body)
		return
	}
	l.all.Prepend(h.start, h.end, body, &l.spare)
	if l.prefix {
		l.before.Prepend(h.start, h.end, body, &l.spare)
	}
}

// A listLoad joins bytes from each rank, in rank order.
type listLoad struct {
	body, swapped []byte
	total         int
}

func (l *listLoad) contents() (start, end int, body []byte) { return 0, 0, l.body }

func (l *listLoad) accepts(h *header, _ bool) bool { return len(l.body)+h.length() <= l.total }

func (l *listLoad) absorb(_ *header, body []byte, onLeft bool) {
	if onLeft {
		l.body, l.swapped = append(append(l.swapped[:0], body...), l.body...), l.body
	} else {
		l.body = append(l.body, body...)
	}
}

// join returns the ranks' bytes end to end, which all know to come to total. They are
// aligned for any element, and valid until the next join.
func (c *call) join(f flags, mine []byte, total int) ([]byte, flags, error) {
	l := &c.list
	if cap(l.body) < total || cap(l.swapped) < total {
		l.body, l.swapped = make([]byte, 0, max(total, 64)), make([]byte, 0, max(total, 64))
	}
	l.body, l.total = append(l.body[:0], mine...), total
	f, err := c.exchange(f, l)
	if err == nil && f&flagVoid == 0 && len(l.body) != total {
		err = errProtocol
	}
	return l.body, f, err
}

// gather is join for records of one size.
func (c *call) gather(record []byte) ([]byte, error) {
	all, f, err := c.join(0, record, c.size*len(record))
	if err == nil && f&flagVoid != 0 {
		err = errProtocol
	}
	return all, err
}

// maxCount bounds every count and length, so that sums and products of them cannot overflow.
const maxCount = 1 << 46

// gatherCounts returns each rank's count, valid until the next join.
func (c *call) gatherCounts(mine int) ([]int, error) {
	all, err := c.gather(view.Of(&mine))
	if err != nil {
		return nil, err
	}
	return asCounts(all)
}

func asCounts(received []byte) ([]int, error) {
	counts := view.As[int](received)
	for _, count := range counts {
		if count < 0 || count > maxCount {
			return nil, errProtocol
		}
	}
	return counts, nil
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
