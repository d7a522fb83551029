package device

import "github.com/rankfold/rankfold/internal/arith/op"

// An Order is a Sorter's order in the form that its inner loops want. In words of the key's size,
//
//	min((key ^ Magnitude if its sign is set) - Least, Most)
//
// sorts as Ordinal does. The subtraction wraps the negative NaNs round to lie above the positive ones,
// and all that comes before the min can be undone.
type Order struct{ Magnitude, Least, Most uint64 }

// OrderOf returns the order of a real type.
func OrderOf(key op.Type) Order {
	sign := uint64(1) << (8*key.Size() - 1)
	all := sign | (sign - 1)
	switch {
	case key.IsSigned():
		return Order{Least: sign, Most: all}
	case key.IsInteger():
		return Order{Most: all}
	}
	least := all ^ infinities[key]
	return Order{Magnitude: sign - 1, Least: least, Most: (infinities[key] + 1 - least) & all}
}

// Code returns what comes before the min, for the bits of a key with zeros above them.
func (o Order) Code(key uint64) uint64 { return (o.mirror(key) - o.Least) & o.all() }

// Key is the inverse of Code.
func (o Order) Key(code uint64) uint64 { return o.mirror((code + o.Least) & o.all()) }

func (o Order) mirror(key uint64) uint64 {
	if key > o.Magnitude {
		return key ^ o.Magnitude
	}
	return key
}

// all returns a key with every bit set.
func (o Order) all() uint64 { return o.Most | o.Magnitude<<1 | 1 }

// LastCode returns the greatest code that is not a NaN's.
func LastCode(key op.Type) uint64 {
	if key.IsFloat() {
		return OrderOf(key).Most - 1
	}
	return OrderOf(key).Most
}
