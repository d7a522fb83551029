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
	mine := header{digest: e.digest, word: uint64(f)}
	var out []byte
	if p != nil && !f.Has(dropsPayloads) && len(r.to) > 0 {
		mine.start, mine.end, out = p.contents()
		mine.word |= uint64(len(out)) << 16
	}
	sent := min(len(out), e.peers.Frame-headerSize)
	if err := e.post(r.to, &mine, out[:sent]); err != nil {
		return f, err
	}
	if r.from == nobody {
		return f, e.swapRest(r, out[sent:], 0, false)
	}

	frame, err := e.peers.peek(r.from)
	if err != nil {
		return f, err
	}
	if len(frame) < headerSize {
		return f, ErrProtocol
	}
	theirs, in := *view.At[header](frame), frame[headerSize:]
	f |= theirs.flags()
	if theirs.digest != e.digest {
		f |= Mismatch
	}
	wanted := p != nil && !f.Has(dropsPayloads)
	if len(in) > theirs.length() || wanted && !p.accepts(theirs.start, theirs.end, theirs.length(), r.onLeft) {
		return f, ErrProtocol
	}
	if sent == len(out) && len(in) == theirs.length() {
		if wanted {
			p.absorb(theirs.start, theirs.end, in, r.onLeft)
		}
		e.peers.Release(r.from)
		return f, nil
	}

	e.message = append(e.message[:0], in...)
	e.peers.Release(r.from)
	if err := e.swapRest(r, out[sent:], theirs.length()-len(in), wanted); err != nil {
		return f, err
	}
	if wanted {
		p.absorb(theirs.start, theirs.end, e.message, r.onLeft)
	}
	return f, nil
}

// swapRest sends the rest of a message, and receives the missing bytes of another. It does so a
// frame at a time, or two ranks with long messages would wait for each other's credit.
func (e *Exchange) swapRest(r *round, out []byte, missing int, keep bool) error {
	for len(out) > 0 || missing > 0 {
		if n := min(len(out), e.peers.Frame); n > 0 {
			if err := e.post(r.to, nil, out[:n]); err != nil {
				return err
			}
			out = out[n:]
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

// post sends one frame to some peers: h, unless it is nil, and then body.
func (e *Exchange) post(to []int, h *header, body []byte) error {
	n := len(body)
	if h != nil {
		n += headerSize
	}
	for _, peer := range to {
		frame, err := e.peers.Reserve(peer, n)
		if err != nil {
			return err
		}
		if h != nil {
			*view.At[header](frame) = *h
		}
		copy(frame[n-len(body):], body)
		e.peers.Commit(peer)
	}
	return nil
}
