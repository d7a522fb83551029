package engine

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// With few bins, the pairs need not travel. A rank that knows how many of a bin's leaves the lower ranks
// hold can total the blocks of its own, as it would for an array. The bins are shared out evenly, and
// each rank merges the covers of its share, on the host.

// binCovers are the covers that all ranks have sent for this rank's share of the bins.
type binCovers struct {
	site   // on the host
	op     *op.Op
	width  int
	keys   device.Words // the bins of the share that have any leaves
	share  extent
	counts []int    // by rank, and then by bin of the share
	totals [][]byte // by rank, those of its covers, end to end
}

// sendCovers is collective, and is for groups of this rank's own pairs.
func (g *groups) sendCovers(bins int) *binCovers {
	host, even := g.on(nil), layout.Even(bins, g.size)
	shareOf := func(rank int) extent { return runOf(&even, rank) }
	m := &binCovers{site: host, op: g.op, width: g.width, share: shareOf(g.rank), keys: device.Words{Type: op.Int64}}
	counts, ends := g.countsOf(bins), host.takeInts(bins)
	if !g.ok() {
		return m
	}
	copy(ends, counts)
	g.sumsUpTo(ends)

	blocks, sends := offsets{0}, make([]int, g.size)
	for rank := range g.size {
		share, before := shareOf(rank), len(blocks)
		for bin := share.at; bin < share.end() && g.ok(); bin++ {
			for leaf := ends[bin] - counts[bin]; leaf < ends[bin]; {
				length := tree.BlockLen(leaf, ends[bin])
				blocks = append(blocks, blocks.total()+length)
				leaf += length
			}
		}
		sends[rank] = len(blocks) - before
	}
	totalBytes := m.width * g.op.PartialSize
	f := device.SegmentFold{Width: m.width, Order: g.order, Partials: true}
	f.Offsets = device.Words{Type: op.Int64, Span: g.bring(bufferOf(blocks))}
	totals := g.take(sum(sends) * totalBytes)
	g.do(func() error { return g.dev.FoldSegments(g.op, totals, g.values, &f) })

	receives := g.swapCounts(sends)
	received := host.take(sum(receives) * totalBytes)
	g.moveCounts(host.buffer(received), g.buffer(totals), receives, sends, totalBytes)
	m.counts = host.takeInts(g.size * m.share.size)
	g.moveExtents(bufferOf(m.counts), bufferOf(counts), func(rank int) extent { return extent{rank * m.share.size, m.share.size} }, shareOf, 8)
	if g.ok() {
		m.sortOut(received.Bytes(), receives)
	}
	return m
}

func (s site) takeInts(n int) []int { return view.As[int](s.take(8 * n).Bytes()) }

// countsOf returns how many of this rank's pairs each bin has.
func (g *groups) countsOf(bins int) []int {
	host := g.on(nil)
	keys := device.Words{Type: g.keys.Type, Span: host.bring(g.buffer(g.keys.Span))}
	offsets := device.Words{Type: g.offsets.Type, Span: host.bring(g.buffer(g.offsets.Span))}
	counts := host.takeInts(bins)
	clear(counts)
	for i := 0; g.ok() && i < keys.Len(); i++ {
		counts[keys.At(i)] = offsets.At(i+1) - offsets.At(i)
	}
	return counts
}

// sortOut notes which totals are whose, and which bins have leaves.
func (m *binCovers) sortOut(received []byte, blocks []int) {
	for _, count := range blocks {
		size := count * m.width * m.op.PartialSize
		m.totals = append(m.totals, received[:size])
		received = received[size:]
	}
	var keys []int
	for i := range m.share.size {
		for rank := range m.size {
			if m.counts[rank*m.share.size+i] > 0 {
				keys = append(keys, m.share.at+i)
				break
			}
		}
	}
	m.keys.Span = bufferOf(keys).Span
}

// fold writes a row of results for each key. seeds are as in a device.SegmentFold.
func (m *binCovers) fold(results, seeds device.Span) {
	if m.keys.Len() == 0 {
		return
	}
	rule, rowBytes := m.op.Rule(m.width), m.width*m.op.ElemSize
	var cover tree.Cover
	scratch := make([]byte, 2*rule.Size)
	for k := 0; m.ok() && k < m.keys.Len(); k++ {
		cover.Reset(rule, 0)
		for rank, totals := range m.totals {
			end := cover.End() + m.counts[rank*m.share.size+m.keys.At(k)-m.share.at]
			size := rule.Count(cover.End(), end) * rule.Size
			cover.Extend(cover.End(), end, totals[:size])
			m.totals[rank] = totals[size:]
		}
		row := extent{k, 1}
		finishSeeded(m.op, &cover, row.of(results, rowBytes).Bytes(), row.of(seeds, min(rowBytes, seeds.Size())).Bytes(), scratch)
	}
}
