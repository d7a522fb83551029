package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

// A move is a call that only moves data. It says, for each peer and for this rank itself, which bytes
// of src go there and which bytes of dst come from there.
type move struct {
	*call
	*moveSpace
	shape    moveShape
	dev      device.Device
	dst, src device.Span
	mirror   *mirror // nil unless dev stands in for a GPU
	root     int     // of a broadcast
	swaps    bool    // a dst that overlaps src gets other ranks' bytes in place of those that it gives

	// If the call is eager, the exchange joins the whole src of each rank that gives one.
	gives bool
}

// A moveSpace is the scratch of moves.
type moveSpace struct {
	extents         []extent // sends, then receives
	sends, receives []extent
	joinedAt        []int // by rank, where its bytes for this rank lie among those that the exchange joins
	offsets         offsets

	staged, results device.Scratch
}

// prepare makes m a move of nothing, which is never eager. It works in place, because a result
// would be built aside and copied.
func (m *move) prepare(c *call) {
	s := workspaceOf[moveSpace](c)
	if s.extents == nil {
		s.extents, s.joinedAt = make([]extent, 2*c.size), make([]int, c.size)
		s.sends, s.receives = s.extents[:c.size], s.extents[c.size:]
	}
	clear(s.extents)
	m.call, m.moveSpace = c, s
	m.shape.totalBytes = -1
}

// run carries out the move.
func (m *move) run(dst, src *Buffer) (err error) {
	m.dst, m.src = dst.Span, src.Span
	if m.dev, err = m.devices.on(dst.GPU, src.GPU); err != nil {
		return err
	}
	if m.recorder != nil {
		m.trace()
	}
	gpu := m.gpuToShare(dst, src)
	f := offer(m.shape.isSmall(&m.team.topology), gpu != nil)
	if f.Has(exchange.Deferred) {
		f, err = m.exchange(f, nil)
	} else {
		f, err = m.eager(f)
	}
	if err != nil {
		return err
	}
	return m.proceed(f, gpu)
}

// proceed goes on from an opening exchange that has ended with the flags f.
func (m *move) proceed(f exchange.Flags, gpu device.GPU) error {
	switch chooseForMove(m.shape, f, &m.team.topology) {
	case eager:
		return nil
	case eagerRepeat:
		f, err := m.eager(0)
		if err == nil && f.Has(exchange.Deferred) {
			return exchange.ErrProtocol
		}
		return err
	case direct:
		return m.direct()
	case directByHost:
		return m.directByHost()
	case treeOfHosts:
		return m.broadcast(2)
	case chainOfHosts:
		return m.broadcast(1)
	}
	if shared, err := m.gpuShared(gpu); shared || err != nil {
		return err
	}
	return m.proceed(f|exchange.OnHost, nil)
}

// eager gives every rank all that is sent, and each picks its part, unless some rank defers.
func (m *move) eager(f exchange.Flags) (_ exchange.Flags, err error) {
	var mine []byte
	if m.gives {
		if mine, err = m.staged.Read(m.dev, m.src); err != nil {
			return f, err
		}
	}
	all, f, err := m.concat(f, mine, m.shape.totalBytes)
	onlyReads := m.shape.pattern == oneToAll && m.rank == m.root
	if err != nil || f.Has(exchange.Deferred) || onlyReads {
		return f, err
	}
	return f, m.results.Write(m.dev, m.dst, func(dst []byte) {
		for from, e := range m.receives {
			if e.size > 0 {
				copy(dst[e.at:e.end()], all[m.joinedAt[from]:])
			}
		}
	})
}

// pieceOf returns the k-th frame's worth of what comes from a rank, and of what goes to it.
func (m *move) pieceOf(rank, k int) piece {
	return piece{m.receives[rank].chunk(k, m.peers.Frame).of(m.dst, 1), m.sends[rank].chunk(k, m.peers.Frame).of(m.src, 1)}
}

// stream runs a pipeline whose stages take each peer's piece from at, and copy with m.dev. It is safe
// in place, since a chunk is sent before the same chunk is received.
func (m *move) stream(send, receive func(k int) error) error {
	own := m.dev // what a rank keeps does not leave its device
	p := pipeline{pieces: m.size, post: send, accept: receive}
	p.pieceOf = func(rank, k int) piece {
		if rank == m.rank {
			return piece{}
		}
		return m.pieceOf(rank, k)
	}
	p.work = func(k int) error {
		kept := m.pieceOf(m.rank, k)
		return own.Copy(kept.dst, kept.src)
	}
	for _, e := range m.extents {
		p.chunks = max(p.chunks, chunksIn(e.size, m.peers.Frame))
	}
	m.mirror, m.dev = m.mirrorFor(m.dev)
	return m.mirror.run(m.peers, m.dev, &p, steadyOf(m.dst, m.src))
}

func (m *move) at(peer, k int) piece {
	if m.mirror != nil {
		return m.mirror.at(peer, k)
	}
	return m.pieceOf(peer, k)
}

func (m *move) direct() error {
	return m.stream(func(k int) error {
		return m.peers.Each(func(peer int) error { return m.peers.Send(m.dev, peer, m.at(peer, k).src) })
	}, func(k int) error {
		return m.peers.Each(func(peer int) error { return m.peers.Receive(m.dev, peer, m.at(peer, k).dst) })
	})
}

// directByHost sends a rank's piece once to each other host, whose proxy passes it on.
func (m *move) directByHost() error {
	return m.stream(func(k int) error {
		return m.peers.Each(func(peer int) error {
			if !m.relay.hearsDirectly(m.team.topology.hosts, peer) {
				return nil
			}
			return m.peers.Send(m.dev, peer, m.at(peer, k).src)
		})
	}, func(k int) error {
		return m.relay.receiveFromAll(m.dev, func(from int) device.Span { return m.at(from, k).dst })
	})
}

func (m *move) trace() {
	size := int(m.sig.ElemSize)
	in := trace.Operand{Device: m.dev, Span: m.src, ElemSize: size, Scope: trace.PerRank}
	out := trace.Operand{Device: m.dev, Span: m.dst, ElemSize: size, Scope: trace.PerRank}
	if m.shape.pattern != anyToAny {
		in.Scope, in.First, out.Scope = trace.Shared, m.receives[m.rank].at/size, trace.Common
	}
	if m.shape.pattern == oneToAll && m.rank != m.root {
		in.Span = device.Span{}
	}
	m.recorder.Input(in)
	m.recorder.Result(out)
}
