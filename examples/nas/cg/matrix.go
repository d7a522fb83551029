package main

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/collective"
)

// A matrix is this rank's share of the rows, compressed.
type matrix struct {
	starts []int     // row i has the nonzeros from starts[i] to below starts[i+1]
	values []float64 // of each nonzero
	slots  []uint16  // of each nonzero: which of the fetched elements it multiplies

	plan    *collective.Plan[float64] // for the elements of a vector that these rows need
	fetched []float64
}

// newMatrix returns the problem's matrix, for vectors that are laid out as x is.
func newMatrix(ctx context.Context, p problem, x vector) (a *matrix, err error) {
	lo, hi := collective.Share(p.order, x.Team().Rank(), x.Team().Size())
	room := (hi - lo) * (p.nonzeros + 1) * (p.nonzeros + 1)
	a = &matrix{starts: []int{0}, values: make([]float64, 0, room), slots: make([]uint16, 0, room)}
	latest := slices.Repeat([]int{-1}, p.order) // each column's latest nonzero
	for i, terms := range termsOfRows(p, lo, hi) {
		for _, t := range terms {
			for _, e := range t.entries {
				if latest[e.index] < a.starts[i] { // the column is new to this row
					latest[e.index] = len(a.values)
					a.values = append(a.values, 0)
					a.slots = append(a.slots, uint16(e.index))
				}
				a.values[latest[e.index]] += float64(t.scale * e.value)
			}
		}
		a.starts = append(a.starts, len(a.values))
	}

	// The slots are columns so far. Leave out the columns that none of these rows has.
	var columns []int
	slotOf := make([]uint16, p.order)
	for column, nonzero := range latest {
		if nonzero >= 0 {
			slotOf[column] = uint16(len(columns))
			columns = append(columns, column)
		}
	}
	for k, column := range a.slots {
		a.slots[k] = slotOf[column]
	}
	a.fetched = make([]float64, len(columns))
	a.plan, err = collective.NewPlan(ctx, x, columns)
	return a, err
}

// multiply sets dst to a·src. One rank sums all of a row, so the rank count does not show in the sum.
func (a *matrix) multiply(ctx context.Context, dst, src vector) error {
	// Only its owner writes an element of src, so there is no need for barriers.
	if err := a.plan.Fetch(ctx, a.fetched, src, collective.InMySync(), collective.OutMySync()); err != nil {
		return err
	}
	out := dst.Local()
	for i := range out {
		lo, hi := a.starts[i], a.starts[i+1]
		out[i] = sparseDot(a.values[lo:hi], a.slots[lo:hi], a.fetched)
	}
	return nil
}

func sparseDot(values []float64, slots []uint16, x []float64) (sum float64) {
	for k, slot := range slots {
		sum += float64(values[k] * x[slot])
	}
	return sum
}
