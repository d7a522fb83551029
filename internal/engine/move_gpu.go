package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/gpushare"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// gpuShared has the leaders copy between the ranks' buffers. It reports whether the ranks could share.
func (m *move) gpuShared(gpu device.GPU) (bool, error) {
	var f exchange.Flags
	if m.swaps && m.dst.Overlaps(m.src) {
		f = exchange.InPlace
	}
	g, err := m.sharer.Share(gpu, m.dst, m.src, f, view.Bytes(m.extents))
	if g == nil {
		return false, err
	}
	if g.Leads() {
		if err := m.lead(g, gpu); err != nil {
			return true, err
		}
	}
	return true, m.sharer.Finish(m.dev)
}

func (m *move) lead(g *gpushare.Group, gpu device.GPU) error {
	if g.Flags.Has(exchange.InPlace) {
		return m.swapShared(g, gpu)
	}
	return eachPiece(g, func(to int, dst, src device.Span) error {
		if g.LeaderOf[to] != g.Leader {
			return nil
		}
		return m.dev.Copy(dst, src)
	})
}

// eachPiece calls f with all that the ranks move. Their extras are their extents.
func eachPiece(g *gpushare.Group, f func(to int, dst, src device.Span) error) error {
	size := len(g.Extras)
	within := func(e extent, s device.Span) bool { return e.at >= 0 && e.size >= 0 && e.at <= s.Size()-e.size }
	for to := range size {
		for from := range size {
			received, sent := view.As[extent](g.Extras[to])[size+from], view.As[extent](g.Extras[from])[to]
			if received.size != sent.size || !within(received, g.Firsts[to]) || !within(sent, g.Seconds[from]) {
				return exchange.ErrProtocol
			}
			if sent.size == 0 {
				continue
			}
			if err := f(to, received.of(g.Firsts[to], 1), sent.of(g.Seconds[from], 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

// swapShared moves in place. It reads chunk k of every piece before it writes any of them.
func (m *move) swapShared(g *gpushare.Group, gpu device.GPU) error {
	stage, err := m.sharer.Stage(gpu)
	if err != nil {
		return err
	}
	step, chunks := max(stage.Size()/(m.size*m.size)&^15, 1), 0
	err = eachPiece(g, func(_ int, dst, _ device.Span) error {
		chunks = max(chunks, chunksIn(dst.Size(), step))
		return nil
	})
	for k := g.Leader; k < chunks; k += g.Leaders {
		for pass := 0; err == nil && pass < 2; pass++ {
			slot := 0
			err = eachPiece(g, func(_ int, dst, src device.Span) error {
				chunk := extent{0, dst.Size()}.chunk(k, step)
				staged := stage.Slice(slot*step, slot*step+chunk.size)
				slot++
				if pass == 0 {
					return m.dev.Copy(staged, chunk.of(src, 1))
				}
				return m.dev.Copy(chunk.of(dst, 1), staged)
			})
		}
	}
	return err
}
