package main

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rankfold/rankfold/examples/nas/internal/nas"
)

// The matrix is a weighted sum of the outer products v·vᵀ of random sparse vectors, one for each row.
// The weights fall geometrically from 1 to smallest, and the diagonal gets smallest - shift on top.
const smallest = 0.1

type entry struct {
	index int
	value float64
}

// A term is a multiple of a sparse vector.
type term struct {
	scale   float64
	entries []entry
}

// termsOfRows returns the terms that add up to each of the rows from lo to below hi.
// Every rank draws all the vectors: some draws are rejected, so there is no telling how many to skip.
func termsOfRows(p problem, lo, hi int) [][]term {
	terms := make([][]term, hi-lo)
	random := nas.RandomAfter(1)
	weight, ratio := 1.0, expNearZero(-math.Ln10/float64(p.order))
	for i := range p.order {
		v := drawVector(random, p, i)
		for _, e := range v {
			if lo <= e.index && e.index < hi {
				terms[e.index-lo] = append(terms[e.index-lo], term{weight * e.value, v})
			}
		}
		weight *= ratio
	}
	for i := range terms {
		terms[i] = append(terms[i], term{smallest - p.shift, []entry{{lo + i, 1}}})
	}
	return terms
}

// drawVector returns vector i, which has random values at distinct random indices, and 1/2 at index i.
func drawVector(random *nas.Random, p problem, i int) []entry {
	v := make([]entry, 0, p.nonzeros+1)
	has := func(index int) bool { return slices.ContainsFunc(v, func(e entry) bool { return e.index == index }) }
	powerOfTwo := float64(int(1) << bits.Len(uint(p.order-1)))
	for len(v) < p.nonzeros {
		value := random.Next()
		if index := int(powerOfTwo * random.Next()); index < p.order && !has(index) {
			v = append(v, entry{index, value})
		}
	}
	v = slices.DeleteFunc(v, func(e entry) bool { return e.index == i })
	return append(v, entry{i, 0.5})
}

// expNearZero sums the series, since the last bit of math.Exp and math.Pow depends on the processor.
func expNearZero(x float64) float64 {
	sum := 1.0
	for k := 8.0; k > 0; k-- {
		sum = 1 + sum*x/k
	}
	return sum
}
