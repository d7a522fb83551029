package device

import "github.com/rankfold/rankfold/internal/arith/op"

// Pairs are keys with as many values. A value has 4 or 8 bytes, and is aligned to that; or there are none.
type Pairs struct{ Keys, Values Span }

// A Sorter orders keys of any real type: ascending, -0 before +0, and all NaNs equal and last. It keeps
// every bit. Its spans must be in the device's own memory.
type Sorter interface {
	// Sort writes src's pairs to dst in the order of their keys, and equal keys in the order that they
	// have. spare is scratch of the same sizes. src is not changed, unless it is dst or spare. If bits
	// is not 0, the keys are integers from 0 to below 2^bits.
	Sort(key op.Type, dst, src, spare Pairs, bits int) error

	// Merge is Sort for a src that is sorted runs of these lengths, end to end, and that it may overwrite.
	// dst is apart from it.
	Merge(key op.Type, dst, src Pairs, runs []int, bits int) error

	// Search sets counts[i] to how many of the sorted keys have an ordinal below ordinals[i].
	Search(key op.Type, sorted Span, ordinals []uint64, counts []int) error
}

// Ordinal returns the unsigned number that stands for a key in a Sorter's order, given the key's bits.
// It has no more bits than the key.
func Ordinal(key op.Type, bits uint64) uint64 {
	sign := uint64(1) << (8*key.Size() - 1)
	all := sign | (sign - 1)
	bits &= all
	switch {
	case key.IsSigned():
		return bits ^ sign
	case key.IsInteger():
		return bits
	case bits&^sign > infinities[key]:
		return all
	case bits&sign != 0:
		return bits ^ all
	}
	return bits | sign
}

var infinities = [op.TypeCount]uint64{op.Float16: 0x7c00, op.BFloat16: 0x7f80, op.Float32: 0x7f800000, op.Float64: 0x7ff << 52}
