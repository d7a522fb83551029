package exchange

import (
	"context"
	"strconv"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Pairwise transfers move data between a rank and some peers, and wait for no other. Each starts with the
// header of an exchange, so a peer that is in any other call finds that out. The data then goes
// in one of three ways, as the sender chooses:
//
//   - a little lies in the header's frame;
//   - more follows in bare frames;
//   - more in an array that the peer can map is left for the peer to read.
//
// If the sender's memory is in use until the peer has the data, the peer answers with a receipt.

// A Transfer is what this rank and one peer move. Either span may be empty.
type Transfer struct {
	Peer    int
	In, Out device.Span
	Offset  int // of Out in this rank's part of the array, or Unmapped if the peer cannot read it there

	bareIn, bareOut device.Span // what goes in bare frames
	owes, expects   bool        // a receipt
}

// Unmapped is the offset of data that has to be sent.
const Unmapped = -1

// A Reader reads the other ranks' parts of an array.
type Reader interface {
	// ReadPart returns some bytes of a part, in place if it can. They are valid until the call ends.
	ReadPart(ctx context.Context, owner, offset, size int) ([]byte, error)
}

// A PairMismatch says that a peer is in another call, where one of the two has no opening exchange.
type PairMismatch struct{ Peer int }

func (m PairMismatch) Error() string { return "rank " + strconv.Itoa(m.Peer) + " is in another call" }

// Pairwise carries out some transfers. What is to be sent must have been lent. dev may still be writing.
func (p *Peers) Pairwise(dev device.Device, digest uint64, transfers []Transfer, array Reader) error {
	for i := range transfers {
		if err := p.sendHead(dev, digest, &transfers[i]); err != nil {
			return err
		}
	}
	// A rank sends one frame ahead of what it receives, which keeps it within lane.Depth.
	for first, more := true, true; more; first = false {
		more = false
		for i := range transfers {
			if t := &transfers[i]; t.bareOut.Size() > 0 {
				if err := p.Send(dev, t.Peer, p.cutFrame(&t.bareOut)); err != nil {
					return err
				}
			}
		}
		for i := range transfers {
			var err error
			t := &transfers[i]
			if first {
				err = p.receiveHead(dev, digest, t, array)
			} else {
				err = p.Receive(dev, t.Peer, p.cutFrame(&t.bareIn))
			}
			if err != nil {
				return err
			}
			more = more || t.bareIn.Size() > 0 || t.bareOut.Size() > 0
		}
		if !first {
			if err := p.Interrupted(); err != nil {
				return err
			}
		}
	}
	return p.swapReceipts(digest, transfers)
}

// InHead returns how many of so many bytes go in the frame of their header, which has room for some.
func InHead(size, room int) int {
	if size <= min(room, tuning.MostInline) {
		return size
	}
	return min(room, tuning.MostInHead)
}

// cutFrame takes a frame's worth from the start of some data.
func (p *Peers) cutFrame(data *device.Span) device.Span {
	n := min(data.Size(), p.Frame)
	frame := data.Slice(0, n)
	*data = data.Slice(n, data.Size())
	return frame
}

func (p *Peers) sendHead(dev device.Device, digest uint64, t *Transfer) error {
	size := t.Out.Size()
	t.bareOut, t.expects = device.Span{}, false
	if size == 0 {
		return nil
	}
	h, inline := header{digest: digest, word: uint64(size)<<16 | uint64(Paired), start: Unmapped}, t.Out.Slice(0, 0)
	if t.Offset != Unmapped && size >= tuning.LeastRead {
		h.start, t.expects = t.Offset, true
	} else {
		inline = t.Out.Slice(0, InHead(size, p.Frame-headerSize))
		t.bareOut = t.Out.Slice(inline.Size(), size)
		// A direct link would have to copy whatever the peer has not acknowledged when the call ends.
		t.expects = size >= tuning.LeastReceipted && p.links[t.Peer].canBorrow(t.Out)
	}
	if t.expects {
		h.word |= uint64(Lent)
	}
	frame, err := p.Reserve(t.Peer, headerSize+inline.Size())
	if err != nil {
		return err
	}
	*view.At[header](frame) = h
	if inline.OnHost() {
		copy(frame[headerSize:], inline.Bytes())
	} else if err := device.CopyNow(dev, device.HostSpan(frame[headerSize:]), inline); err != nil {
		return err
	}
	p.Commit(t.Peer)
	return nil
}

func (p *Peers) receiveHead(dev device.Device, digest uint64, t *Transfer, array Reader) error {
	t.bareIn, t.owes = device.Span{}, false
	if t.In.Size() == 0 {
		return nil
	}
	h, data, err := p.peekPaired(t.Peer, digest)
	if err == nil && h.start != Unmapped {
		data, err = array.ReadPart(p.Context, t.Peer, h.start, t.In.Size())
	}
	switch {
	case err != nil:
		return err
	case h.length() != t.In.Size() || len(data) > h.length():
		return ErrProtocol
	case t.In.OnHost():
		copy(t.In.Bytes(), data)
	default:
		err = dev.Copy(t.In.Slice(0, len(data)), device.HostSpan(data))
	}
	t.bareIn, t.owes = t.In.Slice(len(data), t.In.Size()), h.flags().Has(Lent)
	p.Release(t.Peer)
	return err
}

// peekPaired waits for a peer's next header, and returns it with the rest of its frame.
func (p *Peers) peekPaired(peer int, digest uint64) (*header, []byte, error) {
	frame, err := p.peek(peer)
	switch {
	case err != nil:
		return nil, nil, err
	case len(frame) < headerSize:
		return nil, nil, ErrProtocol
	case view.At[header](frame).digest != digest:
		return nil, nil, PairMismatch{peer}
	}
	return view.At[header](frame), frame[headerSize:], nil
}

// swapReceipts sends all that this rank owes before it waits for any. A receipt is a header alone.
func (p *Peers) swapReceipts(digest uint64, transfers []Transfer) error {
	for i := range transfers {
		if t := &transfers[i]; t.owes {
			frame, err := p.Reserve(t.Peer, headerSize)
			if err != nil {
				return err
			}
			*view.At[header](frame) = header{digest: digest, word: uint64(Paired)}
			p.Commit(t.Peer)
		}
	}
	for i := range transfers {
		if t := &transfers[i]; t.expects {
			if _, _, err := p.peekPaired(t.Peer, digest); err != nil {
				return err
			}
			p.Release(t.Peer)
		}
	}
	return nil
}
