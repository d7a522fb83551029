package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// In a large reduction across ranks, each rank owns a stripe of the columns. Chunk by chunk, all
// send it their rows' part of that stripe, it folds them straight out of the frames, and it writes
// the results straight into the frames that go back. A rank sends (ranks-1)/ranks of a row each way.
// With several rows, it sends their cover instead.

// A sender gives an owner the rows of some consecutive ranks: its own, or as a proxy those of its run.
type sender struct {
	rank  int
	ranks extent
}

// stripe returns the columns that a rank owns.
func (r *columns) stripe(rank int) extent {
	if r.bounds != nil {
		return r.bounds.extent(rank)
	}
	at := layout.EvenStart(r.width, r.size, rank)
	return extent{at, layout.EvenStart(r.width, r.size, rank+1) - at}
}

// receives reports whether a rank gets the results of other ranks' stripes.
func (r *columns) receives(rank int) bool { return r.receiver == everyone || r.receiver == rank }

// isBare reports whether some ranks' rows travel as elements, and not as a cover of partials.
func (r *columns) isBare(ranks extent) bool { return r.rows == nil && ranks.size == 1 }

// columnBytes returns the bytes in which one column of some ranks' rows travels.
func (r *columns) columnBytes(ranks extent) int {
	if r.isBare(ranks) {
		return r.op.ElemSize
	}
	rows := r.rowsOf(ranks)
	return r.op.Rule(1).Count(rows.at, rows.end()) * r.op.PartialSize
}

// widestColumn returns the most that one column takes up in a rank's frame.
func (r *columns) widestColumn() int {
	widest := r.op.ElemSize
	for rank := 0; r.rows != nil && rank < r.size; rank++ {
		widest = max(widest, r.columnBytes(extent{rank, 1}))
	}
	return widest
}

// A tile is one chunk of one stripe. Its piece is this rank's bare row and its results there, if it has them.
type tile struct {
	extent
	piece
}

func (r *columns) tileOf(owner, chunk int) tile {
	t := tile{extent: r.stripe(owner).chunk(chunk, r.step)}
	if r.mirror != nil {
		t.piece = r.mirror.at(owner, chunk)
	} else {
		t.piece = r.pieceOf(owner, t.extent)
	}
	return t
}

func (r *columns) pieceOf(owner int, part extent) (p piece) {
	if r.rows == nil {
		p.src = part.of(r.src, r.op.ElemSize)
	}
	if r.receives(r.rank) || r.receiver == owners && owner == r.rank {
		p.dst = extent{part.at - r.wanted.at, part.size}.of(r.dst, r.op.ElemSize)
	}
	return p
}

// stream runs the pipeline in which each rank folds its stripe. post sends this rank's rows of a chunk,
// and accept receives its results. No column takes up more than columnBytes in a frame.
func (r *columns) stream(columnBytes int, post, accept func(chunk int) error) error {
	defer r.forget()
	r.step = r.peers.Frame / columnBytes
	p := pipeline{
		pieces: r.size, pieceOf: func(owner, chunk int) piece { return r.pieceOf(owner, r.stripe(owner).chunk(chunk, r.step)) },
		post: post, work: func(chunk int) error { return r.foldStripe(r.tileOf(r.rank, chunk)) }, accept: accept,
	}
	for rank := range r.size {
		p.chunks = max(p.chunks, chunksIn(r.stripe(rank).size, r.step))
	}
	if r.rows == nil { // several rows are better folded where they are
		r.mirror, r.dev = r.mirrorFor(r.dev)
	}
	return r.mirror.run(r.peers, r.dev, &p, steadyOf(r.dst, r.src))
}

func (r *columns) striped(columnBytes int) error {
	r.senders, r.receivers = r.senders[:0], r.receivers[:0]
	for rank := range r.size {
		r.senders = append(r.senders, sender{rank, extent{rank, 1}})
		if r.receives(rank) || rank == r.rank && r.receiver == owners {
			r.receivers = append(r.receivers, rank)
		}
	}
	return r.stream(columnBytes, func(chunk int) error {
		return r.peers.Each(func(owner int) error { return r.contribute(r.peers, owner, r.tileOf(owner, chunk)) })
	}, func(chunk int) error {
		if !r.receives(r.rank) {
			return nil
		}
		return r.peers.Each(func(owner int) error { return r.peers.Receive(r.dev, owner, r.tileOf(owner, chunk).dst) })
	})
}

