package rma

import (
	"context"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/memory/view"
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

// access asks all owners before it waits for any.
func (a *Array) access(ctx context.Context, d Direction, l *layout.Layout, at int, data []byte) error {
	_, _, run := l.Locate(at)
	isOneRun := len(data) <= run*a.ElemSize
	if !isOneRun && device.HostSpan(data).Overlaps(a.Span) {
		return a.accessOverlapping(ctx, d, l, at, data)
	}
	f := a.newFlight()
	if !isOneRun && l.Block() != 0 && l.Block()*a.ElemSize < mostAsked/l.Ranks() {
		return f.end(ctx, a.accessInterleaved(ctx, f, d, l, at, data), data)
	}
	return f.end(ctx, a.accessRuns(ctx, f, d, l, at, data), data)
}

func (a *Array) accessRuns(ctx context.Context, f *flight, d Direction, l *layout.Layout, at int, data []byte) error {
	for done := 0; done < len(data); {
		owner, stored, run := l.Locate(at + done/a.ElemSize)
		size := min(run*a.ElemSize, len(data)-done)
		if err := a.accessRun(ctx, f, d, owner, stored*a.ElemSize, piece{at: done, size: size}, data); err != nil {
			return err
		}
		done += size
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
func (a *Array) accessInterleaved(ctx context.Context, f *flight, d Direction, l *layout.Layout, at int, data []byte) error {
	size := a.ElemSize
	var scratch []byte
	for done := 0; done < len(data); {
		count := min(len(data)-done, mostAsked) / size
		first, _, _ := l.Locate(at)
		for i := range min(l.Ranks(), count/l.Block()+2) {
			owner := (first + i) % l.Ranks()
			share := l.Share(owner, at, at+count, size)
			if share.Size() == 0 {
				continue
			}
			p := piece{at: done, size: share.Size(), share: share}
			if err := a.accessShare(ctx, f, d, owner, l.Stored(owner, at)*size, p, data, &scratch); err != nil {
				return err
			}
		}
		done, at = done+count*size, at+count
	}
	return nil
}

func (a *Array) accessShare(ctx context.Context, f *flight, d Direction, owner, offset int, p piece, data []byte, scratch *[]byte) error {
	memory, err := a.Memory(ctx, owner)
	window := data[p.at:]
	switch {
	case err != nil:
		return err
	case memory != nil && d == Get:
		p.share.Spread(window, memory[offset:])
		return nil
	case memory != nil:
		p.share.Collect(memory[offset:], window)
		return nil
	case d == Get && owner != a.Rank:
		return a.askFor(ctx, f, owner, offset, p, data)
	}
	if cap(*scratch) < p.size {
		*scratch = make([]byte, p.size)
	}
	packed := (*scratch)[:p.size]
	if d == Put {
		p.share.Collect(packed, window)
	}
	if err = a.accessRun(ctx, f, d, owner, offset, piece{size: p.size}, packed); err == nil && d == Get {
		p.share.Spread(window, packed)
	}
	return err
}

// accessRun gets or puts a piece of data that is one run in its owner's memory.
func (a *Array) accessRun(ctx context.Context, f *flight, d Direction, owner, offset int, p piece, data []byte) error {
	memory, err := a.Memory(ctx, owner)
	run := data[p.at:][:p.size]
	switch {
	case err != nil:
		return err
	case memory != nil:
		d.copy(memory[offset:], run)
		return nil
	case owner == a.Rank:
		return a.AccessLocal(d, offset, run)
	case d == Put:
		return a.clientOf(owner).put(ctx, a.Halt, a.ID, offset, run)
	}
	for done := 0; done < p.size && err == nil; done += mostAsked {
		err = a.askFor(ctx, f, owner, offset+done, piece{at: p.at + done, size: min(mostAsked, p.size-done)}, data)
	}
	return err
}

func (a *Array) askFor(ctx context.Context, f *flight, owner, offset int, p piece, data []byte) error {
	p.client = a.clientOf(owner)
	return f.ask(ctx, p, request{kind: getRequest, size: uint32(p.size), id: a.ID, offset: uint64(offset)}, nil, data)
}

func (a *Array) clientOf(owner int) *client { return a.service.clientOf(a.Members[owner]) }

// ReadPart returns some bytes of another rank's part: its own memory if that can be mapped, or else a copy.
func (a *Array) ReadPart(ctx context.Context, owner, offset, size int) ([]byte, error) {
	memory, err := a.Memory(ctx, owner)
	switch {
	case err != nil:
		return nil, err
	case memory == nil:
		data, f := make([]byte, size), a.newFlight()
		return data, f.end(ctx, a.accessRun(ctx, f, Get, owner, offset, piece{size: size}, data), data)
	case offset < 0 || offset > len(memory)-size:
		return nil, errOutside
	}
	return memory[offset:][:size], nil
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
	r, err := a.routeTo(ctx, owner)
	switch {
	case err != nil:
		return 0, err
	case r.memory != nil:
		return a.updateMapped(r, owner, offset, atomic), nil
	case owner == a.Rank:
		return a.updateLocal(offset, atomic)
	}
	var old uint64
	request, operands := requestOf(atomicRequest, a.ID, offset, atomic)
	err = a.clientOf(owner).call(ctx, a.Halt, request, view.Of(&operands), view.Of(&old))
	return old, err
}

func (a *Array) updateMapped(r *route, owner, offset int, atomic Atomic) uint64 {
	old := atomic.apply(r.memory[offset:])
	if atomic.Op != Load && takeFlag(r.asleep) {
		a.service.tell(a.Members[owner], note{kind: wakeNote, id: a.ID})
	}
	return old
}
