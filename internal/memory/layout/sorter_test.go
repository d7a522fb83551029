package layout

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASorterAgreesWithLocate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s Sorter
	var slots []int32
	for range 400 {
		lengths := make([]int, 1+random.IntN(9))
		for rank := range lengths {
			lengths[rank] = random.IntN(3) * random.IntN(1<<random.IntN(40))
		}
		lengths[random.IntN(len(lengths))]++
		whole := Parts(lengths)
		if random.IntN(3) == 0 {
			whole = Cyclic(whole.Len(), len(lengths), 1+random.IntN(100))
		}
		lo := random.IntN(whole.Len())
		l, index := whole.Slice(lo, lo+1+random.IntN(whole.Len()-lo)), make([]int, random.IntN(1<<random.IntN(12)))
		for k := range index {
			index[k] = random.IntN(l.Len())
		}
		slots = s.Sort(&l, index, slots)
		want := make([][]int, l.Ranks())
		for k, i := range index {
			rank, stored, _ := l.Locate(i)
			if int(slots[k]) != s.Start(rank)+len(want[rank]) {
				t.Fatalf("%+v: element %d, the %d-th of rank %d, is at %d", l, i, len(want[rank]), rank, slots[k])
			}
			want[rank] = append(want[rank], stored)
		}
		for rank := range want {
			if !slices.Equal(s.Of(rank), want[rank]) {
				t.Fatalf("%+v: rank %d has %v, want %v", l, rank, s.Of(rank), want[rank])
			}
		}
	}
}
