// Package recovery decides where the copies of a commit go, which a member keeps, and from which a new
// membership goes on. It moves no data.
//
// A snapshot is one membership's copy of a commit. Its arrays are cut into pieces, one for each rank
// that has elements, and a member has staged it once it holds its own piece and its copies of others.
// A commit returns only after all members have staged it, and each keeps the snapshot before until then.
// So whatever has returned is among the snapshots that every survivor has staged.
package recovery

import (
	"cmp"
	"slices"
)

// A Stamp names a snapshot. Each membership first stages again the commit from which it goes on, so
// one commit may have several. The zero value names none.
type Stamp struct {
	Epoch  uint64 // of the membership
	Commit uint64
}

// Compare orders stamps from old to new.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.Commit, other.Commit))
}

// A Holding is what a member has of a snapshot.
type Holding struct {
	Stamp  Stamp
	Pieces []int // each named by its owner's rank at the time
	Total  int   // the pieces of the whole snapshot
}

// Holdings are what a member has in its two slots, either of which may be empty.
type Holdings [2]Holding

// Find returns the slot of a snapshot, or -1.
func (hs *Holdings) Find(stamp Stamp) int {
	return slices.IndexFunc(hs[:], func(h Holding) bool { return h.Stamp == stamp && stamp != Stamp{} })
}

// Retain forgets all snapshots but the one that a membership has chosen.
func (hs *Holdings) Retain(chosen Stamp) {
	for slot := range hs {
		if hs[slot].Stamp != chosen {
			hs[slot] = Holding{}
		}
	}
}

// Vacate empties the slot of the older snapshot, and returns it. The newer must have been chosen, or
// have been staged by all.
func (hs *Holdings) Vacate() (slot int) {
	if hs[1].Stamp.Compare(hs[0].Stamp) < 0 {
		slot = 1
	}
	hs[slot] = Holding{}
	return slot
}

// A Survivor is a member of a new membership.
type Survivor struct {
	Since    uint64 // the epoch from which it has been in every membership; it has missed what came before
	Holdings Holdings
}

func (s *Survivor) tookPartIn(stamp Stamp) bool { return s.Since <= stamp.Epoch }

// A Choice is a whole snapshot, and where to find it.
type Choice struct {
	Stamp   Stamp
	Witness int           // a rank that has staged it
	Holders map[int][]int // by piece, the ranks that have it
}

// Choose returns the newest commit that every survivor has staged, or false if there is none or it has
// lost a piece. Survivors are in rank order.
func Choose(survivors []Survivor) (Choice, bool) {
	stamps := stagedByAll(survivors)
	for _, stamp := range stamps {
		if stamp.Commit != stamps[0].Commit {
			break
		}
		if choice, whole := locate(survivors, stamp); whole {
			return choice, true
		}
	}
	return Choice{}, false
}

// stagedByAll returns, newest first, the snapshots that all survivors of their memberships have staged.
func stagedByAll(survivors []Survivor) (stamps []Stamp) {
	for _, s := range survivors {
		for _, h := range s.Holdings {
			if s.tookPartIn(h.Stamp) {
				stamps = append(stamps, h.Stamp)
			}
		}
	}
	slices.SortFunc(stamps, func(a, b Stamp) int { return b.Compare(a) })
	return slices.DeleteFunc(slices.Compact(stamps), func(stamp Stamp) bool {
		return slices.ContainsFunc(survivors, func(s Survivor) bool { return s.tookPartIn(stamp) && s.Holdings.Find(stamp) < 0 })
	})
}

func locate(survivors []Survivor, stamp Stamp) (choice Choice, whole bool) {
	choice = Choice{Stamp: stamp, Holders: make(map[int][]int)}
	total := 0
	for rank, s := range survivors {
		if !s.tookPartIn(stamp) {
			continue
		}
		h := s.Holdings[s.Holdings.Find(stamp)]
		choice.Witness, total = rank, h.Total
		for _, piece := range h.Pieces {
			choice.Holders[piece] = append(choice.Holders[piece], rank)
		}
	}
	return choice, len(choice.Holders) == total
}
