package bench

import (
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
)

// The calls that move data. The size is that of the longer of a rank's dst and src.

// either returns the call that suits the trial's device.
func (t *trial) either(onHost, onGPU call) call {
	if t.device != nil {
		return onGPU
	}
	return onHost
}

// share returns a buffer for one rank's share of the size, and this rank's share of data.
func (t *trial) share(data source) (buffer, source) {
	n := t.count / t.ranks
	return t.onDevice(n), data.from(t.rank * n * t.size)
}

func broadcast(t *trial) call {
	data := t.onDevice(t.count)
	if t.rank == root {
		t.input(data, t.noise())
	} else {
		t.output(data, t.noise())
	}
	return t.either(
		func() error { return collective.Broadcast(t.ctx, t.team, data.host, root) },
		func() error { return ongpu.Broadcast(t.ctx, t.team, data.device, root) })
}

func scatter(t *trial) call {
	data := t.noise()
	dst, src := t.output(t.share(data)), t.input(t.onDevice(t.onRoot(t.count)), data)
	return t.either(
		func() error { return collective.Scatter(t.ctx, t.team, dst.host, src.host, root) },
		func() error { return ongpu.Scatter(t.ctx, t.team, dst.device, src.device, root) })
}

func gather(t *trial) call {
	data := t.noise()
	dst, src := t.output(t.onDevice(t.onRoot(t.count)), data), t.input(t.share(data))
	return t.either(
		func() error { return collective.Gather(t.ctx, t.team, dst.host, src.host, root) },
		func() error { return ongpu.Gather(t.ctx, t.team, dst.device, src.device, root) })
}

func allGather(t *trial) call {
	data := t.noise()
	dst, src := t.output(t.onDevice(t.count), data), t.input(t.share(data))
	return t.either(
		func() error { return collective.AllGather(t.ctx, t.team, dst.host, src.host) },
		func() error { return ongpu.AllGather(t.ctx, t.team, dst.device, src.device) })
}

func allToAll(t *trial) call {
	data, piece := t.noise(), t.count/t.ranks*t.size
	dst := t.output(t.onDevice(t.count), data.pieces(piece, t.rank*piece, shift*t.size))
	src := t.input(t.onDevice(t.count), t.leaf(data, t.rank))
	return t.either(
		func() error { return collective.AllToAll(t.ctx, t.team, dst.host, src.host) },
		func() error { return ongpu.AllToAll(t.ctx, t.team, dst.device, src.device) })
}

// permute passes data round a ring.
func permute(t *trial) call {
	data, next := t.noise(), (t.rank+1)%t.ranks
	dst, src := t.output(t.onDevice(t.count), t.leaf(data, t.rank)), t.input(t.onDevice(t.count), t.leaf(data, next))
	return t.either(
		func() error { return collective.Permute(t.ctx, t.team, dst.host, src.host, next) },
		func() error { return ongpu.Permute(t.ctx, t.team, dst.device, src.device, next) })
}

func barrier(t *trial) call {
	return func() error { return t.team.Barrier(t.ctx) }
}
