package shm

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const (
	cacheLine = 64
	// A frame this short shares a cache line with its stamp, so it costs one transfer.
	inlineFrame = cacheLine - 8
)

// ringHeader starts a ring's memory. Processors fetch cache lines in pairs, so what
// changes often lies a pair away from what is read often.
type ringHeader struct {
	released     atomic.Uint32 // frames that the reader is done with
	_            [2*cacheLine - 4]byte
	readerAsleep atomic.Bool
	writerAsleep atomic.Bool
	_            [2*cacheLine - 8]byte
}

// A ring carries frames one way, through slots used in turn. A slot starts with a stamp,
// the frame's number and length, which the writer stores last and the reader polls.
// Each side has its own ring value over the same memory.
type ring struct {
	header *ringHeader
	stamps [lane.Slots]*atomic.Uint64
	slots  [lane.Slots][]byte
	frame  int

	next     uint32 // frames committed or released so far
	limit    uint32 // the writer's last sight of its credit
	reserved int
}

func ringSize(frame int) int { return view.SizeOf[ringHeader]() + lane.Slots*(cacheLine+frame) }

func newRing(memory []byte, frame int) *ring {
	r := &ring{header: view.At[ringHeader](memory), frame: frame, limit: lane.Slots}
	for i := range lane.Slots {
		r.slots[i] = memory[view.SizeOf[ringHeader]()+i*(cacheLine+frame):][:cacheLine+frame]
		r.stamps[i] = view.At[atomic.Uint64](r.slots[i])
	}
	return r
}

func (r *ring) payload(n int) []byte {
	start := cacheLine
	if n <= inlineFrame {
		start = cacheLine - inlineFrame
	}
	return r.slots[r.next%lane.Slots][start : start+n : start+n]
}

func (r *ring) hasRoom() bool {
	if r.next == r.limit {
		r.limit = r.header.released.Load() + lane.Slots
	}
	return r.next != r.limit
}

func (r *ring) reserve(n int) []byte {
	if !r.hasRoom() {
		return nil
	}
	r.reserved = n
	return r.payload(n)
}

// commit reports whether the reader must be woken.
func (r *ring) commit() bool {
	r.stamps[r.next%lane.Slots].Store(uint64(r.next+1)<<32 | uint64(r.reserved))
	r.next++
	asleep := takeFlag(&r.header.readerAsleep)
	if r.reserved <= inlineFrame && r.hasRoom() {
		// The reader's cache still has the next slot. Taking it back now, while this rank waits
		// for an answer, spares the next short frame one of its two trips between the cores.
		r.slots[r.next%lane.Slots][cacheLine-1] = 0
	}
	return asleep
}

func (r *ring) peek() []byte {
	stamp := r.stamps[r.next%lane.Slots].Load()
	if uint32(stamp>>32) != r.next+1 {
		return nil
	}
	return r.payload(min(int(uint32(stamp)), r.frame))
}

// release reports whether the writer must be woken. Credit goes back in batches, since each
// store takes the counter's cache line away from the writer.
func (r *ring) release() bool {
	r.next++
	if r.next%(lane.Slots-lane.Depth) != 0 {
		return false
	}
	r.header.released.Store(r.next)
	return takeFlag(&r.header.writerAsleep)
}

func takeFlag(flag *atomic.Bool) bool { return flag.Load() && flag.Swap(false) }
