package rma

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// An indexed access takes its list a batch at a time, small enough to stay in the cache. A batch is
// sorted by owner, so that each owner's elements lie together, and each owner is sent their places.
// A get has several batches under way.

// An indexer is the scratch of one indexed access.
type indexer struct {
	host     device.Device // with one thread, so that of two puts to one place the later wins
	sorter   layout.Sorter
	slots    [tuning.IndexedBatches][]int32 // of each batch: where its elements lie once they are sorted
	ends     [tuning.IndexedBatches]int     // and how many pieces the flight had once it was asked for
	narrowed []uint32
	scratch  device.Scratch
}

var indexers = sync.Pool{New: func() any { return &indexer{host: cpu.New(1)} }}

// AccessIndexed gets or puts the elements of l that index names, which the caller has checked to exist.
// index must lie apart from data and from the array.
func (a *Array) AccessIndexed(ctx context.Context, d Direction, l *layout.Layout, index []int, data []byte) error {
	if device.HostSpan(data).Overlaps(a.Span) { // one batch could overwrite what the next is to read
		if err := mapping.Probe(len(data)); err != nil {
			return err
		}
		staged := slices.Clone(data)
		err := a.AccessIndexed(ctx, d, l, index, staged)
		if err == nil && d == Get {
			copy(data, staged)
		}
		return err
	}
	x, f := indexers.Get().(*indexer), a.newFlight()
	defer indexers.Put(x)
	step := min(max(tuning.IndexedBatchBytes/max(a.ElemSize, placeSize), 1), len(index))
	if d == Put {
		return f.end(ctx, a.putIndexed(ctx, x, f, l, index, data, step), nil)
	}
	packed := x.scratch.Sized(tuning.IndexedBatches * step * a.ElemSize)
	return f.end(ctx, a.getIndexed(ctx, x, f, l, index, data, packed, step), packed)
}

