package mail

import (
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A header starts a message's first frame.
type header struct {
	size int // in bytes
	elementType
}

const headerSize = 24

// wantsReceipt, in a header's kind, asks the receiver for one frame back once it has the whole message.
const wantsReceipt = 1 << 40

// An elementType is what must be the same at both ends, as in a call's signature.
type elementType struct {
	fields uint64
	kind   uint64 // the bytes in an element, and above those 32 bits its op.Type
}

func kindOf(e *elem.Info) uint64 { return uint64(e.Type)<<32 | uint64(uint32(e.Size)) }

func typeOf(e *elem.Info) elementType { return elementType{e.Fields, kindOf(e)} }

func (t elementType) String() string {
	if number := op.Type(t.kind >> 32); number != op.Opaque {
		return number.String()
	}
	return fmt.Sprintf("a type of %d bytes", uint32(t.kind))
}

// A WrongType says that a message's elements are not what its receiver takes.
type WrongType struct{ sent, wanted elementType }

func (w WrongType) Error() string {
	if w.sent.String() == w.wanted.String() {
		return fmt.Sprintf("the message holds %v with another make-up than the receiver's", w.sent)
	}
	return fmt.Sprintf("the message holds %v, and the receiver takes %v", w.sent, w.wanted)
}

// Memory is a message's bytes at one end.
type Memory struct {
	device.Span
	GPU device.GPU // nil on the host
}

func (m *Memory) skip(n int) { m.Span = m.Slice(n, m.Size()) }

// copy gets the first bytes of m into data, or puts them from there.
func (o *Office) copy(d rma.Direction, m *Memory, data []byte) error {
	switch {
	case m.GPU != nil:
		return o.Service.CopyGPU(m.GPU, d, m.Slice(0, len(data)), data)
	case d == rma.Get:
		copy(data, m.Bytes())
	default:
		copy(m.Bytes(), data)
	}
	return nil
}

// A sending is a message on its way out. The zero value is done.
type sending struct {
	box    *box // nil once it is done
	header header
	rest   Memory // what is still to be sent
	begun  bool
	lent   bool // the lane may still read some of what was sent
}

// begin puts the message in a box.
func (s *sending) begin(b *box) {
	s.box = b
	// A direct link would have to copy whatever the peer has not acknowledged when the call ends.
	if b.borrower != nil && s.rest.GPU == nil && s.rest.Size() >= tuning.LeastReceipted {
		s.header.kind |= wantsReceipt
	}
}

// awaitsReceipt reports whether that is all that is left to do.
func (s *sending) awaitsReceipt() bool { return s.begun && s.rest.Size() == 0 }

// next returns the bytes of the message that go in the next frame, and the size of that.
func (s *sending) next() (data, frame int) {
	if s.begun {
		data = min(s.rest.Size(), s.box.office.frame)
		return data, data
	}
	data = exchange.InHead(s.rest.Size(), s.box.office.frame-headerSize)
	return data, headerSize + data
}

// poll returns room for the next frame, or the receipt. It returns nil if neither has come, or the message is done.
func (s *sending) poll() []byte {
	switch {
	case s.box == nil:
		return nil
	case s.awaitsReceipt():
		return s.box.lane.Peek()
	}
	_, size := s.next()
	return s.box.lane.Reserve(size)
}

// advance acts on what poll has returned.
func (s *sending) advance(frame []byte) error {
	if s.awaitsReceipt() {
		s.box.lane.Release()
	} else if err := s.commit(frame); err != nil || s.rest.Size() > 0 || s.header.kind&wantsReceipt != 0 {
		return err
	}
	s.box.count.Add(1)
	s.giveBack()
	s.box = nil
	return nil
}

// commit fills the reserved frame, and sends it.
func (s *sending) commit(frame []byte) error {
	b := s.box
	n, _ := s.next()
	if !s.begun {
		*view.At[header](frame) = s.header
	}
	if s.begun && b.borrower != nil && s.rest.GPU == nil && n >= tuning.LeastLent {
		b.borrower.CommitFrom(s.rest.Bytes()[:n])
		s.lent = true
	} else {
		if err := b.office.copy(rma.Get, &s.rest, frame[len(frame)-n:]); err != nil {
			return err
		}
		b.lane.Commit()
	}
	s.begun = true
	s.rest.skip(n)
	return nil
}

// giveBack ends the lane's use of the caller's memory.
func (s *sending) giveBack() {
	if s.lent {
		s.box.borrower.GiveBack()
		s.lent = false
	}
}

// detach copies what is still to be sent, so that the caller's memory may be written.
func (s *sending) detach(o *Office) error {
	s.giveBack()
	kept := make([]byte, s.rest.Size())
	err := o.copy(rma.Get, &s.rest, kept)
	s.rest = Memory{Span: device.HostSpan(kept)}
	return err
}

// A receiving is a message on its way in. The zero value is done.
type receiving struct {
	box   *box   // nil once it is done
	rest  Memory // what is still to be filled
	begun bool
	owes  bool // a receipt
	aimed bool // the lane may write the start of that
}

// peek returns the next frame, or nil if none has come or none is wanted.
func (r *receiving) peek() []byte {
	if r.box == nil {
		return nil
	}
	return r.box.lane.Peek()
}

// begin finds the memory for the message that a frame begins.
func (r *receiving) begin(frame []byte, e *elem.Info, room Room) (err error) {
	if len(frame) < headerSize {
		return exchange.ErrProtocol
	}
	h, wanted := *view.At[header](frame), typeOf(e)
	r.owes, h.kind = h.kind&wantsReceipt != 0, h.kind&^wantsReceipt
	switch {
	case h.elementType != wanted:
		return WrongType{h.elementType, wanted}
	case h.size < 0 || h.size%e.Size != 0:
		return exchange.ErrProtocol
	}
	r.rest, err = room(h.size / e.Size)
	return err
}

// accept takes the message's bytes from the peeked frame.
func (r *receiving) accept(data []byte) error {
	b := r.box
	if len(data) > r.rest.Size() {
		return exchange.ErrProtocol
	}
	isInPlace := r.aimed && device.HostSpan(data).Addr() == r.rest.Addr()
	if !isInPlace {
		r.withdraw()
		if err := b.office.copy(rma.Put, &r.rest, data); err != nil {
			return err
		}
	}
	r.rest.skip(len(data))
	r.begun, r.aimed = true, false
	if r.rest.Size() == 0 {
		b.releaseLast()
		if isInPlace { // the lane must let go of the caller's memory
			b.releaseHeld()
		}
		r.box = nil
		return b.sendReceipt(r.owes)
	}
	b.lane.Release()
	if n := min(r.rest.Size(), b.office.frame); b.borrower != nil && r.rest.GPU == nil && n >= tuning.LeastLent {
		b.borrower.Aim(r.rest.Bytes()[:n])
		r.aimed = true
	}
	return nil
}

// sendReceipt sends one if it is owed. There is credit, as the sender has taken all earlier ones.
func (b *box) sendReceipt(isOwed bool) error {
	if !isOwed {
		return nil
	}
	frame := b.lane.Reserve(1)
	if frame == nil {
		return exchange.ErrProtocol
	}
	frame[0] = 0
	b.lane.Commit()
	return nil
}

// withdraw ends the lane's use of the caller's memory.
func (r *receiving) withdraw() {
	if r.aimed {
		r.box.borrower.Withdraw()
		r.aimed = false
	}
}
