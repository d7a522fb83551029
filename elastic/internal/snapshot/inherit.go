package snapshot

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
)

// A Source is a snapshot of an earlier membership, and where the new one's ranks hold it.
type Source struct {
	recovery.Choice
	Plan      *Plan
	Survivors []recovery.Survivor
}

// Inherit stages an earlier snapshot again, under a new stamp. The ranks lay open what they hold of
// it, and each gets its own runs from there.
func (s *Stager) Inherit(ctx context.Context, stamp recovery.Stamp, src *Source) error {
	var old []byte
	if i := s.store.Holdings.Find(src.Stamp); i >= 0 {
		old = s.store.slots[i].bytes()
	}
	slot, err := s.vacate(ctx)
	if err != nil {
		return err
	}
	memory := s.store.slots[slot].bytes()

	values := extent{0, s.plan.end(nil)}
	if s.team.Rank() == src.Witness {
		copy(values.of(memory), old)
	}
	if err := collective.Broadcast(ctx, s.team, values.of(memory), src.Witness); err != nil {
		return err
	}

	held, err := collective.Wrap(ctx, s.team, old)
	if err != nil {
		return err
	}
	for owner := range src.Holders {
		if err := s.getRuns(ctx, memory, held, src, owner); err != nil {
			return err
		}
	}
	if err := held.Free(ctx); err != nil {
		return err
	}
	return s.replicate(ctx, slot, stamp)
}

// getRuns gets what this rank now owns of an old piece. held is the ranks' old slots, end to end.
func (s *Stager) getRuns(ctx context.Context, memory []byte, held *collective.Array[byte], src *Source, owner int) error {
	rank := s.team.Rank()
	piece := -1 // where it starts in held; most pieces have nothing for this rank
	runs, _ := src.Plan.runs(owner)
	for i, f := range s.plan.Fields {
		if !f.IsArray {
			continue
		}
		theirs, mine := src.Plan.Bounds[i][owner:], s.plan.Bounds[i][rank:]
		lo, hi := max(theirs[0], mine[0]), min(theirs[1], mine[1])
		if lo >= hi {
			continue
		}
		if piece < 0 {
			piece = src.locate(owner, rank)
		}
		dst := extent{s.extents[i].at + (lo-mine[0])*f.Size, (hi - lo) * f.Size}
		if err := held.Get(ctx, dst.of(memory), piece+runs[i].at+(lo-theirs[0])*f.Size); err != nil {
			return err
		}
	}
	return nil
}

// locate returns where a reader finds a piece, if the ranks' slots lie end to end. It prefers its own copy.
func (src *Source) locate(owner, reader int) (at int) {
	holders := src.Holders[owner]
	holder := holders[reader%len(holders)]
	if slices.Contains(holders, reader) {
		holder = reader
	}
	for rank := range holder {
		if pieces, staged := src.piecesOf(rank); staged {
			at += src.Plan.end(pieces)
		}
	}
	pieces, _ := src.piecesOf(holder)
	return at + src.Plan.end(pieces[:slices.Index(pieces, owner)])
}

func (src *Source) piecesOf(rank int) (pieces []int, staged bool) {
	holdings := &src.Survivors[rank].Holdings
	if i := holdings.Find(src.Stamp); i >= 0 {
		return holdings[i].Pieces, true
	}
	return nil, false
}
