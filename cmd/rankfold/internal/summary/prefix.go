package summary

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// scannedCount is how many prefixes are made and written at a time.
const scannedCount = 1 << 20

// A Prefix is a plan of one fold, whose prefixes are wanted, on a set of one file and column. Its summary
// is of the last prefix, but counts all values.
type Prefix struct {
	*Plan
	Team      *collective.Team
	Set       *dataset.Set
	Exclusive bool
}

// folded returns how many values the last prefix holds.
func (p Prefix) folded() int {
	if p.Exclusive {
		return max(p.Set.Len()-1, 0)
	}
	return p.Set.Len()
}

// Stream gives write this rank's prefixes from lo to hi, in order and in bounded memory. The ranks' parts
// lie end to end, and unless the file is shared, rank 0's is everything. It is collective, and rank 0 gets the summary.
func (p Prefix) Stream(ctx context.Context, dev *gpu.Device, lo, hi int, write arrayio.PieceFunc) (Summary, error) {
	s, err := p.newStream(ctx, p.Team, dev)
	if err != nil {
		return Summary{}, err
	}
	o := cpu.Builtin(p.tasks[0].Kind, p.tasks[0].typ, op.Plain, op.Tree)
	before, err := p.coverBefore(ctx, s.folder, o, lo, hi)
	if err != nil {
		return Summary{}, err
	}
	var scratch device.Scratch
	size := p.typ.Size()
	scan := func(at int, data []byte) error {
		prefixes := scratch.Sized(len(data) / size * o.ElemSize)
		if err := s.scan(o, before, prefixes, data, p.typ, p.Exclusive); err != nil {
			return err
		}
		folded := data[:min(len(data), (p.folded()-at)*size)]
		s.tallyOf(0, at).add(census(p.typ, data[len(folded):]))
		return cmp.Or(s.add(dataset.Piece{At: at, Data: folded}), write(at, prefixes), arrayio.Stopped(ctx, p.Team))
	}
	err = p.Set.StreamPart(ctx, lo, hi, func(piece dataset.Piece) error {
		at := piece.At
		for data := range slices.Chunk(piece.Data, scannedCount*size) {
			if err := scan(at, data); err != nil {
				return err
			}
			at += scannedCount
		}
		return nil
	})
	if err != nil {
		return Summary{}, err
	}
	s.close()
	err = s.merge(ctx)
	return s.summary(0), err
}

// coverBefore is collective, and returns the cover of all values before lo. That takes a pass over each
// part that another follows.
func (p Prefix) coverBefore(ctx context.Context, f *folder, o *op.Op, lo, hi int) (*tree.Cover, error) {
	var own, before tree.Cover
	own.Reset(o.Rule(1), lo)
	before.Reset(o.Rule(1), 0)
	if !p.Set.Shared() {
		return &before, nil
	}
	if hi == p.Set.Len() {
		hi = lo
	}
	err := p.Set.StreamPart(ctx, lo, hi, func(piece dataset.Piece) error { return f.fold(o, &own, piece.Data, p.typ) })
	if err != nil {
		return nil, err
	}
	covers, err := agree.Gather(ctx, p.Team, send(&own))
	if err == nil {
		covers, err = agree.First(ctx, p.Team, covers)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range covers[:p.Team.Rank()] {
		before.Extend(c.Start, c.End, c.Totals)
	}
	return &before, nil
}

// OfArray returns all prefixes as a shared array. It is collective, and rank 0 gets the summary.
func (p Prefix) OfArray(ctx context.Context, place dataset.Place) (a anytype.Array, s Summary, err error) {
	if err := p.Set.Hold(ctx); err != nil {
		return nil, s, err
	}
	s.Count, s.Values = p.Set.Len(), make([]Value, len(p.tasks))
	t := p.tasks[0]
	if t.estimate != 0 {
		if a, err = p.Set.Array(ctx, 0, op.Float64, place); err != nil {
			return nil, s, err
		}
		if err := cmp.Or(p.fill(ctx, &s, a.Slice(0, p.folded())), a.Free(ctx)); err != nil {
			return nil, s, err
		}
	}
	place.Writable = true
	if a, err = p.Set.Array(ctx, 0, t.typ, place); err != nil {
		return nil, s, err
	}
	if s.Missing, s.Infinities, err = arrayio.Census(ctx, a.Erased(), t.typ); err != nil {
		return nil, s, err
	}
	if err := a.PrefixOf(ctx, a, t.Kind, p.Exclusive); err != nil {
		return nil, s, err
	}
	last := make([]byte, t.typ.Size())
	if a.Len() == 0 {
		last, err = a.Reduce(ctx, t.Kind)
	} else if p.Team.Rank() == 0 {
		err = a.Get(ctx, last, a.Len()-1)
	}
	s.Values[0].Data = last
	return a, s, err
}
