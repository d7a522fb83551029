package rma

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const (
	// maxGet keeps a request's size within its field.
	maxGet = 1 << 30
	// window bounds the scratch for a range whose owners interleave.
	window = 4 << 20
)

// A Direction says which way an access goes.
type Direction bool

// The directions.
const (
	Get Direction = false
	Put Direction = true
)

func (d Direction) String() string {
	if d == Get {
		return "Get"
	}
	return "Put"
}

func (d Direction) copy(memory, data []byte) {
	if d == Get {
		copy(data, memory)
	} else {
		copy(memory, data)
	}
}

// Access gets or puts the elements of l from at on, which the caller has checked to exist.
func (a *Array) Access(ctx context.Context, d Direction, l *layout.Layout, at int, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	var err error
	owner, stored, run := l.Locate(at)
	if r := a.routes[owner].Load(); r != nil && r.memory != nil && len(data) <= run*a.ElemSize {
		d.copy(r.memory[stored*a.ElemSize:], data) // the usual small access, without the detours
	} else {
		err = a.access(ctx, d, l, at, data)
	}
	if d == Put && !a.Wrote.Load() {
		a.noteWrite(l, at, len(data))
	}
	return err
}

// noteWrite must follow the write. A call that begins meanwhile clears the note, and the next
// one would otherwise not know to wait for the write.
func (a *Array) noteWrite(l *layout.Layout, at, size int) {
	if l.Count(a.Rank, at, at+size/a.ElemSize)*a.ElemSize != size {
		a.Wrote.Store(true)
	}
}

func (a *Array) access(ctx context.Context, d Direction, l *layout.Layout, at int, data []byte) error {
	size := a.ElemSize
	for len(data) > 0 {
		owner, stored, run := l.Locate(at)
		n := min(run*size, len(data))
		if n < len(data) && device.HostSpan(data).Overlaps(a.Span) {
			return a.accessOverlapping(ctx, d, l, at, data)
		}
		if n < len(data) && l.Block() != 0 && l.Block()*size < window/l.Ranks() {
			return a.accessInterleaved(ctx, d, l, at, data)
		}
		if err := a.accessRun(ctx, d, owner, stored*size, data[:n]); err != nil {
			return err
		}
		data, at = data[n:], at+run
	}
	return nil
}

// accessOverlapping is for data that lies in this rank's own part, and that spans several runs. One
// run could overwrite what the next is to read, so the data goes by way of a copy.
func (a *Array) accessOverlapping(ctx context.Context, d Direction, l *layout.Layout, at int, data []byte) error {
	if err := mapping.Probe(len(data)); err != nil {
		return err
	}
	staged := make([]byte, len(data))
	if d == Put {
		copy(staged, data)
	}
	err := a.access(ctx, d, l, at, staged)
	if err == nil && d == Get {
		copy(data, staged)
	}
	return err
}

// accessInterleaved visits each owner once for a whole window, not once for each block.
func (a *Array) accessInterleaved(ctx context.Context, d Direction, l *layout.Layout, at int, data []byte) error {
	size := a.ElemSize
	var scratch []byte
	for len(data) > 0 {
		count := min(len(data), window) / size
		first, _, _ := l.Locate(at)
		for i := range min(l.Ranks(), count/l.Block()+2) {
			owner := (first + i) % l.Ranks()
			share, offset := l.Share(owner, at, at+count, size), l.Stored(owner, at)*size
			if share.Size() == 0 {
				continue
			}
			if err := a.accessShare(ctx, d, owner, offset, share, data, &scratch); err != nil {
				return err
			}
		}
		data, at = data[count*size:], at+count
	}
	return nil
}

func (a *Array) accessShare(ctx context.Context, d Direction, owner, offset int, share layout.Share, data []byte, scratch *[]byte) error {
	memory, err := a.Memory(ctx, owner)
	switch {
	case err != nil:
		return err
	case memory != nil && d == Get:
		share.Spread(data, memory[offset:])
		return nil
	case memory != nil:
		share.Collect(memory[offset:], data)
		return nil
	}
	if cap(*scratch) < share.Size() {
		*scratch = make([]byte, share.Size())
	}
	packed := (*scratch)[:share.Size()]
	if d == Put {
		share.Collect(packed, data)
	}
	if err = a.accessRun(ctx, d, owner, offset, packed); err == nil && d == Get {
		share.Spread(data, packed)
	}
	return err
}

func (a *Array) accessRun(ctx context.Context, d Direction, owner, offset int, data []byte) error {
	memory, err := a.Memory(ctx, owner)
	if err != nil {
		return err
	}
	switch {
	case memory != nil:
		d.copy(memory[offset:], data)
		return nil
	case owner == a.Rank:
		return a.AccessLocal(d, offset, data)
	}
	c := a.service.clientOf(a.Members[owner])
	return c.with(ctx, a.Halt, func() (err error) {
		if d == Put {
			return c.put(ctx, a.ID, offset, data)
		}
		for at := 0; at < len(data) && err == nil; at += maxGet {
			piece := data[at:min(at+maxGet, len(data))]
			err = c.call(ctx, request{kind: getRequest, size: uint32(len(piece)), array: a.ID, offset: uint64(offset + at)}, nil, piece)
		}
		return err
	})
}

// Update applies an atomic to element i of l, and returns what was there.
func (a *Array) Update(ctx context.Context, l *layout.Layout, i int, atomic Atomic) (uint64, error) {
	old, err := a.update(ctx, l, i, atomic)
	if atomic.Op != Load && !a.Wrote.Load() {
		a.noteWrite(l, i, a.ElemSize)
	}
	return old, err
}

func (a *Array) update(ctx context.Context, l *layout.Layout, i int, atomic Atomic) (uint64, error) {
	owner, stored, _ := l.Locate(i)
	offset := stored * a.ElemSize
	memory, err := a.Memory(ctx, owner)
	if err != nil {
		return 0, err
	}
	switch {
	case memory != nil:
		return atomic.apply(memory[offset:]), nil
	case owner == a.Rank:
		return a.updateLocal(offset, atomic)
	}
	r := request{
		kind: atomicRequest, atomic: atomic.Op, signed: flag(atomic.Signed), size: uint32(atomic.Size),
		array: a.ID, offset: uint64(offset),
	}
	var old uint64
	operands, c := [2]uint64{atomic.Operand, atomic.Expected}, a.service.clientOf(a.Members[owner])
	err = c.with(ctx, a.Halt, func() error { return c.call(ctx, r, view.Of(&operands), view.Of(&old)) })
	return old, err
}
