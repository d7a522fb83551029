package random

import "slices"

// A claim is an access to part of an array that no collective call has completed yet. A serial model
// holds only for programs without races, so no step may conflict with a claim.
type claim struct {
	lo, hi int
	by     int // a rank of the team, or one of the constants below
	writes bool
}

const (
	byOwners  = -1 // each rank, of its own elements
	bySeveral = -2 // some ranks, which order their accesses among themselves
)

func (a claim) conflictsWith(b claim) bool {
	ordered := a.by == b.by && a.by != bySeveral
	return !ordered && (a.writes || b.writes) && a.lo < b.hi && b.lo < a.hi
}

func (t *team) completeAccesses() {
	for _, a := range t.arrays {
		a.claims = nil
	}
}

// claim records the accesses of the next step, after a Barrier if they need one.
func (d *draft) claim(a *array, claims ...claim) {
	conflicts := func(earlier claim) bool { return slices.ContainsFunc(claims, earlier.conflictsWith) }
	if slices.ContainsFunc(a.claims, conflicts) {
		d.add(named("Team.Barrier", barrier(d)))
	}
	a.claims = append(a.claims, claims...)
}

func (a *array) isClaimedFromAfar() bool {
	return slices.ContainsFunc(a.claims, func(c claim) bool { return c.by != byOwners })
}

// accessDuringCall returns a collective step, beside which another goroutine accesses an array.
func (d *draft) accessDuringCall() *step {
	t := d.team
	access := d.drawFrom(filter(d.rows, func(r row) bool { return r.kind == oneSided }))
	if access == nil {
		return nil
	}
	// The call must neither use that array nor count as completing the access.
	busy := t.arrays[len(t.arrays)-1]
	t.arrays = t.arrays[:len(t.arrays)-1]
	s := d.drawFrom(filter(d.rows, func(r row) bool { return r.kind == onData }))
	t.arrays = append(t.arrays, busy)
	if s == nil {
		return access
	}
	s.beside = access
	return s
}

func filter[T any](x []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(x), func(v T) bool { return !keep(v) })
}
