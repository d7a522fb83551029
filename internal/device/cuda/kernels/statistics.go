package kernels

import (
	"math"
	"strconv"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// The flags of the algebra of moments.
const (
	momentSquares = 1 << iota
	momentSigned
	momentFloat16
	momentBFloat16
)

// momentsOf returns the format and the mode of a sum in the Counted or the Centered form.
func momentsOf(t op.Type, form op.Form, m Mode) (string, Mode) {
	if form == op.Centered {
		m.step = momentSquares
	}
	switch {
	case t.IsSigned():
		m.step |= momentSigned
	case t == op.Float16:
		m.step |= momentFloat16
		t = op.Uint16
	case t == op.BFloat16:
		m.step |= momentBFloat16
		t = op.Uint16
	}
	return formatNames[t], m
}

// About returns m with an operator's Center, which changes nothing unless the form is Centered.
func (m Mode) About(center float64) Mode {
	m.floor |= math.Float64bits(center)
	return m
}

// Selector returns where to find the kernel that takes SelectArgs.
func Selector(key op.Type) (file, name string) { return "select", "select_" + strconv.Itoa(key.Size()) }

// SelectArgs asks for a histogram of at most 2^device.MaxBinBits bins, or if Bins is 0 for a sift.
type SelectArgs struct {
	device.Order
	Hull                      device.Range
	Last, Keys, Count, Ranges uint64
	Bins, Totals, Dst, Room   uint64
	RangeCount, BinBits       uint32
}
