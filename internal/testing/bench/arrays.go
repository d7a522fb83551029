package bench

import (
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// The calls on shared arrays. The size is that of one whole array.

func inputArray[T collective.Real](t *trial, block int, from source) *collective.Array[T] {
	a, local := newArray[T](t, t.count, block)
	t.input(local, t.local(from, block))
	return a
}

func outputArray[T collective.Real](t *trial, want source) *collective.Array[T] {
	a, local := newArray[T](t, t.count, t.Block)
	t.output(local, t.local(want, t.Block))
	return a
}

func allReduce[T collective.Real](t *trial) call {
	values := t.arrayValues()
	a := inputArray[T](t, t.Block, t.lengthen(t.encode(values...)))
	got := result[T](t, t.reduceArray(values))
	return func() (err error) {
		*got, err = collective.AllReduce(t.ctx, a, t.operator, t.options...)
		return err
	}
}

func allReduceLoc[T collective.Real](t *trial) call {
	short := t.encode(t.arrayValues()...)
	a := inputArray[T](t, t.Block, t.lengthen(short))
	got, at := result[T](t, t.reduce(short)), result[int](t, view.Of(new(t.count-1)))
	return func() (err error) {
		*got, *at, err = collective.AllReduceLoc(t.ctx, a, t.operator, t.options...)
		return err
	}
}

func dot[T collective.Real](t *trial) call {
	values := t.arrayValues()
	shortX := t.encode(values...)
	for i, v := range values {
		values[i] = 1 + math.Mod(math.Abs(v), 3) // the same for v and -v, so the products cancel too
	}
	shortY := t.encode(values...)
	want, err := reference.Dot(t.Type.String(), shortX, shortY)
	t.ok(err)
	x, y := inputArray[T](t, t.Block, t.lengthen(shortX)), inputArray[T](t, t.Block, t.lengthen(shortY))
	got := result[T](t, want)
	return func() (err error) {
		*got, err = collective.Dot(t.ctx, x, y, t.options...)
		return err
	}
}

func prefixReduce[T collective.Real](t *trial) call {
	short := t.encode(t.arrayValues()...)
	want, err := reference.Prefix(t.Op.String(), t.Type.String(), short)
	if !t.ok(err) {
		return nil
	}
	dst, src := outputArray[T](t, t.lengthen(want)), inputArray[T](t, t.Block, t.lengthen(short))
	return func() error { return collective.PrefixReduce(t.ctx, dst, src, t.operator, t.options...) }
}

// copyArray copies from the default layout to that of Block.
func copyArray[T collective.Real](t *trial) call {
	data := t.noise()
	dst, src := outputArray[T](t, data), inputArray[T](t, Contiguous, data)
	return func() error { return collective.Copy(t.ctx, dst, src) }
}
