package bench

import (
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The calls that move each element to a place of its own.

func rearrangingCollectives[T collective.Real]() []Collective {
	return []Collective{
		{name: "route", takes: moving, split: true, bus: others, prepare: route[T]},
		{name: "transpose", takes: moving | Block, bus: twice, prepare: transpose[T]},
	}
}

// route sends one of every so many elements as there are ranks to each, in an order that is hard to predict.
func route[T collective.Real](t *trial) call {
	data, each := t.noise().take(period*t.size), t.count/t.ranks
	turn := func(group int) int { return int(uint64(group) * golden >> 40 * golden >> 33) }
	destinations := func(dst []byte, at int) {
		for i := range view.As[int](dst) {
			k := at/8 + i
			view.As[int](dst)[i] = (k + turn(k/t.ranks)) % t.ranks
		}
	}
	arrivals := t.picked(data, func(i int) int {
		from, group := i/each, i%each
		return from*shift + group*t.ranks + (t.rank+t.ranks-turn(group)%t.ranks)%t.ranks
	})
	dst, src := t.output(t.onDevice(t.count), arrivals), t.input(t.onDevice(t.count), t.leaf(repeat(data), t.rank))
	to := t.input(t.onDevice(t.count*8/t.size), destinations)
	return t.either(func() error {
		_, _, err := collective.Route(t.ctx, t.team, view.As[T](dst.host), view.As[T](src.host), view.As[int](to.host))
		return err
	}, func() error {
		_, _, err := ongpu.Route(t.ctx, t.team, bufferAs[T](dst.device), bufferAs[T](src.device), bufferAs[int](to.device))
		return err
	})
}

// transpose takes the most rows that divide the count and do not outnumber the columns.
func transpose[T collective.Real](t *trial) call {
	rows := int(math.Sqrt(float64(t.count)))
	for t.count%rows != 0 {
		rows--
	}
	data, columns := t.noise().take(period*t.size), t.count/rows
	dst, local := newArray[T](t, t.count, t.Block)
	t.output(local, t.picked(data, func(local int) int {
		i := t.globalIndex(local)
		return i%rows*columns + i/rows
	}))
	src := inputArray[T](t, t.Block, repeat(data))
	return func() error { return collective.Transpose(t.ctx, dst, src, rows, columns) }
}

// picked returns the elements of which the i-th is number indexOf(i) of a period that repeats. It serves whole elements only.
func (t *trial) picked(data []byte, indexOf func(i int) int) source {
	return func(dst []byte, at int) {
		for i := range len(dst) / t.size {
			copy(dst[i*t.size:][:t.size], data[indexOf(at/t.size+i)%period*t.size:])
		}
	}
}
