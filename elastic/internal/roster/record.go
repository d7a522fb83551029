package roster

import (
	"slices"
	"time"
)

// MaxMembers is the size of the largest membership. Every member hears every other's beacons, and
// the record must fit in the smallest message that a server may allow.
const MaxMembers = 256

// keptEndings lets a slow member learn how its group ended, although others of that name have followed.
const keptEndings = 8

// A Record is what the ledger holds under a job's name. The zero value stands for none.
type Record struct {
	// Line is the id of the member that made the key, so that one made anew after a deletion shows.
	Line string `json:"line"`
	// Serial counts the writes, so that a rewound ledger shows.
	Serial uint64 `json:"serial"`
	// Epoch numbers the memberships, through all groups of the name. An ending takes a number too.
	Epoch uint64 `json:"epoch"`
	// Members are in rank order.
	Members []Member `json:"members,omitempty"`
	// Committed says that a commit may have returned, so the group must never start afresh.
	Committed bool `json:"committed,omitempty"`
	// Lease is how long after a write rank 0 may let commits succeed.
	Lease time.Duration `json:"lease_ns,omitempty"`
	// Endings are those of the last few groups, oldest first.
	Endings []Ending `json:"endings,omitempty"`
}

// A Member is one call of Run, as a record lists it.
type Member struct {
	ID      string `json:"id"`
	Process string `json:"process,omitempty"` // as its launcher knows it
	Since   uint64 `json:"since"`             // the epoch from which it has been in every membership
	Leaving bool   `json:"leaving,omitempty"`
}

// An Ending says how a group ended.
type Ending struct {
	Epoch   uint64  `json:"epoch"` // its last membership
	Outcome Outcome `json:"outcome"`
	Text    string  `json:"text,omitempty"`
}

// An Outcome is a kind of ending.
type Outcome string

// The outcomes.
const (
	Finished   Outcome = "finished"   // the function returned nil on all members
	Mismatched Outcome = "mismatched" // the members made different calls
	StateLost  Outcome = "state-lost" // no copy of the last commit is left
	Rewound    Outcome = "rewound"    // the ledger has lost writes
)

// Rank returns a member's place in the record, or -1.
func (r *Record) Rank(id string) int {
	return slices.IndexFunc(r.Members, func(m Member) bool { return m.ID == id })
}

// IsHandover reports whether the membership has leavers. It then only moves their data to the rest.
func (r *Record) IsHandover() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Leaving })
}

// HasStayers reports whether any member is not leaving.
func (r *Record) HasStayers() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return !m.Leaving })
}

// contradicts reports whether the two records cannot both come from one history of the key.
func (r *Record) contradicts(other *Record) bool {
	switch {
	case r.Serial == 0 || other.Serial == 0:
		return false
	case r.Line != other.Line:
		return true
	case r.Epoch == other.Epoch:
		return !slices.Equal(r.Members, other.Members)
	}
	return r.Epoch < other.Epoch != (r.Serial < other.Serial)
}

// followedBy returns the record of the next membership.
func (r Record) followedBy(members []Member, lease time.Duration) Record {
	r.Serial++
	r.Epoch++
	r.Members, r.Lease = members, lease
	return r
}

// renewed returns the record of the same membership, whose lease never gets shorter.
func (r Record) renewed(lease time.Duration, committed bool) Record {
	r.Serial++
	r.Lease = max(r.Lease, lease)
	r.Committed = r.Committed || committed
	return r
}

// ended returns the record from which a new group may begin.
func (r Record) ended(outcome Outcome, text string) Record {
	endings := slices.Concat(r.Endings, []Ending{{r.Epoch, outcome, text}})
	return Record{Line: r.Line, Serial: r.Serial + 1, Epoch: r.Epoch + 1, Endings: endings[max(len(endings)-keptEndings, 0):]}
}

// An Entry is a record with the ledger's own number for it, which a write must name to replace it.
type Entry struct {
	Revision uint64
	Record
}
