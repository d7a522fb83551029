// Package exchange is how the ranks of a team talk during a collective call. An [Exchange] gives
// every rank the merge of all ranks' payloads, in O(log ranks) rounds. Every call opens with one,
// and small calls need nothing more. Large calls go on with bare frames, through [Peers].
//
// Who talks to whom in an exchange depends only on the team's size and hosts, never on a call's
// arguments. So ranks that disagree still meet, and find that out. rounds.go has the pattern, and
// hosts.go the way in which the ranks of a host take part as one.
package exchange

import "github.com/rankfold/rankfold/internal/memory/view"

// Flags are merged by OR in an exchange. The values travel and never change.
type Flags uint16

// The flags.
const (
	Mismatch Flags = 1 << iota // the digests differ
	Deferred                   // some rank has left its payload out, so all payloads are dropped
	OnHost                     // some rank's operands are in host memory
	Wrote                      // some rank has written to another's part of an array
	Lent                       // GPU memory that peers have mapped is to be given back
	Uneven                     // some rank's count is not the default one
	Failed                     // some rank could not map its peers' memory
	Traced                     // some rank is tracing
	InPlace                    // some rank's dst and src overlap
	Regroup                    // an elastic group is to change its members after this commit
	Save                       // an elastic group is to write this commit to its folder
	Paired                     // the message is no part of an exchange; see Peers.Pairwise
	Messaged                   // some rank has sent messages, which Close must account for
)

// Has reports whether any of some flags is set.
func (f Flags) Has(some Flags) bool { return f&some != 0 }

// dropsPayloads are the flags after which only flags travel.
const dropsPayloads = Mismatch | Deferred

// A header starts a message, whose body may go on in further frames.
type header struct {
	digest     uint64
	word       uint64 // the flags, and above them the body's length
	start, end int    // the leaves that the body stands for
}

const headerSize = 32

func (h *header) flags() Flags { return Flags(h.word) }
func (h *header) length() int  { return int(h.word >> 16) }

// An Exchange is one rank's part in a team's exchanges.
type Exchange struct {
	peers   *Peers
	rounds  []round
	byHost  *hostPattern // nil unless hosts go first
	digest  uint64
	message []byte // a received message of several frames
}

// New returns the exchange of a team on the given hosts.
func New(peers *Peers, hosts *Hosts) *Exchange {
	if hosts.GoFirst() {
		return &Exchange{peers: peers, byHost: hostPatternOf(peers.Rank, hosts)}
	}
	return &Exchange{peers: peers, rounds: roundsOf(peers.Rank, peers.Size)}
}

// Run merges f and p, which may be nil, among all ranks. If their digests differ, all get the flag
// Mismatch. After that flag or Deferred, p holds nothing of use.
func (e *Exchange) Run(digest uint64, f Flags, p Payload) (_ Flags, err error) {
	e.digest = digest
	if e.byHost != nil {
		return e.runByHost(f, p)
	}
	for i := range e.rounds {
		if f, err = e.swap(&e.rounds[i], f, p); err != nil {
			return f, err
		}
	}
	return f, nil
}

// swap does one round.
func (e *Exchange) swap(r *round, f Flags, p Payload) (Flags, error) {
	var start, end int
	var body []byte
	if p != nil && !f.Has(dropsPayloads) && len(r.to) > 0 {
		start, end, body = p.contents()
	}
	sent := min(len(body), e.peers.Frame-headerSize)
	for _, peer := range r.to {
		frame, err := e.peers.Reserve(peer, headerSize+sent)
		if err != nil {
			return f, err
		}
		h := view.At[header](frame)
		h.digest, h.word, h.start, h.end = e.digest, uint64(len(body))<<16|uint64(f), start, end
		copy(frame[headerSize:], body)
		e.peers.Commit(peer)
	}
	if r.from == nobody {
		return f, e.swapRest(r, body[sent:], 0, false)
	}

	frame, err := e.peers.peek(r.from)
	if err != nil {
		return f, err
	}
	if len(frame) < headerSize {
		return f, ErrProtocol
	}
	theirs, in := view.At[header](frame), frame[headerSize:]
	f |= theirs.flags()
	if theirs.digest != e.digest {
		if f.Has(Paired) { // that peer will take no part in finding the difference
			return f, PairMismatch{r.from}
		}
		f |= Mismatch
	}
	if f.Has(dropsPayloads) {
		p = nil
	}
	if len(in) > theirs.length() || p != nil && !p.accepts(theirs.start, theirs.end, theirs.length(), r.onLeft) {
		return f, ErrProtocol
	}
	if sent < len(body) || len(in) < theirs.length() {
		return f, e.swapLong(r, p, body[sent:], frame)
	}
	if p != nil {
		p.absorb(theirs.start, theirs.end, in, r.onLeft)
	}
	e.peers.Release(r.from)
	return f, nil
}

// swapLong ends a round in which either message has several frames. first is the one that has come.
func (e *Exchange) swapLong(r *round, p Payload, unsent, first []byte) error {
	theirs := *view.At[header](first)
	e.message = append(e.message[:0], first[headerSize:]...)
	e.peers.Release(r.from)
	if err := e.swapRest(r, unsent, theirs.length()-len(e.message), p != nil); err != nil {
		return err
	}
	if p != nil {
		p.absorb(theirs.start, theirs.end, e.message, r.onLeft)
	}
	return nil
}

// swapRest sends the rest of a message, and receives the missing bytes of another. It does so a
// frame at a time, or two ranks with long messages would wait for each other's credit.
func (e *Exchange) swapRest(r *round, unsent []byte, missing int, keep bool) error {
	for len(unsent) > 0 || missing > 0 {
		if n := min(len(unsent), e.peers.Frame); n > 0 {
			if err := e.post(r.to, unsent[:n]); err != nil {
				return err
			}
			unsent = unsent[n:]
		}
		if n := min(missing, e.peers.Frame); n > 0 {
			frame, err := e.peers.Expect(r.from, n)
			if err != nil {
				return err
			}
			if keep {
				e.message = append(e.message, frame...)
			}
			e.peers.Release(r.from)
			missing -= n
		}
	}
	return nil
}

// post sends the same frame to some peers.
func (e *Exchange) post(to []int, data []byte) error {
	for _, peer := range to {
		frame, err := e.peers.Reserve(peer, len(data))
		if err != nil {
			return err
		}
		copy(frame, data)
		e.peers.Commit(peer)
	}
	return nil
}
