package snapshot

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
)

// A Stager makes the snapshots of one membership. Its methods are collective, and after an error it must
// not be used again: it would overwrite the last snapshot that all have.
type Stager struct {
	team  *collective.Team
	store *Store
	plan  *Plan

	holding  recovery.Holding
	size     int      // of a slot
	extents  []extent // in a slot, of each value or of this rank's run of each array
	piece    extent   // this rank's own
	forwards []forward
	views    [len(Store{}.slots)][]Item // each slot as state
}

// A forward is this rank's part in making one more copy of every piece.
type forward struct {
	counts         []int // of the bytes for each rank
	sent, received extent
}

// NewStager places that many copies of a plan's pieces on the team's ranks, which are the sites.
func NewStager(team *collective.Team, store *Store, plan *Plan, sites []recovery.Site, copies int) *Stager {
	rank := team.Rank()
	sites = slices.Clone(sites)
	for owner := range sites {
		_, size := plan.runs(owner)
		sites[owner].Owns = size > 0
	}
	placement := recovery.Place(sites, copies)
	s := &Stager{team: team, store: store, plan: plan, holding: placement.Holding(rank)}

	var runs []extent
	s.extents, s.piece.at = plan.values()
	runs, s.piece.size = plan.runs(rank)
	for i, f := range plan.Fields {
		if f.IsArray {
			s.extents[i] = extent{s.piece.at + runs[i].at, runs[i].size}
		}
	}

	pieces := placement.Wards(0, rank)
	s.size = plan.end(pieces)
	for c := 1; c < len(placement) && s.holding.Total > 0; c++ {
		pieces = append(pieces, placement.Wards(c, rank)...)
		f := forward{counts: make([]int, len(sites)), received: extent{s.size, plan.end(pieces) - s.size}}
		if holder := placement[c][rank]; holder >= 0 {
			f.counts[holder], f.sent = s.piece.size, s.piece
		}
		s.forwards = append(s.forwards, f)
		s.size += f.received.size
	}
	return s
}

// Stage makes a snapshot of items, which the plan describes. It returns once this rank has its part.
func (s *Stager) Stage(ctx context.Context, stamp recovery.Stamp, items []Item) error {
	slot, err := s.vacate(ctx)
	if err != nil {
		return err
	}
	if err := CopyState(ctx, s.views[slot], items, signature.OutMySync); err != nil {
		return err
	}
	return s.replicate(ctx, slot, stamp)
}

// vacate returns the slot for the next snapshot.
func (s *Stager) vacate(ctx context.Context) (slot int, err error) {
	slot = s.store.Holdings.Vacate()
	memory := &s.store.slots[slot]
	if memory.plan == s.plan {
		return slot, nil
	}
	if err := memory.adopt(s.plan, s.size); err != nil {
		return 0, err
	}
	s.views[slot] = make([]Item, len(s.plan.Fields))
	for i, f := range s.plan.Fields {
		view := Item{Name: f.Name, Elem: f.elem(), Bytes: s.extents[i].of(memory.bytes())}
		if f.IsArray {
			view.Array, err = (*engine.Team)(s.team).Wrap(ctx, view.Elem, engine.Buffer{Span: device.HostSpan(view.Bytes)})
			if err != nil {
				return 0, err
			}
		}
		s.views[slot][i] = view
	}
	return slot, nil
}

// replicate sends this rank's piece to its other holders, and records the snapshot as held.
func (s *Stager) replicate(ctx context.Context, slot int, stamp recovery.Stamp) error {
	memory := s.store.slots[slot].bytes()
	for _, f := range s.forwards {
		if _, _, err := collective.AllToAllV(ctx, s.team, f.received.of(memory), f.sent.of(memory), f.counts); err != nil {
			return err
		}
	}
	s.holding.Stamp = stamp
	s.store.Holdings[slot] = s.holding
	return nil
}

// View returns a snapshot that this stager has made, as state that is only to be read.
func (s *Stager) View(stamp recovery.Stamp) []Item { return s.views[s.store.Holdings.Find(stamp)] }

// CopyState is collective, and copies between states with the same fields, in any layouts and on any devices.
func CopyState(ctx context.Context, dst, src []Item, options signature.Options) error {
	for i := range dst {
		if dst[i].Array == nil {
			copy(dst[i].Bytes, src[i].Bytes)
		} else if err := engine.Copy(ctx, dst[i].Array, src[i].Array, options); err != nil {
			return err
		}
	}
	return nil
}
