package exchange

import (
	"strconv"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A Transfer is what this rank and one peer move. Either span may be empty.
type Transfer struct {
	Peer    int
	In, Out device.Span
}

// A PairMismatch says that a peer is in another call, where one of the two has no opening exchange.
type PairMismatch struct{ Peer int }

func (m PairMismatch) Error() string { return "rank " + strconv.Itoa(m.Peer) + " is in another call" }

// Pairwise moves data between this rank and some peers, and waits for no other. Each message starts
// with the header of an exchange, so a peer that is in any other call finds that out. A short one
// lies in the header's frame, and a long one follows in bare frames. dev may still be writing.
func (p *Peers) Pairwise(dev device.Device, digest uint64, transfers []Transfer) error {
	chunks := 0
	for i := range transfers {
		t := &transfers[i]
		if err := p.sendHead(dev, digest, t); err != nil {
			return err
		}
		chunks = max(chunks, p.bareFrames(t.In), p.bareFrames(t.Out))
	}
	// A rank sends one chunk ahead of what it receives, which keeps it within lane.Depth.
	for k := range chunks + 1 {
		for i := 0; k < chunks && i < len(transfers); i++ {
			if err := p.Send(dev, transfers[i].Peer, p.bareFrame(transfers[i].Out, k)); err != nil {
				return err
			}
		}
		for i := range transfers {
			var err error
			if t := &transfers[i]; k == 0 {
				err = p.receiveHead(dev, digest, t)
			} else {
				err = p.Receive(dev, t.Peer, p.bareFrame(t.In, k-1))
			}
			if err != nil {
				return err
			}
		}
		if k < chunks {
			if err := p.Interrupted(); err != nil {
				return err
			}
		}
	}
	return nil
}

// inline returns the bytes of a message that lie in its header's frame: all, or none.
func (p *Peers) inline(message device.Span) int {
	if message.Size() > min(p.Frame-headerSize, tuning.MostInline) {
		return 0
	}
	return message.Size()
}

func (p *Peers) bareFrames(message device.Span) int {
	if p.inline(message) == message.Size() {
		return 0
	}
	return (message.Size() + p.Frame - 1) / p.Frame
}

// bareFrame returns the k-th that follows a message's header, which is empty past the end.
func (p *Peers) bareFrame(message device.Span, k int) device.Span {
	if k >= p.bareFrames(message) {
		return device.Span{}
	}
	return message.Slice(k*p.Frame, min((k+1)*p.Frame, message.Size()))
}

func (p *Peers) sendHead(dev device.Device, digest uint64, t *Transfer) error {
	if t.Out.Size() == 0 {
		return nil
	}
	inline := p.inline(t.Out)
	frame, err := p.Reserve(t.Peer, headerSize+inline)
	if err != nil {
		return err
	}
	*view.At[header](frame) = header{digest: digest, word: uint64(t.Out.Size())<<16 | uint64(Paired)}
	if t.Out.OnHost() {
		copy(frame[headerSize:], t.Out.Bytes())
	} else if err := device.CopyNow(dev, device.HostSpan(frame[headerSize:]), t.Out.Slice(0, inline)); err != nil {
		return err
	}
	p.Commit(t.Peer)
	return nil
}

func (p *Peers) receiveHead(dev device.Device, digest uint64, t *Transfer) error {
	if t.In.Size() == 0 {
		return nil
	}
	frame, err := p.peek(t.Peer)
	if err != nil {
		return err
	}
	inline := p.inline(t.In)
	switch {
	case len(frame) < headerSize:
		return ErrProtocol
	case view.At[header](frame).digest != digest:
		return PairMismatch{t.Peer}
	case view.At[header](frame).length() != t.In.Size() || len(frame) != headerSize+inline:
		return ErrProtocol
	case t.In.OnHost():
		copy(t.In.Bytes(), frame[headerSize:])
	default:
		if err := dev.Copy(t.In.Slice(0, inline), device.HostSpan(frame[headerSize:])); err != nil {
			return err
		}
	}
	p.Release(t.Peer)
	return nil
}
