package exchange

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
)

// ErrProtocol says that a peer has broken the rules of spec/wire-calls.md.
var ErrProtocol = errors.New("a peer sent a message that does not fit the call")

// Peers are a team's lanes on one channel, opened as they are needed. Ranks are numbered as in the
// team. One goroutine uses them at a time.
type Peers struct {
	Rank, Size int
	Frame      int // the most bytes in one
	*Waiting

	network lane.Network
	channel lane.Channel
	members []int // the job's rank for each of the team's
	links   []link
	steady  device.Span // see Lend
}

// A link is the lane to one peer, and what has been sent on it.
type link struct {
	lane          lane.Lane
	borrower      lane.Borrower // the same lane, if it is one
	borrows       bool          // it may still read some of what is steady
	frames, bytes int
}

// Waiting is how a team waits, on whichever channel.
type Waiting struct {
	lane.Waiter
	Context context.Context // the current call's
	Waited  *time.Duration  // if not nil, the time spent waiting is added to it
	Rounds  int             // the turns from sending to receiving so far
	sending bool
}

// NewPeers returns the lanes of the given rank to the members of its team.
func NewPeers(network lane.Network, channel lane.Channel, members []int, rank int, waiting *Waiting) *Peers {
	return &Peers{
		Rank: rank, Size: len(members), Frame: network.Topology().Frame, Waiting: waiting,
		network: network, channel: channel, members: members, links: make([]link, len(members)),
	}
}

// Drop frees the lanes.
func (p *Peers) Drop() { p.network.Drop(p.channel) }

// Sent returns how much has been sent to a peer so far.
func (p *Peers) Sent(peer int) (frames, bytes int) { return p.links[peer].frames, p.links[peer].bytes }

func (p *Peers) open(peer int) (err error) {
	l := &p.links[peer]
	l.lane, err = p.network.Open(p.members[peer], p.channel, p.Bell)
	l.borrower, _ = l.lane.(lane.Borrower)
	return err
}

// Reserve waits for room for a frame of n bytes, which Commit then sends.
func (p *Peers) Reserve(peer, n int) ([]byte, error) {
	l := &p.links[peer]
	if l.lane == nil {
		if err := p.open(peer); err != nil {
			return nil, err
		}
	}
	l.frames++
	l.bytes += n
	p.sending = true
	if frame := l.lane.Reserve(n); frame != nil {
		return frame, nil
	}
	p.Peer = peer
	return p.awaitRoom(l.lane, n)
}

func (p *Peers) awaitRoom(l lane.Lane, n int) ([]byte, error) {
	if p.Waited != nil {
		defer p.addWait(time.Now())
	}
	return p.Waiter.Reserve(p.Context, l, n)
}

// Commit sends the frame that is reserved for a peer.
func (p *Peers) Commit(peer int) { p.links[peer].lane.Commit() }

// peek waits for a peer's next frame.
func (p *Peers) peek(peer int) ([]byte, error) {
	if p.links[peer].lane == nil {
		if err := p.open(peer); err != nil {
			return nil, err
		}
	}
	if p.sending {
		p.Rounds++
		p.sending = false
	}
	p.Peer = peer
	if p.Waited != nil {
		return p.timedPeek(p.links[peer].lane)
	}
	return p.Peek(p.Context, p.links[peer].lane)
}

func (p *Peers) timedPeek(l lane.Lane) ([]byte, error) {
	defer p.addWait(time.Now())
	return p.Peek(p.Context, l)
}

// first waits until one of some peers has sent a frame, and returns its index among them.
// lanes is scratch with room for them all.
func (p *Peers) first(peers []int, lanes []lane.Lane) (index int, err error) {
	lanes = lanes[:0]
	for _, peer := range peers {
		if p.links[peer].lane == nil {
			if err := p.open(peer); err != nil {
				return 0, err
			}
		}
		lanes = append(lanes, p.links[peer].lane)
	}
	if p.Waited != nil {
		defer p.addWait(time.Now())
	}
	p.Peer = peers[0]
	err = p.Until(p.Context, func() bool {
		index = slices.IndexFunc(lanes, func(l lane.Lane) bool { return l.Peek() != nil })
		return index >= 0
	}, lanes...)
	return index, err
}

// Expect waits for a frame of n bytes, which is valid until Release.
func (p *Peers) Expect(peer, n int) ([]byte, error) {
	frame, err := p.peek(peer)
	if err == nil && len(frame) != n {
		return nil, ErrProtocol
	}
	return frame, err
}

// Release is done with a peer's frame.
func (p *Peers) Release(peer int) { p.links[peer].lane.Release() }

// Send sends src as one frame, unless it is empty.
func (p *Peers) Send(dev device.Device, peer int, src device.Span) error {
	if src.Size() == 0 {
		return nil
	}
	frame, err := p.Reserve(peer, src.Size())
	if err != nil {
		return err
	}
	if l := &p.links[peer]; l.canBorrow(src) && p.steady.Contains(src) {
		l.borrows = true
		l.borrower.CommitFrom(src.Bytes())
		return nil
	}
	if err := device.CopyNow(dev, device.HostSpan(frame), src); err != nil {
		return err
	}
	p.Commit(peer)
	return nil
}

// Receive fills dst from one frame, unless it is empty. dev may still be writing it.
func (p *Peers) Receive(dev device.Device, peer int, dst device.Span) error {
	if dst.Size() == 0 {
		return nil
	}
	frame, err := p.expectIn(peer, dst)
	if err != nil {
		return err
	}
	if !frame.Same(dst) {
		if err := dev.Copy(dst, frame); err != nil {
			return err
		}
	}
	p.Release(peer)
	return nil
}

// Each calls f for the other ranks, starting after this one so that the ranks do not
// all turn to the same peer at once.
func (p *Peers) Each(f func(peer int) error) error {
	for i := 1; i < p.Size; i++ {
		if err := f((p.Rank + i) % p.Size); err != nil {
			return err
		}
	}
	return nil
}

func (w *Waiting) addWait(since time.Time) { *w.Waited += time.Since(since) }

// Interrupted returns the error that a wait would. It is for loops that may never have to wait.
func (w *Waiting) Interrupted() error {
	select {
	case <-w.Halt:
		return lane.ErrHalted
	default:
		return w.Context.Err()
	}
}

// Pipeline runs the chunks of a large call through three stages: post sends a chunk to
// whoever works on it, work receives it and sends the results, and accept receives those.
// While chunk k is posted, k-1 is worked on and k-2 accepted, so no stage waits for a
// frame that was only just sent.
//
// post and work together may send two frames to each peer. Then the rank furthest
// behind has at most lane.Depth unreleased frames on any lane, so it can always go on.
func (p *Peers) Pipeline(dev device.Device, chunks int, post, work, accept func(chunk int) error) error {
	for step := range chunks + 2 {
		if err := p.Interrupted(); err != nil {
			return err
		}
		for lag, stage := range [...]func(int) error{post, work, accept} {
			if chunk := step - lag; 0 <= chunk && chunk < chunks {
				if err := stage(chunk); err != nil {
					return err
				}
			}
		}
	}
	return dev.Wait()
}
