package cuda

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/cuda/driver"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/tree"
	"github.com/rankfold/rankfold/internal/view"
	kernels "github.com/rankfold/rankfold/kernels/cuda"
)

// totals is the pinned memory to which a fold's blocks write. Watching it saves both a
// second kernel and a wait for the stream.
type totals struct {
	slots []byte
	tag   uint32 // of the latest launch
	total [2]uint64
	done  driver.Event
}

const totalWords = 4 // of 32 bits, in the largest partial

func (t *totals) close(d *driver.Device) error { return cmp.Or(d.FreePinned(t.slots), t.done.Close()) }

// nextTag returns a tag that no slot holds.
func (q *queue) nextTag() (tag uint32, err error) {
	t := &q.totals
	if t.done == (driver.Event{}) {
		if t.done, err = q.stream.NewEvent(true); err != nil {
			return 0, err
		}
	}
	if t.slots == nil {
		if t.slots, err = q.gpu.driver.AllocPinned(q.tuning.foldLaunch * totalWords * 8); err != nil {
			return 0, err
		}
	}
	if t.tag++; t.tag <= 1 {
		clear(t.slots)
		t.tag = 1
	}
	return t.tag, nil
}

// numbering returns the index under which a kernel groups the leaf at s. By the tree it
// has no choice. An exact operator takes one that aligns its blocks with memory.
func numbering(o *op.Op, leaf int, s device.Span) int {
	switch {
	case o.Order == op.Tree:
		return leaf
	case o.Kind.IsExact(o.Type):
		return int(s.Addr()%256) / o.ElemSize
	default:
		return 0
	}
}

// fold has a kernel total pieces of x, and pushes the totals as they arrive.
func (q *queue) fold(k *builtin, o *op.Op, into *tree.Cover, x, y device.Span) error {
	t := &q.tuning
	pieceBytes := min(max(ceilPow2(ceilDiv(x.Size(), t.foldBlocks)), t.minPiece), t.maxPiece)
	length := min(pieceBytes/o.ElemSize, k.tile)
	start, n := numbering(o, into.End(), x), x.Size()/o.ElemSize
	for done := 0; done < n; {
		tag, err := q.nextTag()
		if err != nil {
			return err
		}
		pieces, count := kernels.Cut(start+done, start+n, length, t.foldLaunch)
		skipped := uint64(done * o.ElemSize)
		args := kernels.FoldArgs{
			Mode: k.mode, Pieces: pieces, Leaf: uint64(into.End()), X: x.Addr() + skipped, Y: y.Addr() + skipped,
			Slots: uint64(view.Address(q.totals.slots)), Tag: tag,
		}
		if err := q.launch(k, count, 1, view.Of(&args)); err != nil {
			return err
		}
		if err := q.collect(into, &pieces, o.PartialSize); err != nil {
			return err
		}
		done += pieces.Leaves()
	}
	q.idle()
	return nil
}

func (q *queue) collect(into *tree.Cover, pieces *kernels.Pieces, size int) error {
	t := &q.totals
	slots, total := view.As[uint64](t.slots), view.Of(&t.total)
	words := view.As[uint32](total)[:ceilDiv(size, 4)]
	for at := 0; at < pieces.Leaves(); slots = slots[len(words):] {
		for i := range words {
			if uint32(atomic.LoadUint64(&slots[i])>>32) != t.tag {
				if err := q.await(&slots[i]); err != nil {
					return err
				}
			}
			words[i] = uint32(slots[i])
		}
		n := pieces.Len(at)
		into.Push(n, total[:size])
		at += n
	}
	return nil
}

// await returns once a slot has the latest tag. It spins for a while, then sleeps until
// the stream is done, which is also how it learns of a kernel that failed.
func (q *queue) await(slot *uint64) error {
	t := &q.totals
	arrived := func() bool { return uint32(atomic.LoadUint64(slot)>>32) == t.tag }
	for start := time.Now(); time.Since(start) < q.tuning.spin; {
		for range 1024 {
			if arrived() {
				return nil
			}
		}
	}
	if err := cmp.Or(t.done.Record(), t.done.Wait()); err != nil {
		return err
	}
	if !arrived() {
		return errors.New("a GPU kernel ended without its result")
	}
	return nil
}

// foldExact sums x into one partial on the GPU, as few times as the cover allows.
func (q *queue) foldExact(k *builtin, o *op.Op, into *tree.Cover, x device.Span) error {
	if err := q.needWork(); err != nil {
		return err
	}
	for x.Size() > 0 {
		n := min(x.Size()/o.ElemSize, kernels.ExactLeaves)
		if o.Order == op.Tree {
			n = tree.BlockLen(into.End(), into.End()+n)
		}
		args := kernels.ExactArgs{X: x.Addr(), Partial: q.work, Count: uint32(n)}
		blocks := min(ceilDiv(n, k.tile), q.tuning.exactBlocks*q.gpu.driver.Multiprocessors)
		if err := cmp.Or(q.clear(q.work, o.PartialSize), q.launch(k, blocks, 1, view.Of(&args))); err != nil {
			return err
		}
		total, err := q.fetch(q.work, o.PartialSize)
		if err != nil {
			return err
		}
		into.Push(n, total)
		x = x.Slice(n*o.ElemSize, x.Size())
	}
	return nil
}

func (q *queue) foldOnHost(o *op.Op, into *tree.Cover, x, y device.Span) error {
	srcs := []device.Span{x, y}
	if o.Form != op.Dot {
		srcs = srcs[:1]
	}
	return q.throughHost(o.ElemSize, nil, srcs, func(_, srcs []device.Span) error {
		return q.host.Fold(o, into, srcs[0], srcs[len(srcs)-1])
	})
}
