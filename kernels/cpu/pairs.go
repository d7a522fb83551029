package cpu

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Sorting sees keys and values as words of their size, so that few instances of its loops serve all
// types. Integer keys are unsigned words, and floats are signed ones.
type (
	keyWord interface {
		uint8 | uint16 | uint32 | uint64 | int16 | int32 | int64
	}
	valueWord interface{ noValue | uint32 | uint64 }
	noValue   = struct{}
)

// pairs are device.Pairs with their types.
type pairs[K keyWord, V valueWord] struct {
	keys   []K
	values []V
}

func pairsOf[K keyWord, V valueWord](p device.Pairs) pairs[K, V] {
	keys := view.As[K](p.Keys.Bytes())
	if view.SizeOf[V]() == 0 {
		return pairs[K, V]{keys, make([]V, len(keys))} // they take no memory
	}
	return pairs[K, V]{keys, view.As[V](p.Values.Bytes())}
}

// pairsIn returns room for n pairs in b.
func pairsIn[K keyWord, V valueWord](b *buffer, n int) pairs[K, V] {
	valueBytes := (n*view.SizeOf[V]() + lineBytes - 1) &^ (lineBytes - 1)
	room := device.HostSpan(b.sized(valueBytes + n*view.SizeOf[K]()))
	return pairsOf[K, V](device.Pairs{Keys: room.Slice(valueBytes, room.Size()), Values: room.Slice(0, n*view.SizeOf[V]())})
}

func (p pairs[K, V]) len() int { return len(p.keys) }

func (p pairs[K, V]) bytes() int { return len(p.keys) * (view.SizeOf[K]() + view.SizeOf[V]()) }

func (p pairs[K, V]) part(lo, hi int) pairs[K, V] { return pairs[K, V]{p.keys[lo:hi], p.values[lo:hi]} }

// is reports whether p and other, which are not empty, start at the same place.
func (p pairs[K, V]) is(other pairs[K, V]) bool { return &p.keys[0] == &other.keys[0] }

// set copies src to the start of p.
func (p pairs[K, V]) set(src pairs[K, V]) {
	copy(p.keys, src.keys)
	copy(p.values, src.values)
}

// A keyOrder is a device.Order. What the type says of it is left out, which spares the loops registers.
type keyOrder[K keyWord] struct {
	least K
	most  uint64
}

func keyOrderOf[K keyWord](key op.Type) keyOrder[K] {
	o := device.OrderOf(key)
	return keyOrder[K]{K(o.Least), o.Most}
}

// ordinal returns a number that sorts as device.Ordinal does, and has no more bits.
func (o keyOrder[K]) ordinal(key K) uint64 {
	if isFloat := ^K(0) < 0; !isFloat {
		return uint64(key ^ o.least)
	}
	all := uint64(1)<<(8*view.SizeOf[K]()) - 1
	inverted := key ^ K(uint64(int64(key)>>63)&(all/2))
	return min(uint64(inverted-o.least)&all, o.most)
}
