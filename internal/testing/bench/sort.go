package bench

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The sorts. The size is that of the keys, and a value has 32 bits. Keys that repeat with a period would
// be too easy, so these are made the other way round: the sorted keys are known, and the input is a
// shuffle of them.

func sortCollectives[T collective.Real]() []Collective {
	return []Collective{
		{name: "sort", takes: moving | Block, bus: twice, prepare: sortKeys[T]},
		{name: "sort-by-key", takes: moving | Block, bus: twice, prepare: sortByKey[T]},
	}
}

func sortKeys[T collective.Real](t *trial) call {
	keys := sortedArray[T](t, t.keysAt)
	return func() error { return collective.Sort(t.ctx, keys) }
}

func sortByKey[T collective.Real](t *trial) call {
	keys, values := sortedArray[T](t, t.keysAt), sortedArray[uint32](t, t.valuesAt)
	return func() error { return collective.SortByKey(t.ctx, keys, values) }
}

// sortedArray returns an array that is shuffled again before each call. elementsAt writes those that
// belong at some places of the sorted array.
func sortedArray[T collective.Real](t *trial, elementsAt func(dst []byte, places []uint64)) *collective.Array[T] {
	size := view.SizeOf[T]()
	a, local := newArray[T](t, t.count, t.Block)
	t.outputs = append(t.outputs, output{local, size, t.placed(size, elementsAt, func(index uint64) uint64 { return index })})
	shuffled, shuffledLocal := newArray[T](t, t.count, t.Block)
	t.input(shuffledLocal, t.placed(size, elementsAt, t.shuffle))
	others := t.restore
	t.restore = func() error {
		if others != nil {
			t.ok(others())
		}
		t.ok(collective.Copy(t.ctx, a, shuffled))
		return t.err
	}
	return a
}

// placed returns this rank's part of an array whose element at an index is the one that belongs at placeOf(index).
func (t *trial) placed(size int, elementsAt func(dst []byte, places []uint64), placeOf func(index uint64) uint64) source {
	return func(dst []byte, at int) {
		places := make([]uint64, min(len(dst)/size, 4096))
		for local := at / size; len(dst) > 0; local += len(places) {
			places = places[:min(len(places), len(dst)/size)]
			for i := range places {
				places[i] = placeOf(uint64(t.globalIndex(local + i)))
			}
			elementsAt(dst[:len(places)*size], places)
			dst = dst[len(places)*size:]
		}
	}
}

// globalIndex returns the index of one of this rank's elements. Like local, it does not ask the runtime.
func (t *trial) globalIndex(local int) int {
	switch block := min(t.Block, t.count); {
	case t.ranks == 1 || block == 0:
		return local
	case block == Contiguous:
		return t.rank*(t.count/t.ranks) + min(t.rank, t.count%t.ranks) + local
	default:
		return (local/block*t.ranks+t.rank)*block + local%block
	}
}

const golden = 0x9e3779b97f4a7c15

// shuffle maps the indices to each other, one to one. Each of its steps does so for numbers of as many
// bits, and it goes on until it meets one that is an index. Package datagen's is too slow for gigabytes.
func (t *trial) shuffle(index uint64) uint64 {
	width := uint(bits.Len(uint(t.count - 1)))
	mask, half := uint64(1)<<width-1, width/2+1
	for {
		for range 3 {
			index = (index*golden + 1) & mask
			index ^= index >> half
		}
		if index < uint64(t.count) {
			return index
		}
	}
}

// keysAt writes keys that ascend with their places: integers over their whole range, and floats from -0.5
// to 0.5. Each is drawn from its own even share of that.
func (t *trial) keysAt(dst []byte, places []uint64) {
	share, floats := math.MaxUint64/uint64(t.count), make([]float64, len(places))
	for i, place := range places {
		within, _ := bits.Mul64((place*golden^place>>3)*golden, share)
		key := place*share + within
		if t.Type.IsSigned() || t.Type.IsFloat() {
			key ^= 1 << 63
		}
		if t.Type.IsFloat() {
			floats[i] = float64(int64(key)) * 0x1p-64
		} else {
			copy(dst[i*t.size:], view.Of(&key)[8-t.size:])
		}
	}
	if t.Type.IsFloat() {
		t.ok(number.Convert(dst, t.Type, view.Bytes(floats), op.Float64))
	}
}

// valuesAt writes a hash of each key, so the values that are right do not depend on the shuffle.
func (t *trial) valuesAt(dst []byte, places []uint64) {
	keys := make([]byte, len(places)*t.size+8)
	t.keysAt(keys[:len(places)*t.size], places)
	for i := range places {
		key := binary.LittleEndian.Uint64(keys[i*t.size:]) & (1<<(8*t.size) - 1)
		binary.LittleEndian.PutUint32(dst[4*i:], uint32((key+1)*golden>>32))
	}
}
