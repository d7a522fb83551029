package layout

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A model lists the owner of every element of a view, and its place in that rank's memory.
type model struct {
	Layout
	owners, stored []int
}

func randomModel(random *rand.Rand, ranks int) model {
	n := random.IntN(120)
	var m model
	if kind := random.IntN(4); kind < 2 {
		lengths := make([]int, ranks)
		for rank := range lengths {
			lengths[rank] = n / ranks
			if kind == 0 {
				lengths[rank] = max(random.IntN(30)-8, 0)
			} else if rank < n%ranks {
				lengths[rank]++
			}
			m.owners = append(m.owners, slices.Repeat([]int{rank}, lengths[rank])...)
		}
		m.Layout = []Layout{Parts(lengths), Even(n, ranks)}[kind]
	} else {
		block := []int{0, 1, 1, 2, 3, 4, 7, 50, math.MaxInt}[random.IntN(9)]
		m.Layout, m.owners = Cyclic(n, ranks, block), make([]int, n)
		for i := 0; i < n && block > 0; i++ {
			m.owners[i] = i / block % ranks
		}
	}
	held := make([]int, ranks)
	for _, rank := range m.owners {
		m.stored = append(m.stored, held[rank])
		held[rank]++
	}
	for range random.IntN(3) {
		lo := random.IntN(m.Len()/3 + 1)
		hi := m.Len() - random.IntN((m.Len()-lo)/3+1)
		m = model{m.Slice(lo, hi), m.owners[lo:hi], m.stored[lo:hi]}
	}
	return m
}

func TestIndexArithmeticMatchesTheModel(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		m := randomModel(random, 1+random.IntN(6))
		next, local := 0, make([]int, m.Ranks())
		for row := range m.Rows() {
			for rank := range m.Ranks() {
				lo, hi := m.Run(rank, row)
				if lo != next {
					t.Fatalf("%+v: row %d of rank %d starts at %d, want %d", m, row, rank, lo, next)
				}
				for ; next < hi; next++ {
					owner, stored, run := m.Locate(next)
					got := []int{rank, owner, stored, m.Stored(rank, next), run, m.GlobalIndex(rank, local[rank])}
					want := []int{m.owners[next], rank, m.stored[next], stored, hi - next, next}
					if !slices.Equal(got, want) {
						t.Fatalf("%+v: element %d: got %v, want %v", m, next, got, want)
					}
					local[rank]++
				}
			}
		}
		if next != len(m.owners) {
			t.Fatalf("%+v: rows end at %d", m, next)
		}
	}
}

func TestMatchesNeverErrs(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 20000 {
		a, b := randomModel(random, 2), randomModel(random, 2)
		n := min(a.Len(), b.Len(), random.IntN(12))
		x, y := a.Slice(0, n), b.Slice(0, n)
		if !x.Matches(&x) || x.Matches(&y) && !slices.Equal(a.owners[:n], b.owners[:n]) {
			t.Fatalf("%+v against %+v", x, y)
		}
	}
}

func TestSharesSpreadAndCollect(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 3000 {
		m, size := randomModel(random, 1+random.IntN(5)), 1+random.IntN(8)
		lo := random.IntN(m.Len() + 1)
		hi := lo + random.IntN(m.Len()-lo+1)
		window, rebuilt := make([]byte, (hi-lo)*size), make([]byte, (hi-lo)*size)
		want := make([][]byte, m.Ranks())
		for i := range window {
			window[i] = byte(random.Uint32())
			owner := m.owners[lo+i/size]
			want[owner] = append(want[owner], window[i])
		}
		for rank := range m.Ranks() {
			share := m.Share(rank, lo, hi, size)
			if scaled := m.Scaled(size); scaled.Share(rank, lo*size, hi*size, 1) != share {
				t.Fatalf("%+v: scaling by %d changes the share of rank %d", m, size, rank)
			}
			packed := make([]byte, share.Size())
			share.Collect(packed, window)
			if !bytes.Equal(packed, want[rank]) {
				t.Fatalf("%+v: rank %d collected %v, want %v", m, rank, packed, want[rank])
			}
			share.Spread(rebuilt, packed)
		}
		if !bytes.Equal(rebuilt, window) {
			t.Fatalf("%+v: spreading gives %v, want %v", m, rebuilt, window)
		}
	}
}
