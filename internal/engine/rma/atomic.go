package rma

import (
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// An AtomicOp is what an atomic does to a word. The values travel and never change.
type AtomicOp uint8

// The atomic operations.
const (
	Load AtomicOp = iota
	Swap
	CompareAndSwap
	Add
	And
	Or
	Xor
	Min
	Max
)

// An Atomic is an operation on a word of 4 or 8 bytes.
type Atomic struct {
	Op                AtomicOp
	Signed            bool
	Size              int
	Operand, Expected uint64
}

// apply uses the processor's own atomics, on the owner's side as well, so that ranks
// that map a word and ranks that ask for it are atomic among each other.
func (a Atomic) apply(word []byte) (old uint64) {
	switch {
	case a.Size == 4 && a.Signed:
		return uint64(applyTo[int32](view.At[atomic.Int32](word), a))
	case a.Size == 4:
		return uint64(applyTo[uint32](view.At[atomic.Uint32](word), a))
	case a.Signed:
		return uint64(applyTo[int64](view.At[atomic.Int64](word), a))
	default:
		return applyTo[uint64](view.At[atomic.Uint64](word), a)
	}
}

type word[T any] interface {
	Load() T
	Add(delta T) T
	CompareAndSwap(old, updated T) bool
}

func applyTo[T int32 | uint32 | int64 | uint64, W word[T]](w W, a Atomic) T {
	operand := T(a.Operand)
	if a.Op == Add {
		return w.Add(operand) - operand
	}
	for {
		old := w.Load()
		updated := old
		switch a.Op {
		case Load:
			return old
		case Swap:
			updated = operand
		case CompareAndSwap:
			if old != T(a.Expected) {
				return old
			}
			updated = operand
		case And:
			updated &= operand
		case Or:
			updated |= operand
		case Xor:
			updated ^= operand
		case Min:
			updated = min(old, operand)
		case Max:
			updated = max(old, operand)
		}
		if w.CompareAndSwap(old, updated) {
			return old
		}
	}
}
