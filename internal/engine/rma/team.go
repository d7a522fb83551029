package rma

import (
	"maps"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/lane"
)

// A Team is what a rank knows of who is closing one of its teams. A rank that waits for another outside
// a collective call would not learn that from the call, and to tell all ranks would take a lane to
// each. So a rank that closes tells those that have asked, and those that it has sent messages to.
// Ranks are numbered as in the job.
type Team struct {
	service *Service
	id      uint64

	mu      sync.Mutex
	closing bool
	sent    map[int]int // once it is closing, its messages to each peer
	told    bool        // this rank has sent notes about the team
	peers   map[int]*teamPeer
	locks   map[*Lock]bool
}

type teamPeer struct {
	watched, watches bool
	closing          chan struct{} // closed once it is
	bells            []lane.Bell
	sent             int // the messages that it had sent here by then
}

// Team returns a team's state, new if need be, for a peer's note may come before this rank has made
// the team. It returns nil once the team has ended.
func (s *Service) Team(id uint64) *Team {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ended := s.ended.Get(id); !ended && s.teams[id] == nil {
		s.teams[id] = &Team{service: s, id: id}
	}
	return s.teams[id]
}

// End forgets the team and its locks.
func (t *Team) End() {
	t.mu.Lock()
	locks := slices.Collect(maps.Keys(t.locks))
	t.mu.Unlock()
	for _, l := range locks {
		l.Unregister()
	}
	t.service.mu.Lock()
	defer t.service.mu.Unlock()
	delete(t.service.teams, t.id)
	t.service.ended.Add(t.id, struct{}{})
}

// peer returns a peer's state, new if need be. The caller holds t.mu.
func (t *Team) peer(rank int) *teamPeer {
	if t.peers == nil {
		t.peers = make(map[int]*teamPeer)
	}
	if t.peers[rank] == nil {
		t.peers[rank] = &teamPeer{closing: make(chan struct{})}
	}
	return t.peers[rank]
}

// Closing returns a channel that is closed once a peer is known to be closing the team. Its puts and
// signals to this rank have taken effect by then.
func (t *Team) Closing(peer int) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peer(peer).closing
}

// Watch sees to it that this rank learns when a peer is closing the team, and that a bell then rings, unless that is nil.
func (t *Team) Watch(peer int, bell lane.Bell) {
	t.mu.Lock()
	p := t.peer(peer)
	isFirst := !p.watched
	p.watched, t.told = true, true
	if isClosed(p.closing) {
		bell.Ring()
	} else if bell != nil {
		p.bells = append(p.bells, bell)
	}
	t.mu.Unlock()
	if isFirst {
		t.service.tell(peer, note{kind: watchNote, id: t.id})
	}
}

// Await tells a peer that this rank waits for it in a call.
func (t *Team) Await(peer int, call uint64) {
	t.mu.Lock()
	t.told = true
	t.mu.Unlock()
	t.service.tell(peer, note{awaitNote, t.id, call})
}

// Sent returns how many messages a peer that is closing the team has sent to this rank, and for any other 0.
func (t *Team) Sent(peer int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.peers[peer]; p != nil {
		return p.sent
	}
	return 0
}

// Close tells whom it concerns that this rank is closing the team, once. sent has the number of
// messages to each peer that has had any. It reports whether there are notes for a fence to wait for.
func (t *Team) Close(sent map[int]int) (told bool) {
	t.mu.Lock()
	if t.closing {
		defer t.mu.Unlock()
		return t.told
	}
	t.closing, t.sent = true, sent
	concerned := slices.Collect(maps.Keys(sent))
	for rank, p := range t.peers {
		if p.watches && sent[rank] == 0 {
			concerned = append(concerned, rank)
		}
	}
	locks := slices.Collect(maps.Keys(t.locks))
	t.told = t.told || len(concerned) > 0 || len(locks) > 0
	told = t.told
	t.mu.Unlock()

	for _, rank := range concerned {
		t.service.tell(rank, note{closingNote, t.id, uint64(sent[rank])})
	}
	for _, l := range locks {
		l.Keep()
	}
	return told
}

func (t *Team) hear(from int, n note) {
	t.mu.Lock()
	p, isClosing, sent := t.peer(from), t.closing, t.sent[from]
	if n.kind == watchNote {
		p.watches = true
	} else if !isClosed(p.closing) {
		p.sent = int(n.value)
		close(p.closing)
		for _, bell := range p.bells {
			bell.Ring()
		}
	}
	t.mu.Unlock()
	if n.kind == watchNote && isClosing {
		t.service.tell(from, note{closingNote, t.id, uint64(sent)}) // which may overtake the one from Close
	}
}
