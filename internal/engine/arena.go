package engine

import (
	"errors"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// An arena is the scratch of the calls that need it in proportion to their operands, on the host or on
// one GPU. It is a stack, and is kept from call to call: fresh memory would cost more than most of them.
type arena struct {
	gpu    device.GPU
	blocks []block // the first is as large as any earlier call has needed; the others are this call's overflow
	used   int     // by all that has been taken and not given back
	peak   int
}

type block struct {
	device.Span
	start int // how much of the arena was used when it was added
	free  func() error
}

const (
	arenaAlignment = 256
	leastArena     = 64 << 10
)

// take returns size bytes, with whatever was there before.
func (a *arena) take(size int) (device.Span, error) {
	if size == 0 {
		return device.Span{}, nil
	}
	if len(a.blocks) == 0 || a.used+size > a.top().start+a.top().Size() {
		if err := a.grow(max(size, a.peak-a.used, leastArena)); err != nil {
			return device.Span{}, err
		}
	}
	at := a.used - a.top().start
	a.used += (size + arenaAlignment - 1) &^ (arenaAlignment - 1)
	a.peak = max(a.peak, a.used)
	return a.top().Slice(at, at+size).Alone(), nil
}

func (a *arena) top() *block { return &a.blocks[len(a.blocks)-1] }

func (a *arena) grow(size int) (err error) {
	b := block{start: a.used}
	if a.gpu != nil {
		b.Span, b.free, err = a.gpu.Alloc(size)
	} else {
		var m *mapping.Mapping
		if m, err = mapping.Private(size); err == nil {
			b.Span, b.free = device.HostSpan(m.Bytes()), func() error { m.Retire(); return nil }
		}
	}
	if err == nil {
		a.blocks = append(a.blocks, b)
	}
	return err
}

// giveBack ends the use of all that was taken since a.used was mark. With a mark of 0, an arena that
// has overflowed is freed whole, so that the next call gets one block.
func (a *arena) giveBack(mark int) (err error) {
	overflowed := len(a.blocks) > 1 || len(a.blocks) == 1 && a.top().Size() < a.peak-arenaAlignment
	for overflowed && len(a.blocks) > 0 && a.top().start >= mark {
		err = errors.Join(err, a.top().free())
		a.blocks = a.blocks[:len(a.blocks)-1]
	}
	a.used = mark
	return err
}

func (a *arena) close() (err error) {
	for _, b := range a.blocks {
		err = errors.Join(err, b.free())
	}
	*a = arena{}
	return err
}
