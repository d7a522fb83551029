package engine

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// Broadcast copies root's buffer to the others'.
func (t *Team) Broadcast(ctx context.Context, e *elem.Info, buffer *Buffer, root int) error {
	n, invalid := buffer.Size(), firstError(e.Err, buffer.Err, t.checkRank("the root", root))
	return t.run(ctx, moveSignature(signature.Broadcast, e, n, root), invalid, func(c *call) error {
		var m move
		m.prepare(c)
		m.shape, m.root, m.gives = moveShape{oneToAll, n}, root, c.rank == root
		m.receives[root], m.joinedAt[root] = extent{0, n}, 0
		for peer := 0; c.rank == root && peer < c.size; peer++ {
			m.sends[peer] = extent{0, n}
		}
		return m.run(buffer, buffer)
	})
}

// A family is a rank's place in a tree.
type family struct {
	parent   int // -1 at the top
	children [4]int
	count    int // of the children
}

// adopt adds this rank's place in a tree of n nodes, each with up to fanOut children. The nodes are
// numbered from the top, level by level.
func (f *family) adopt(node, n, fanOut int, rankOf func(node int) int) {
	if node > 0 {
		f.parent = rankOf((node - 1) / fanOut)
	}
	for child := fanOut*node + 1; child <= fanOut*(node+1) && child < n; child++ {
		f.children[f.count] = rankOf(child)
		f.count++
	}
}

// familyOf places a rank in a broadcast. One rank of each host, the root on its own, is in a tree
// of hosts. That rank is the top of a binary tree of its host's ranks.
func familyOf(rank, root int, hosts *exchange.Hosts, hostFanOut int) family {
	topOf := func(host int) int {
		if host == hosts.Of[root] {
			return root
		}
		return hosts.Ranks[host][0]
	}
	f, host := family{parent: -1}, hosts.Of[rank]
	if n, first := len(hosts.Ranks), hosts.Of[root]; rank == topOf(host) {
		f.adopt((host-first+n)%n, n, hostFanOut, func(node int) int { return topOf((first + node) % n) })
	}
	ranks := hosts.Ranks[host]
	n, first := len(ranks), slices.Index(ranks, topOf(host))
	f.adopt((slices.Index(ranks, rank)-first+n)%n, n, 2, func(node int) int { return ranks[(first+node)%n] })
	return f
}

// broadcast passes frames down those trees, so that no host sends more than hostFanOut times the buffer.
func (m *move) broadcast(hostFanOut int) error {
	f := familyOf(m.rank, m.root, m.team.topology.hosts, hostFanOut)
	mirror, dev := m.mirrorFor(m.dev)
	m.dev = dev
	nothing := func(int) error { return nil }
	p := pipeline{chunks: chunksIn(m.dst.Size(), m.peers.Frame), pieces: 1, work: nothing, accept: nothing}
	p.pieceOf = func(_, k int) piece {
		chunk := m.pieceOf(m.root, k).dst
		if m.rank == m.root {
			return piece{src: chunk}
		}
		return piece{dst: chunk}
	}
	p.post = func(k int) error {
		if mirror != nil {
			return m.passDown(&f, mirror.at(0, k))
		}
		return m.passDown(&f, p.pieceOf(0, k))
	}
	var steady device.Span
	if m.rank == m.root {
		steady = m.dst
	}
	return mirror.run(m.peers, m.dev, &p, steady)
}

func (m *move) passDown(f *family, chunk piece) error {
	if f.parent < 0 {
		return m.sendToChildren(f, chunk.src)
	}
	if f.count == 0 {
		return m.peers.Receive(m.dev, f.parent, chunk.dst)
	}
	frame, err := m.peers.Expect(f.parent, chunk.dst.Size())
	if err != nil {
		return err
	}
	if err := m.sendToChildren(f, device.HostSpan(frame)); err != nil {
		return err
	}
	err = m.dev.Copy(chunk.dst, device.HostSpan(frame))
	m.peers.Release(f.parent)
	return err
}

func (m *move) sendToChildren(f *family, chunk device.Span) error {
	for _, child := range f.children[:f.count] {
		if err := m.peers.Send(m.dev, child, chunk); err != nil {
			return err
		}
	}
	return nil
}
