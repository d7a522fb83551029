package fold

import "github.com/rankfold/rankfold/kernels/cpu"

// An Exact is a sum of float64s that is never rounded, so neither their order nor their grouping
// matters. It holds 2^63 values of any size. The zero value is an empty sum, which is +0.
//
// It has no pointers: assigning it copies it, and it can travel in a collective call. As with any
// value, no goroutine may use it while another changes it. Compare sums by their results, not with ==.
type Exact struct{ sum cpu.LongSum }

// Add adds values.
func (e *Exact) Add(x ...float64) { e.sum.Add(x) }

// Merge adds the values that other has, and leaves it as it is, unless it is e.
func (e *Exact) Merge(other *Exact) { e.sum.Merge(&other.sum) }

// Float64 returns the sum rounded once, to nearest even, as collective.ExactSum does. It is NaN
// after a NaN or both infinities, and -0 if all values were.
func (e *Exact) Float64() float64 { return e.sum.Float64() }

// Float32 is [Exact.Float64] with one rounding to float32.
func (e *Exact) Float32() float32 { return e.sum.Float32() }
