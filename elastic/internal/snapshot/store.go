// Package snapshot holds a member's copies of commits in host memory, and moves them: from the program's
// state to their holders, from one membership to the next, and back into the state. Package recovery
// decides which and where.
package snapshot

import (
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// A Store is a member's two slots, which outlive its teams. The zero value is empty.
type Store struct {
	Holdings recovery.Holdings
	slots    [len(recovery.Holdings{})]slot
}

type slot struct {
	plan    *Plan
	mapping *mapping.Mapping // outside the heap, which would otherwise grow by as much again
}

// Plan returns the plan of a snapshot, or nil if the store does not have it.
func (s *Store) Plan(stamp recovery.Stamp) *Plan {
	if i := s.Holdings.Find(stamp); i >= 0 {
		return s.slots[i].plan
	}
	return nil
}

// Retain frees all but the chosen snapshot. The zero stamp frees everything.
func (s *Store) Retain(chosen recovery.Stamp) {
	s.Holdings.Retain(chosen)
	for i := range s.slots {
		if i != s.Holdings.Find(chosen) {
			s.slots[i].free()
		}
	}
}

func (s *slot) bytes() []byte {
	if s.mapping == nil {
		return nil
	}
	return s.mapping.Bytes()
}

// adopt readies the slot for the snapshots of a plan.
func (s *slot) adopt(p *Plan, size int) (err error) {
	s.free()
	if size > 0 {
		if s.mapping, err = mapping.Private(size); err != nil {
			return err
		}
	}
	s.plan = p
	return nil
}

func (s *slot) free() {
	if s.mapping != nil {
		s.mapping.Retire()
	}
	*s = slot{}
}
