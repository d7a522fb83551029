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
