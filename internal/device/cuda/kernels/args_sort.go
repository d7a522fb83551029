package kernels

import "github.com/rankfold/rankfold/internal/device"

// These structs mirror those of the same names in kernels/cuda/src/sort.cu and index.cu.

// Digits is the number of values that a digit of the radix sort can have: it is one byte.
const Digits = 256

// CountDigitsArgs asks for how often each of the keys' low bytes has each value.
type CountDigitsArgs struct {
	device.Order
	Keys, Count, Totals uint64
	Bytes, _            uint32
}

// SortPassArgs asks for some pairs to be moved to where one byte of their keys puts them.
type SortPassArgs struct {
	device.Order
	Keys, Values, DstKeys, DstValues      uint64
	Starts, NextStarts, Statuses, Tickets uint64
	Count, Byte                           uint32
}

// SearchArgs asks for how many keys lie below each of some ordinals.
type SearchArgs struct {
	device.Order
	Sorted, Count, Sought uint64
	Searches, KeyBytes    uint32
}

// AnyWords are words for a kernel that takes them of any type.
type AnyWords struct {
	at              uint64
	bytes, isSigned uint32
}

// AnyWordsOf returns w as such a kernel takes it.
func AnyWordsOf(w device.Words) AnyWords {
	words := AnyWords{at: w.Addr(), bytes: uint32(w.Type.Size())}
	if w.Type.IsSigned() {
		words.isSigned = 1
	}
	return words
}

// FindArgs asks for the first word that is out of range, or out of order.
type FindArgs struct{ Words, Count, Operand, Found uint64 }

// CountUpArgs asks for the numbers from 0 on.
type CountUpArgs struct {
	Dst   AnyWords
	Count uint64
}

// FillArgs asks for a pattern to be repeated.
type FillArgs struct {
	Start, End uint64
	Pattern    [16]byte
}

// MoveRowsArgs asks for rows to be gathered or scattered.
type MoveRowsArgs struct {
	Packed, Spread      uint64
	Index               AnyWords
	First, Width, Count uint64
}

// DistinctArgs asks for the runs of equal words.
type DistinctArgs struct {
	Words, Keys                          uint64
	Offsets                              AnyWords
	Count, Room, Runs, Tickets, Statuses uint64
}

// LocateArgs asks where the elements of some rows lie in a layout.
type LocateArgs struct {
	Dst                                       uint64
	Rows                                      AnyWords
	Count, Width, Ranks, Block, Offset, Table uint64
}
