package engine

import (
	"context"
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Route is AllToAllV of src's elements once they are grouped, stably, by the ranks in to, which holds
// ints. It reads both before it writes, so dst may overlap them.
func (t *Team) Route(ctx context.Context, e *elem.Info, room Room, src, to *Buffer) (received []int, err error) {
	ranks := Keys{Type: op.Int64, Buffer: to}
	invalid := firstError(e.Err, src.Err, to.Err)
	if invalid == nil && ranks.len() != src.Size()/e.Size {
		invalid = fault.Invalid("there are %d destinations for %d elements", ranks.len(), src.Size()/e.Size)
	}
	err = t.run(ctx, moveSignature(signature.Route, e, 0, 0), invalid, func(c *call) (err error) {
		s := site{call: c, err: &err}.on(src.GPU)
		grouped, counts := s.groupByRank(src.Span, device.Words{Type: ranks.Type, Span: s.bring(to)}, e.Size)
		s.do(func() (err error) {
			received, err = c.allToAllV(room, s.buffer(grouped), counts, e.Size)
			return err
		})
		return firstError(err, c.devices.giveBackScratch())
	})
	return received, err
}

// groupByRank returns the elements in scratch, in the order of their destinations, and how many go to each.
func (s site) groupByRank(src device.Span, to device.Words, elemSize int) (grouped device.Span, counts []int) {
	s.do(func() error {
		at, err := s.dev.FirstOutside(to, s.size)
		if err != nil || at < 0 {
			return err
		}
		return fault.Invalid("to[%d] is %s, in a team of %d", at, s.spell(to, at), s.size)
	})
	if s.ok() && s.gpu == nil {
		return s.groupByCounting(src, view.As[int](to.Bytes()), elemSize)
	}
	sorted := s.sortLocally(pairs{keyType: to.Type, keys: to.Span, values: src, valueBytes: elemSize}, bits.Len(uint(s.size)))
	starts := make([]int, s.size+1)
	for rank := range starts {
		starts[rank] = rank
	}
	return sorted.values, s.countBetween(device.Words{Type: to.Type, Span: sorted.keys}, starts)
}

// groupByCounting is for the host, where a sort takes longer, since it also moves the destinations.
func (s site) groupByCounting(src device.Span, to []int, elemSize int) (grouped device.Span, counts []int) {
	counts = make([]int, s.size)
	for _, rank := range to {
		counts[rank]++
	}
	next := workspaceOf[moveSpace](s.call).offsets.lay(counts)
	const batch = 2048 // whose places stay in the first cache
	grouped, room := s.take(src.Size()), s.takeWords(op.Int64, min(batch, len(to)))
	for k := range chunksIn(len(to), batch) {
		s.do(func() error {
			part := extent{0, len(to)}.chunk(k, batch)
			places := view.As[int](room.Bytes())
			for i, rank := range to[part.at:part.end()] {
				places[i] = next[rank]
				next[rank]++
			}
			return s.dev.Scatter(grouped, part.of(src, elemSize), room.Part(0, part.size), 0, elemSize)
		})
	}
	return grouped, counts
}