func (a *Array) putIndexed(ctx context.Context, x *indexer, f *flight, l *layout.Layout, index []int, data []byte, step int) error {
	for batch := range slices.Chunk(index, max(step, 1)) {
		size := len(batch) * a.ElemSize
		packed := x.scratch.Sized(size)
		x.slots[0] = x.sorter.Sort(l, batch, x.slots[0])
		if err := move(x.host, Put, packed, wordsOf(op.Int32, x.slots[0]), data[:size], a.ElemSize); err != nil {
			return err
		}
		err := a.accessSorted(ctx, x, f, Put, 0, packed)
		if len(x.sorter.Of(a.Rank)) < len(batch) {
			a.Wrote.Store(true) // after the writes, as in noteWrite
		}
		if err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

// getIndexed has room in packed for the batches that are under way.
func (a *Array) getIndexed(ctx context.Context, x *indexer, f *flight, l *layout.Layout, index []int, data, packed []byte, step int) error {
	const ahead = tuning.IndexedBatches
	batches, stepBytes := (len(index)+step-1)/max(step, 1), step*a.ElemSize
	for next := range batches + min(batches, ahead) {
		if oldest := next - min(batches, ahead); oldest >= 0 {
			slots := x.slots[oldest%ahead]
			if err := f.landUpTo(ctx, x.ends[oldest%ahead], packed); err != nil {
				return err
			}
			dst := data[oldest*stepBytes:][:len(slots)*a.ElemSize]
			if err := move(x.host, Get, packed[oldest%ahead*stepBytes:], wordsOf(op.Int32, slots), dst, a.ElemSize); err != nil {
				return err
			}
		}
		if next < batches {
			x.slots[next%ahead] = x.sorter.Sort(l, index[next*step:min((next+1)*step, len(index))], x.slots[next%ahead])
			if err := a.accessSorted(ctx, x, f, Get, next%ahead*stepBytes, packed); err != nil {
				return err
			}
			x.ends[next%ahead] = len(f.pieces)
		}
	}
	return nil
}

// accessSorted gets or puts the batch that was sorted last, whose elements lie in packed from at on.
// It comes to this rank last, so that the others work meanwhile.
func (a *Array) accessSorted(ctx context.Context, x *indexer, f *flight, d Direction, at int, packed []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for i := range a.Members {
		owner := (a.Rank + 1 + i) % len(a.Members)
		if places := x.sorter.Of(owner); len(places) > 0 {
			if err := a.accessPlaces(ctx, x, f, d, owner, places, at+x.sorter.Start(owner)*a.ElemSize, packed); err != nil {
				return err
			}
		}
	}
	return nil
}

// accessPlaces gets or puts one owner's elements, which lie in packed from at on.
func (a *Array) accessPlaces(ctx context.Context, x *indexer, f *flight, d Direction, owner int, places []int, at int, packed []byte) error {
	size, room := a.ElemSize, a.service.frame-requestSize-16
	memory, err := a.Memory(ctx, owner)
	switch {
	case err != nil:
		return err
	case memory != nil:
		return move(x.host, d, memory, wordsOf(op.Int64, places), packed[at:][:len(places)*size], size)
	case owner == a.Rank:
		return a.indexLocal(x.host, d, wordsOf(op.Int64, places), packed[at:][:len(places)*size])
	case placeSize+size > room: // such an element takes frames of its own
		for k := 0; k < len(places) && err == nil; k++ {
			err = a.accessRun(ctx, f, d, owner, places[k]*size, piece{at: at + k*size, size: size}, packed)
		}
		return err
	}
	c := a.clientOf(owner)
	for some := range slices.Chunk(places, room/(placeSize+size)) {
		p, words := piece{client: c, at: at, size: len(some) * size}, x.narrow(some)
		r := request{kind: gatherRequest, detail: uint8(words.Type.Size()), size: uint32(p.size), id: a.ID, offset: uint64(len(some))}
		if d == Put {
			r.kind = scatterRequest
			err = c.write(ctx, a.Halt, r, words.Bytes(), packed[at:][:p.size])
		} else {
			err = f.ask(ctx, p, r, words.Bytes(), packed)
		}
		if err != nil {
			return err
		}
		at += p.size
	}
	return nil
}

// narrow returns places in 32 bits each, if they fit.
func (x *indexer) narrow(places []int) device.Words {
	x.narrowed = slices.Grow(x.narrowed[:0], len(places))[:len(places)]
	narrowed, all := x.narrowed, 0
	for k, place := range places {
		narrowed[k], all = uint32(place), all|place
	}
	if all > math.MaxUint32 {
		return wordsOf(op.Int64, places)
	}
	return wordsOf(op.Uint32, narrowed)
}

// indexLocal gets or puts the elements at some places of this rank's own part, wherever that lives.
func (a *Array) indexLocal(host device.Device, d Direction, places device.Words, data []byte) error {
	return a.locked(0, a.Span.Size(), func(part device.Span) error {
		outside, err := host.FirstOutside(places, part.Size()/a.ElemSize)
		switch {
		case err != nil:
			return err
		case outside >= 0 || len(data) != places.Len()*a.ElemSize:
			return errOutside
		case a.GPU == nil:
			return move(host, d, part.Bytes(), places, data, a.ElemSize)
		}
		return a.service.gpus.with(a.GPU, func(c *copier) error { return c.index(d, part, places, data, a.ElemSize) })
	})
}

// move gets the elements at some places of memory into data, or puts them from there.
func move(host device.Device, d Direction, memory []byte, places device.Words, data []byte, elemSize int) error {
	if d == Get {
		return host.Gather(device.HostSpan(data), device.HostSpan(memory), places, 0, elemSize)
	}
	return host.Scatter(device.HostSpan(memory), device.HostSpan(data), places, 0, elemSize)
}

func wordsOf[W int | int32 | uint32](t op.Type, words []W) device.Words {
	return device.Words{Type: t, Span: device.HostSpan(view.Bytes(words))}
}
