package bench

import (
	"errors"
	"sync"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Messages, plans, indexed access, signals and locks.

func irregularCollectives[T collective.Real]() []Collective {
	return []Collective{
		{name: "ping-pong", takes: moving, bus: twice, prepare: pingPong},
		{name: "signal-ping-pong", takes: moving, bus: twice, prepare: signalPingPong},
		{name: "fetch", takes: moving, bus: once, prepare: fetchHalo()},
		{name: "fetch-relaxed", takes: moving, bus: once, prepare: fetchHalo(collective.InMySync(), collective.OutMySync())},
		{name: "new-plan", takes: moving, bus: others, prepare: newPlan[T]},
		{name: "get-indexed", takes: moving, bus: others, prepare: getIndexed[T]},
		{name: "concurrent-get", takes: moving, bus: once, prepare: concurrentGet[T]},
		{name: "lock", fixed: 1, bus: once, prepare: lockedAdd},
	}
}

// pingPong sends a message from the root to the last rank, which sends it back.
func pingPong(t *trial) call {
	last := t.ranks - 1
	if t.rank != root && t.rank != last {
		return func() error { return nil }
	}
	dst, peer := t.output(t.onDevice(t.count), t.noise()), last-t.rank
	src := dst
	if t.rank == root {
		src = t.input(t.onDevice(t.count), t.noise())
	}
	send := t.either(
		func() error { return collective.Send(t.ctx, t.team, src.host, peer) },
		func() error { return ongpu.Send(t.ctx, t.team, src.device, peer) })
	recv := t.either(
		func() error { return errorOf(collective.Recv(t.ctx, t.team, dst.host, peer)) },
		func() error { return errorOf(ongpu.Recv(t.ctx, t.team, dst.device, peer)) })
	switch {
	case last == root:
		return t.either(
			func() error { return errorOf(collective.SendRecv(t.ctx, t.team, dst.host, src.host, root, root)) },
			func() error { return errorOf(ongpu.SendRecv(t.ctx, t.team, dst.device, src.device, root, root)) })
	case t.rank == root:
		return inTurn(send, recv)
	}
	return inTurn(recv, send)
}

func errorOf[T any](_ T, err error) error { return err }

func inTurn(first, second call) call {
	return func() error {
		if err := first(); err != nil {
			return err
		}
		return second()
	}
}

// signalPingPong has the root put from host memory into the last rank's part, and that rank answer in kind.
func signalPingPong(t *trial) call {
	size, last := t.count*t.size, t.ranks-1
	a, part := newArray[uint8](t, t.ranks*size, Contiguous)
	signals, _ := newArray[uint64](t, t.ranks, Contiguous)
	if t.rank != root && t.rank != last {
		return func() error { return nil }
	}
	t.output(part, t.noise())
	src, peer, seen := t.input(t.onHost(t.count), t.noise()), last-t.rank, uint64(0)
	put := func() error { return a.PutSignal(t.ctx, src.host, peer*size, collective.Atomic(signals, peer), 1) }
	wait := func() (err error) {
		seen, err = collective.Atomic(signals, t.rank).WaitUntil(t.ctx, func(v uint64) bool { return v > seen })
		return err
	}
	if t.rank == root {
		return inTurn(put, wait)
	}
	return inTurn(wait, put)
}

// fetchHalo has each rank fetch the whole of the next one's part.
func fetchHalo(opts ...collective.Option) func(*trial) call {
	return func(t *trial) call {
		size, data, next := t.count*t.size, t.noise(), (t.rank+1)%t.ranks
		a, part := newArray[uint8](t, t.ranks*size, Contiguous)
		t.input(part, t.leaf(data, t.rank))
		dst := t.output(t.onDevice(t.count), t.leaf(data, next))
		plan, err := collective.NewPlan(t.ctx, a, []int{next}, collective.Width(size))
		t.ok(err)
		return t.either(
			func() error { return plan.Fetch(t.ctx, dst.host, a, opts...) },
			func() error { return ongpu.Fetch(t.ctx, plan, dst.device, a, opts...) })
	}
}

// scattered returns an array with count elements on each rank, as many indices anywhere in it, and their elements.
func scattered[T collective.Real](t *trial) (a *collective.Array[T], index []int, want source) {
	data := t.noise().take(period * t.size)
	a, part := newArray[T](t, t.ranks*t.count, Contiguous)
	t.input(part, t.picked(data, func(i int) int { return t.rank*t.count + i }))
	index = view.As[int](t.onHost(t.count * 8 / t.size).host)
	for k := range index {
		index[k] = int(uint64(t.rank*t.count+k) * golden >> 20 * golden >> 16 % uint64(a.Len()))
	}
	return a, index, t.picked(data, func(k int) int { return index[k] })
}

// getIndexed has all ranks get scattered elements at once, into host memory.
func getIndexed[T collective.Real](t *trial) call {
	a, index, want := scattered[T](t)
	dst := view.As[T](t.output(t.onHost(t.count), want).host)
	return func() error { return a.GetIndexed(t.ctx, dst, index) }
}

// newPlan makes a plan for those elements, fetches them once and frees it.
func newPlan[T collective.Real](t *trial) call {
	a, index, want := scattered[T](t)
	dst := view.As[T](t.output(t.onHost(t.count), want).host)
	return func() error {
		plan, err := collective.NewPlan(t.ctx, a, index)
		if err != nil {
			return err
		}
		return errors.Join(plan.Fetch(t.ctx, dst, a), plan.Free(t.ctx))
	}
}

// concurrentGet shares the elements among up to 64 goroutines, which get each by itself.
func concurrentGet[T collective.Real](t *trial) call {
	a, at, part := target[T](t)
	t.input(part, t.noise())
	dst := view.As[T](t.output(t.onHost(t.onRoot(t.count)), t.noise()).host)
	errs := make([]error, min(t.count, 64))
	return t.byRoot(func() error {
		var getting sync.WaitGroup
		for g := range errs {
			getting.Go(func() {
				for i := g; i < len(dst) && errs[g] == nil; i += len(errs) {
					errs[g] = a.Get(t.ctx, dst[i:i+1], at+i)
				}
			})
		}
		getting.Wait()
		return errors.Join(errs...)
	})
}

// lockedAdd is atomicAdd under a lock that nobody else wants.
func lockedAdd(t *trial) call {
	add := atomicAdd(t)
	lock, err := collective.NewLock(t.ctx, t.team)
	t.ok(err)
	return t.byRoot(func() error { return errors.Join(lock.Lock(t.ctx), add(), lock.Unlock(t.ctx)) })
}
