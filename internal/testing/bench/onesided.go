package bench

import (
	"bytes"
	"math/rand/v2"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// One-sided access. The root reaches into the last rank's part of an array, from host memory,
// while the others wait.

// target returns an array with count elements on each rank, the index of the last rank's
// first, and its part, which is empty on the other ranks.
func target[T collective.Real](t *trial) (a *collective.Array[T], at int, part buffer) {
	a, part = newArray[T](t, t.ranks*t.count, Contiguous)
	if t.rank != t.ranks-1 {
		part = buffer{}
	}
	return a, (t.ranks - 1) * t.count, part
}

// byRoot returns c on the root, and a call that does nothing on the other ranks.
func (t *trial) byRoot(c call) call {
	if t.rank != root {
		return func() error { return nil }
	}
	return c
}

func get[T collective.Real](t *trial) call {
	a, at, part := target[T](t)
	t.input(part, t.noise())
	dst := view.As[T](t.output(t.onHost(t.onRoot(t.count)), t.noise()).host)
	return t.byRoot(func() error { return a.Get(t.ctx, dst, at) })
}

// put includes the fence, without which only the queueing would be timed.
func put[T collective.Real](t *trial) call {
	a, at, part := target[T](t)
	t.output(part, t.noise())
	src := view.As[T](t.input(t.onHost(t.onRoot(t.count)), t.noise()).host)
	return t.byRoot(func() error {
		if err := a.Put(t.ctx, src, at); err != nil {
			return err
		}
		return t.team.Fence(t.ctx)
	})
}

// scatteredPut puts each element by itself, in shuffled order, and fences once.
func scatteredPut[T collective.Real](t *trial) call {
	a, at, part := target[T](t)
	t.output(part, t.noise())
	src := view.As[T](t.input(t.onHost(t.onRoot(t.count)), t.noise()).host)
	order := rand.New(rand.NewPCG(seed, seed)).Perm(len(src))
	return t.byRoot(func() error {
		for _, i := range order {
			if err := a.Put(t.ctx, src[i:i+1], at+i); err != nil {
				return err
			}
		}
		return t.team.Fence(t.ctx)
	})
}

func atomicAdd(t *trial) call {
	a, at, part := target[int64](t)
	want := bytes.Repeat([]byte{spoiledByte}, t.size)
	want[0]++
	t.output(part, repeat(want))
	cell := collective.Atomic(a, at)
	return t.byRoot(func() error {
		_, err := cell.FetchAdd(t.ctx, 1)
		return err
	})
}
