package mail

import (
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// The usual short message between host slices, without the detours of Swap. These functions do all or
// nothing, and leave to Swap whatever takes a second frame, a long wait or an error.

// tryClaim returns a box that is open and free, or nil.
func (o *Office) tryClaim(d direction, peer int) *box {
	if uint(peer) >= uint(len(o.Members)) {
		return nil
	}
	if b := o.boxes[d][peer].Load(); b != nil && b.busy.TryLock() {
		return b
	}
	return nil
}

// TrySend sends a message that fits one frame, if there is credit for it, and reports whether it did.
func (o *Office) TrySend(e *elem.Info, src []byte, to int) bool {
	if headerSize+len(src) > min(o.frame, tuning.MostInline) {
		return false
	}
	b := o.tryClaim(outgoing, to)
	if b == nil {
		return false
	}
	frame := b.lane.Reserve(headerSize + len(src))
	if frame != nil {
		h := view.At[header](frame)
		h.size, h.fields, h.kind = len(src), e.Fields, kindOf(e)
		copy(frame[headerSize:], src)
		b.lane.Commit()
		b.count.Add(1)
	}
	b.busy.Unlock()
	return frame != nil
}

// TryRecv receives a message of one frame, if it comes in a moment and fits dst. It returns its size, or -1.
func (o *Office) TryRecv(e *elem.Info, dst []byte, from int) (size int) {
	b := o.tryClaim(incoming, from)
	if b == nil {
		return -1
	}
	b.releaseHeld()
	frame := b.lane.Peek()
	for tries := 0; frame == nil && tries < b.waiter.Spins; tries++ {
		b.lane.Backoff(tries)
		frame = b.lane.Peek()
	}
	size = len(frame) - headerSize
	if size >= 0 && size <= len(dst) && view.At[header](frame).describes(e, size) {
		copy(dst, frame[headerSize:])
		b.releaseLast()
	} else {
		size = -1
	}
	b.busy.Unlock()
	return size
}

func (h *header) describes(e *elem.Info, size int) bool {
	return h.size == size && h.fields == e.Fields && h.kind == kindOf(e)
}
