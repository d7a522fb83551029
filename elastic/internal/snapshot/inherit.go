package snapshot

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
)

// An Estate is a snapshot of an earlier membership, and where the new one's ranks hold it.
type Estate struct {
	recovery.Choice
	Plan      *Plan
	Survivors []recovery.Survivor
}

// Inherit stages an earlier snapshot again, under a new stamp. The ranks lay open what they hold of
// it, and each gets its own runs from there.
func (s *Stager) Inherit(ctx context.Context, stamp recovery.Stamp, e *Estate) error {
	var old []byte
	if i := s.store.Shelf.Find(e.Stamp); i >= 0 {
		old = s.store.slots[i].bytes()
	}
	slot, err := s.vacate(ctx)
	if err != nil {
		return err
	}
	memory := s.store.slots[slot].bytes()

	values := extent{0, s.plan.end(nil)}
	if s.team.Rank() == e.Witness {
		copy(values.of(memory), old)
	}
	if err := collective.Broadcast(ctx, s.team, values.of(memory), e.Witness); err != nil {
		return err
	}

	held, err := collective.Wrap(ctx, s.team, old)
	if err != nil {
		return err
	}
	for owner := range e.Holders {
		if err := s.getRuns(ctx, memory, held, e, owner); err != nil {
			return err
		}
	}
	if err := held.Free(ctx); err != nil {
		return err
	}
	return s.replicate(ctx, slot, stamp)
}

// getRuns gets what this rank now owns of an old piece. held is the ranks' old slots, end to end.
func (s *Stager) getRuns(ctx context.Context, memory []byte, held *collective.Array[byte], e *Estate, owner int) error {
	rank := s.team.Rank()
	piece := -1 // where it starts in held; most pieces have nothing for this rank
	runs, _ := e.Plan.runs(owner)
	for i, f := range s.plan.Fields {
		if !f.IsArray {
			continue
		}
		theirs, mine := e.Plan.Bounds[i][owner:], s.plan.Bounds[i][rank:]
		lo, hi := max(theirs[0], mine[0]), min(theirs[1], mine[1])
		if lo >= hi {
			continue
		}
		if piece < 0 {
			piece = e.locate(owner, rank)
		}
		dst := extent{s.extents[i].at + (lo-mine[0])*f.Size, (hi - lo) * f.Size}
		if err := held.Get(ctx, dst.of(memory), piece+runs[i].at+(lo-theirs[0])*f.Size); err != nil {
			return err
		}
	}
	return nil
}

// locate returns where a reader finds a piece, if the ranks' slots lie end to end. It prefers its own copy.
func (e *Estate) locate(owner, reader int) (at int) {
	holders := e.Holders[owner]
	holder := holders[reader%len(holders)]
	if slices.Contains(holders, reader) {
		holder = reader
	}
	for rank := range holder {
		if pieces, staged := e.piecesOf(rank); staged {
			at += e.Plan.end(pieces)
		}
	}
	pieces, _ := e.piecesOf(holder)
	return at + e.Plan.end(pieces[:slices.Index(pieces, owner)])
}

func (e *Estate) piecesOf(rank int) (pieces []int, staged bool) {
	shelf := &e.Survivors[rank].Shelf
	if i := shelf.Find(e.Stamp); i >= 0 {
		return shelf[i].Pieces, true
	}
	return nil, false
}