// contribute sends this rank's rows of a tile.
func (r *columns) contribute(via *exchange.Peers, to int, t tile) error {
	if t.size == 0 {
		return nil
	}
	if r.rows == nil {
		return via.Send(r.dev, to, t.src)
	}
	r.cover.Reset(r.op.Rule(t.size), r.ownRows().at)
	if err := r.foldRows(&r.cover, t.extent); err != nil {
		return err
	}
	return via.Send(r.devices.host, to, device.HostSpan(r.cover.Totals()))
}

// foldStripe folds one chunk of this rank's stripe, and sends the results.
func (r *columns) foldStripe(t tile) error {
	if t.size == 0 {
		return nil
	}
	r.srcs, r.dsts = r.srcs[:0], r.dsts[:0]
	for _, s := range r.senders {
		src, err := r.await(r.peers, s, t)
		if err != nil {
			return err
		}
		r.srcs = append(r.srcs, src)
	}
	for i, rank := range r.receivers {
		columnBytes := r.op.ElemSize
		if r.prefix {
			columnBytes = r.prefixBytes(r.senders[i].ranks)
		}
		dst, err := r.room(r.peers, rank, t, columnBytes)
		if err != nil {
			return err
		}
		r.dsts = append(r.dsts, dst)
	}

	if err := r.foldFrames(t); err != nil {
		return err
	}
	if err := r.dev.Wait(); err != nil {
		return err
	}
	for i, rank := range r.receivers {
		r.commit(r.peers, rank, r.dsts[i])
	}
	for i, s := range r.senders {
		r.release(r.peers, s.rank, r.srcs[i])
	}
	return nil
}

// await returns what a sender gives of a tile. This rank's several rows are not in one span.
func (r *columns) await(via *exchange.Peers, s sender, t tile) (device.Span, error) {
	size := t.size * r.columnBytes(s.ranks)
	switch {
	case s.rank == r.rank && r.rows == nil:
		return t.src, nil
	case s.rank == r.rank || size == 0:
		return device.Span{}, nil
	}
	frame, err := via.Expect(s.rank, size)
	return device.HostSpan(frame), err
}

// release is done with what await has returned.
func (r *columns) release(via *exchange.Peers, from int, src device.Span) {
	if from != r.rank && src.Size() > 0 {
		via.Release(from)
	}
}

// room returns where to write what a rank gets of a tile.
func (r *columns) room(via *exchange.Peers, to int, t tile, columnBytes int) (device.Span, error) {
	switch {
	case to == r.rank:
		return t.dst, nil
	case columnBytes == 0:
		return device.Span{}, nil
	}
	frame, err := via.Reserve(to, t.size*columnBytes)
	return device.HostSpan(frame), err
}

// commit sends what room has returned.
func (r *columns) commit(via *exchange.Peers, to int, dst device.Span) {
	if to != r.rank && dst.Size() > 0 {
		via.Commit(to)
	}
}

// foldFrames turns srcs into dsts: on the device if all rows are bare, and otherwise through a cover.
func (r *columns) foldFrames(t tile) error {
	if r.rows == nil && len(r.senders) == r.size {
		return r.combine()
	}
	r.cover.Reset(r.op.Rule(t.size), 0)
	if r.prefix {
		return r.foldPrefixes(t)
	}
	for i, s := range r.senders {
		if err := r.addToCover(s, t, r.srcs[i]); err != nil {
			return err
		}
	}
	results := r.results.Sized(t.size * r.op.ElemSize)
	err := finishCover(r.op, &r.cover, results, r.leaves(), &r.partials)
	for i := 0; err == nil && i < len(r.dsts); i++ {
		err = r.dev.Copy(r.dsts[i], device.HostSpan(results))
	}
	return err
}

// addToCover adds what await has returned.
func (r *columns) addToCover(s sender, t tile, src device.Span) error {
	switch {
	case r.isBare(s.ranks):
		return r.dev.FoldRows(r.op, &r.cover, src, 1, src.Size())
	case s.rank == r.rank:
		return r.foldRows(&r.cover, t.extent)
	}
	rows := r.rowsOf(s.ranks)
	r.cover.Extend(rows.at, rows.end(), src.Bytes())
	return nil
}
