// Package device is what the engine asks of a CPU or a GPU. Package devicetest holds
// the suite that every implementation passes.
package device

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
)

// A Device does arithmetic and copies for one goroutine at a time, in the order asked.
//
// The CPU takes host spans. A GPU takes its own spans and host spans in any mix, and
// every operator: what it cannot do in place it stages through the host in bounded
// chunks. Spans may be empty and need only their element's alignment. Scratch memory
// does not grow with the spans.
//
// Covers are up to date when a method returns, and host sources may be reused.
// Destinations, on the host too, are written by the time Wait returns.
type Device interface {
	Segmenter
	Tallier
	Sorter
	Selector
	Indexer
	Transposer
	Converter
	RowTotaller

	// Fold adds the elements of x to into, as the leaves from into.End() on. The Dot
	// form adds the products of x and y; other forms ignore y.
	Fold(o *op.Op, into *tree.Cover, x, y Span) error

	// FoldRows adds count rows to into, each as one leaf. A row has as many elements
	// as into's totals have partials, and starts stride bytes after the previous one.
	FoldRows(o *op.Op, into *tree.Cover, rows Span, count, stride int) error

	// Scan writes the prefixes that end at the elements of src, or with exclusive set
	// just before them. before covers all earlier leaves, from 0, and is not changed.
	// dst may be src.
	Scan(o *op.Op, before *tree.Cover, dst, src Span, exclusive bool) error

	// Combine writes to element j of every dst the fold of element j of the srcs, of
	// which there is at least one. All spans have one size. A dst may be any src.
	Combine(o *op.Op, dsts, srcs []Span) error

	// CombinePrefixes writes to dsts[i] what Combine gives for srcs[:i+1], or with
	// exclusive set for srcs[:i]. dsts[i] may be srcs[i].
	CombinePrefixes(o *op.Op, dsts, srcs []Span, exclusive bool) error

	// Copy copies between spans of one size that are the same or do not overlap.
	Copy(dst, src Span) error

	// CopyBlocks copies count blocks of size bytes, which start dstStride bytes apart in
	// dst and srcStride apart in src. The spans reach to the end of the last block, and
	// do not overlap.
	CopyBlocks(dst Span, dstStride int, src Span, srcStride, size, count int) error

	// Wait returns once everything asked of this device is done, and also whatever
	// the program has queued on its GPU's default stream.
	Wait() error

	// Close waits, then frees the device's scratch memory.
	Close() error
}

// An Interleaver merges blocks from several buffers into one, and splits them again. The CPU's
// device is one.
type Interleaver interface {
	// Interleave writes to dst block 0 of each source in turn, then block 1 of each, and so
	// on. The sources have one length, a whole number of blocks.
	Interleave(dst []byte, srcs [][]byte, blockBytes int)
	// Deinterleave is the inverse of Interleave.
	Deinterleave(dsts [][]byte, src []byte, blockBytes int)
}

// A Streamer is a GPU's device that can also copy to and from the host in the background.
type Streamer interface {
	Device
	// Pinned returns host memory for Queue. It is valid until Pinned is called again, or Close.
	Pinned(size int) ([]byte, error)
	// Queue copies between a GPU span and pinned memory of the same size, after all that was asked
	// before. Unlike Copy, it may read and write the pinned memory after it has returned.
	Queue(dst, src Span) error
	// Mark notes how far the queue reaches, under a number below StreamerMarks.
	Mark(number int) error
	// Await returns once all is done that was asked before the last Mark of that number.
	Await(number int) error
}

// StreamerMarks is how many marks a Streamer keeps.
const StreamerMarks = 4

// A GPU owns memory and makes devices. It is comparable and safe for concurrent use.
type GPU interface {
	// NewDevice returns a device with a stream of its own. host does what is staged.
	NewDevice(host Device) (Device, error)

	// Alloc returns size bytes of zeros, and the function that frees them.
	Alloc(size int) (s Span, free func() error, err error)

	// UUID is the same in every process that uses this GPU.
	UUID() [16]byte

	// Export names s for other processes on this host. Until the loan ends, freeing
	// the allocation under s is put off. Exports of one allocation share one Loan,
	// which is comparable and must be ended once per export.
	Export(s Span) (Handle, Loan, error)

	// Import maps the whole allocation that a handle names, from this process or
	// another, and returns it with the function that unmaps it. Imports are counted,
	// so each may be closed alone.
	Import(a Allocation) (s Span, unmap func() error, err error)
}

// A Loan keeps an allocation alive while other ranks have it mapped.
type Loan interface {
	// Recalled reports whether the program has freed the allocation since it was exported.
	Recalled() bool
	End() error
}

// An Allocation names a GPU allocation among the processes of a host. No two
// allocations, live or freed, have the same value. It has no pointers or padding.
type Allocation struct {
	Process    uint64 // chosen at random by the exporting process
	Serial     uint64 // unique within that process
	Addr, Size uint64 // as that process sees it
	IPC        [64]byte
}

// A Handle is a span within an allocation. The zero value is an empty span.
type Handle struct {
	Allocation
	Offset, Length uint64
}
