package roster

import (
	"cmp"
	"slices"
	"time"
)

// A Beacon is what each member keeps telling all, itself included.
type Beacon struct {
	ID      string        `msgpack:"id"`
	Process string        `msgpack:"process"`
	Silence time.Duration `msgpack:"silence_ns"` // its limit, which sets how often it speaks
	Epoch   uint64        `msgpack:"epoch"`      // of the newest record that it has read
	Idle    bool          `msgpack:"idle"`       // it will never again work in that membership, or an earlier one
	Leaving bool          `msgpack:"leaving"`
	Gone    bool          `msgpack:"gone"`
}

// lateBeacons is how many periods may pass without a beacon before that means anything.
const lateBeacons = 3

// peers is what a member has heard of the others.
type peers struct {
	config *Config
	byID   map[string]*peer
	exited map[string]time.Time // by process

	now       time.Time
	deafFor   time.Duration // since its own last beacon came back
	wasDeafAt time.Time
	witnessed bool // it has heard a listed member, so the group has had its first team
}

type peer struct {
	Beacon
	heardAt   time.Time
	silentFor time.Duration // while this member could have heard it
	listed    bool
	blamed    bool // a team has lost it, and it has not been heard since
}

func newPeers(config *Config, now time.Time) peers {
	return peers{config: config, byID: make(map[string]*peer), exited: make(map[string]time.Time), now: now}
}

func (ps *peers) get(id string) *peer {
	if ps.byID[id] == nil {
		ps.byID[id] = &peer{Beacon: Beacon{ID: id}}
	}
	return ps.byID[id]
}

// elapse counts silence. Time for which this member is stopped, or does not hear even itself, says
// nothing about the others.
func (ps *peers) elapse(now time.Time) {
	elapsed, late := now.Sub(ps.now), lateBeacons*ps.config.period()
	ps.now = now
	ps.deafFor += elapsed
	if ps.deafFor > late {
		ps.wasDeafAt = now
		return
	}
	for id, p := range ps.byID {
		p.silentFor += elapsed
		if !p.listed && p.silentFor > ps.limit(p) {
			delete(ps.byID, id)
		}
	}
}

// silenceOf returns the longer of this member's limit and a peer's, which may have been given another.
func (ps *peers) silenceOf(p *peer) time.Duration { return max(ps.config.Silence, p.Silence) }

// limit allows for a silence that began just before a beacon was due.
func (ps *peers) limit(p *peer) time.Duration { return ps.silenceOf(p) + 2*periodFor(ps.silenceOf(p)) }

// late returns how long a peer may be unheard of before that means anything.
func (ps *peers) late(p *peer) time.Duration { return lateBeacons * periodFor(ps.silenceOf(p)) }

func (ps *peers) hear(now time.Time, b Beacon) {
	ps.elapse(now)
	if b.ID == ps.config.ID {
		ps.deafFor = 0
		return
	}
	p := ps.get(b.ID)
	b.Gone = b.Gone || p.Gone
	*p = peer{Beacon: b, heardAt: now, listed: p.listed}
	ps.witnessed = ps.witnessed || p.listed
}

// list notes who is in the newest record. Until one is heard, the record's lease stands for its limit.
func (ps *peers) list(members []Member, lease time.Duration) {
	for _, p := range ps.byID {
		p.listed = false
	}
	for _, member := range members {
		if member.ID != ps.config.ID {
			p := ps.get(member.ID)
			p.Process, p.listed = member.Process, true
			p.Silence = cmp.Or(p.Silence, lease)
		}
	}
}

// blame spares the wait for a member that a team has lost. After an outage, though, it may only be
// slower to reconnect than this one.
func (ps *peers) blame(id string) {
	if p := ps.byID[id]; p != nil && ps.now.Sub(ps.wasDeafAt) > ps.config.Silence {
		p.blamed = true
	}
}

func (ps *peers) dismiss(id string) {
	if p := ps.byID[id]; p != nil {
		p.Gone = true
	}
}

// isGone reports whether a member has been given up. One that its launcher has lost sight of may
// prove to be alive.
func (ps *peers) isGone(id string) bool {
	p := ps.byID[id]
	if p == nil || p.Gone || p.blamed || p.silentFor > ps.limit(p) {
		return true
	}
	exitedAt, exited := ps.exited[p.Process]
	return exited && p.heardAt.Sub(exitedAt) < ps.late(p)
}

func (ps *peers) isIdleAt(id string, epoch uint64) bool {
	p := ps.byID[id]
	return p != nil && p.Idle && p.Epoch == epoch
}

// newcomers returns those who wait to follow the membership of an epoch, in the order of their ids.
func (ps *peers) newcomers(epoch uint64) (waiting []Member) {
	for id, p := range ps.byID {
		if !p.listed && !p.Leaving && ps.isIdleAt(id, epoch) && !ps.isGone(id) && ps.now.Sub(p.heardAt) <= ps.late(p) {
			waiting = append(waiting, Member{ID: id, Process: p.Process, Since: epoch + 1})
		}
	}
	slices.SortFunc(waiting, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return waiting
}
