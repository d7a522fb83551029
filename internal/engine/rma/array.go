package rma

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Part is this rank's part of a shared array.
type Part struct {
	ID       uint64
	ElemSize int
	HasCells bool // its elements are integers that atomics work on
	Span     device.Span
	GPU      device.GPU // nil on the host
	Mapped   bool       // made by Service.Allocate, so that it can be accessed without a lock
	trailer  []byte

	Rank    int
	Members []int           // the job's rank for each of the team's
	Halt    <-chan struct{} // ends all waits
	Wrote   *atomic.Bool    // set when this rank writes to another's part
	Fail    func(error)     // called when a put has failed, on its owner and then on its sender
}

// An Array is a shared array as one rank sees it. Ranks are numbered as in its team.
type Array struct {
	Part
	service *Service
	routes  []atomic.Pointer[route]
	alarm   alarm
	finding sync.Map // by owner, a chan struct{} that is a lock, held while its route is found

	// Mutex is held while a request touches the part. The owner holds it too when it
	// reads the part without knowing that all puts are over.
	sync.Mutex
	unregistered bool
}

// A route is how to reach one rank's part. It never changes, which keeps accesses in order.
type route struct {
	memory  []byte       // nil: by request
	asleep  *atomic.Bool // with memory, the flag of the owner's alarm
	release func()
}

// Register starts to serve a part.
func (s *Service) Register(part Part) *Array {
	a := &Array{Part: part, service: s, routes: make([]atomic.Pointer[route], len(part.Members))}
	a.alarm.asleep = new(atomic.Bool)
	if len(part.trailer) > 0 {
		a.alarm.asleep = flagIn(part.trailer)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrays[part.ID] = a
	return a
}

// lookup returns an array that is registered, or else one that refuses all access.
func (s *Service) lookup(id uint64) *Array {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.arrays[id]; a != nil {
		return a
	}
	return &Array{unregistered: true}
}

// Unregister returns once no request will touch the part again.
func (a *Array) Unregister() {
	a.service.mu.Lock()
	delete(a.service.arrays, a.ID)
	a.service.mu.Unlock()

	a.Lock()
	defer a.Unlock()
	a.unregistered = true
	a.alarm.ring()
	for i := range a.routes {
		if r := a.routes[i].Swap(&route{}); r != nil && r.release != nil {
			r.release()
		}
	}
}

// Memory returns the memory of a rank's part, or nil if it cannot be accessed directly.
func (a *Array) Memory(ctx context.Context, owner int) ([]byte, error) {
	r, err := a.routeTo(ctx, owner)
	if err != nil {
		return nil, err
	}
	return r.memory, nil
}

func (a *Array) routeTo(ctx context.Context, owner int) (*route, error) {
	if r := a.routes[owner].Load(); r != nil {
		return r, nil
	}
	return a.findRoute(ctx, owner)
}

func (a *Array) findRoute(caller context.Context, owner int) (*route, error) {
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	go func() {
		select {
		case <-a.Halt:
			cancel(lane.ErrHalted)
		case <-ctx.Done():
		}
	}()
	// Each owner has its own lock, so that a stopped one holds up no access to another.
	stored, _ := a.finding.LoadOrStore(owner, make(chan struct{}, 1))
	lock, _ := stored.(chan struct{})
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	if r := a.routes[owner].Load(); r != nil { // found meanwhile
		return r, nil
	}
	found := new(route)
	if owner != a.Rank {
		var err error
		found.memory, found.release, err = a.service.mapper.Import(ctx, a.Members[owner], a.ID)
		if err != nil && ctx.Err() != nil { // after any other error, requests serve
			return nil, context.Cause(ctx)
		}
		if a.HasCells && found.memory != nil {
			found.asleep = flagIn(found.memory)
		}
	} else if a.Mapped {
		found.memory, found.asleep = a.Span.Bytes(), a.alarm.asleep
	}
	if !a.routes[owner].CompareAndSwap(nil, found) && found.release != nil {
		found.release() // unregistered meanwhile
	}
	return a.routes[owner].Load(), nil
}

var (
	// ErrFreed says that the owner no longer has the array.
	ErrFreed = errors.New("the array has been freed")

	errOutside = errors.New("the range is outside the array")
)

// locked runs f on a range of the part, if it is there.
func (a *Array) locked(offset, size int, f func(device.Span) error) error {
	a.Lock()
	defer a.Unlock()
	switch {
	case a.unregistered:
		return ErrFreed
	case offset < 0 || offset > a.Span.Size()-size:
		return errOutside
	}
	return f(a.Span.Slice(offset, offset+size))
}

func (a *Array) transfer(d Direction, memory device.Span, data []byte) error {
	if a.GPU != nil {
		return a.service.CopyGPU(a.GPU, d, memory, data)
	}
	d.copy(memory.Bytes(), data)
	return nil
}

// AccessLocal gets or puts bytes of this rank's own part, wherever that lives.
func (a *Array) AccessLocal(d Direction, offset int, data []byte) error {
	return a.locked(offset, len(data), func(memory device.Span) error { return a.transfer(d, memory, data) })
}

// updateLocal applies an atomic to the part. On a GPU the lock is what makes it atomic.
func (a *Array) updateLocal(offset int, atomic Atomic) (old uint64, err error) {
	if atomic.Size != 4 && atomic.Size != 8 || offset%atomic.Size != 0 || a.Span.Addr()%uint64(atomic.Size) != 0 {
		return 0, errMalformed
	}
	err = a.locked(offset, atomic.Size, func(word device.Span) error {
		if a.GPU == nil {
			old = atomic.apply(word.Bytes())
			return nil
		}
		staged := view.Of(new(uint64))[:atomic.Size]
		if err := a.transfer(Get, word, staged); err != nil {
			return err
		}
		old = atomic.apply(staged)
		if atomic.Op == Load {
			return nil
		}
		return a.transfer(Put, word, staged)
	})
	if atomic.Op != Load && takeFlag(a.alarm.asleep) {
		a.alarm.ring()
	}
	return old, err
}
