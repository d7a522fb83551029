package engine

import (
	"slices"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// An exchange gives every rank the merge of all ranks' loads, in ceil(log2 ranks) rounds.
//
// Halve the team, the left half taking the odd rank, and halve the halves, down to
// single ranks. Going back up, all ranks of a group hold the same merged load. In each
// round they swap it with their counterparts in the sibling group, and the odd rank is
// served by the last of the right half. So a rank sends at most two messages a round.
//
// The pattern depends on the team's size alone. Every call opens with it, whatever its
// arguments, and so ranks that disagree still meet and find that out.

// A step is one round of an exchange, for one rank.
type step struct {
	from   int
	to     []int
	onLeft bool // the sibling group has the lower ranks
}

func stepsOf(rank, size int) []step {
	var steps []step
	for lo, hi := 0, size; hi-lo > 1; {
		half := (hi - lo + 1) / 2
		middle := lo + half
		switch {
		case rank >= middle:
			s := step{from: rank - half, to: []int{rank - half}, onLeft: true}
			if rank == hi-1 && hi-middle < half {
				s.to = append(s.to, middle-1)
			}
			steps, lo = append(steps, s), middle
		case rank+half < hi:
			steps, hi = append(steps, step{from: rank + half, to: []int{rank + half}}), middle
		default:
			steps, hi = append(steps, step{from: hi - 1}), middle
		}
	}
	slices.Reverse(steps)
	return steps
}

// flags are merged by OR in an exchange. The values travel and never change.
type flags uint16

const (
	flagMismatch flags = 1 << iota // the signatures differ
	flagVoid                       // some rank left its load out, so all loads are dropped
	flagHost                       // some rank's operands are on the host
	flagWrote                      // some rank has written to another's part of an array
	flagLent                       // GPU memory that peers have mapped is to be given back
	flagUneven                     // some rank's count is not the default one
	flagFailed                     // some rank could not map its peers' memory
	flagTraced                     // some rank is tracing
	flagInPlace                    // some rank's dst and src overlap
)

// A header starts a message, whose body may go on in further frames.
type header struct {
	digest     uint64
	word       uint64 // the flags, and above them the body's length
	start, end int    // the leaves or ranks that the body stands for
}

const headerSize = 32

func (h *header) flags() flags { return flags(h.word) }
func (h *header) length() int  { return int(h.word >> 16) }

// A load is what an exchange merges.
type load interface {
	contents() (start, end int, body []byte)
	// accepts reports whether a message of that shape can follow or precede the contents.
	accepts(h *header, onLeft bool) bool
	absorb(h *header, body []byte, onLeft bool)
}

// sync is an exchange of nothing: a barrier.
func (c *call) sync() error {
	_, err := c.exchange(0, nil)
	return err
}

// open is sync, unless the call has had its opening exchange.
func (c *call) open() error {
	if c.opened {
		return nil
	}
	return c.sync()
}

// exchange merges f and l, which may be nil, among all ranks. A call's first also checks
// the signature, and completes the puts that came before the call.
func (c *call) exchange(f flags, l load) (_ flags, err error) {
	opening := !c.opened
	if opening {
		c.opened = true
		if f, err = c.prepare(f); err != nil {
			return f, err
		}
	}
	for i := range c.steps {
		if f, err = c.swap(&c.steps[i], f, l); err != nil {
			return f, err
		}
	}
	switch {
	case f&flagMismatch != 0 && opening:
		return f, c.diagnose()
	case f&flagMismatch != 0:
		return f, errProtocol
	case opening:
		if c.traced = f&flagTraced != 0; c.traced {
			err = c.traceInputs()
		}
	}
	return f, err
}

func (c *call) prepare(f flags) (flags, error) {
	if c.tracer != nil {
		f |= flagTraced
	}
	if t := c.team; t.wrote.Load() && c.sig.options&InMySync == 0 {
		t.wrote.Store(false)
		return f | flagWrote, t.world.rma.Fence(c.ctx, t.halt)
	}
	return f, nil
}

// swap does one step. Messages of several frames go out and come in a frame at a time,
// or two ranks with long ones would wait for each other's credit.
func (c *call) swap(s *step, f flags, l load) (flags, error) {
	mine := header{digest: c.digest, word: uint64(f)}
	var out []byte
	if l != nil && f&(flagMismatch|flagVoid) == 0 {
		mine.start, mine.end, out = l.contents()
		mine.word |= uint64(len(out)) << 16
	}
	sent := min(len(out), c.frame-headerSize)
	if err := c.post(s.to, &mine, out[:sent]); err != nil {
		return f, err
	}
	frame, err := c.peek(s.from)
	if err != nil {
		return f, err
	}
	if len(frame) < headerSize {
		return f, errProtocol
	}
	theirs, in := view.At[header](frame), frame[headerSize:]
	if f |= theirs.flags(); theirs.digest != c.digest {
		f |= flagMismatch
	}
	wanted := l != nil && f&(flagMismatch|flagVoid) == 0
	if len(in) > theirs.length() || wanted && !l.accepts(theirs, s.onLeft) {
		return f, errProtocol
	}
	if sent < len(out) || len(in) < theirs.length() {
		return f, c.swapRest(s, l, wanted, out[sent:], frame)
	}
	if wanted {
		l.absorb(theirs, in, s.onLeft)
	}
	c.lanes[s.from].Release()
	return f, nil
}

func (c *call) swapRest(s *step, l load, wanted bool, out, first []byte) error {
	c.message = append(c.message[:0], first...)
	c.lanes[s.from].Release()
	missing := headerSize + view.At[header](c.message).length() - len(first)
	for len(out) > 0 || missing > 0 {
		if n := min(len(out), c.frame); n > 0 {
			if err := c.post(s.to, nil, out[:n]); err != nil {
				return err
			}
			out = out[n:]
		}
		if n := min(missing, c.frame); n > 0 {
			frame, err := c.expect(s.from, n)
			if err != nil {
				return err
			}
			if missing -= n; wanted {
				c.message = append(c.message, frame...)
			}
			c.lanes[s.from].Release()
		}
	}
	if wanted {
		l.absorb(view.At[header](c.message), c.message[headerSize:], s.onLeft)
	}
	return nil
}

// post sends one frame to some peers: h, unless it is nil, and then body.
func (c *call) post(peers []int, h *header, body []byte) error {
	n := len(body)
	if h != nil {
		n += headerSize
	}
	for _, peer := range peers {
		frame, err := c.reserve(peer, n)
		if err != nil {
			return err
		}
		if h != nil {
			*view.At[header](frame) = *h
		}
		copy(frame[n-len(body):], body)
		c.lanes[peer].Commit()
	}
	return nil
}

// interrupted is for loops that may never have to wait, and so would not notice otherwise.
func (c *call) interrupted() error {
	select {
	case <-c.team.halt:
		return lane.ErrHalted
	default:
		return c.ctx.Err()
	}
}
