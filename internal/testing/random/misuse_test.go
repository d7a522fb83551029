package random

import (
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/collective"
)

// A misuse is a call that is right where slip is 0, and wrong on the rank where it is 1.
type misuse struct {
	text string
	call func(c *caller, slip int) error
}

var badArguments = []misuse{
	{"a dst of the wrong length", func(c *caller, slip int) error {
		return collective.AllGather(c.ctx, c.team, output[int32](c, 3*c.team.Size()+slip), output[int32](c, 3))
	}},
	{"buffers that partly overlap", func(c *caller, slip int) error {
		x := output[float32](c, 5000)
		return collective.AllReduceEach(c.ctx, c.team, x[slip:][:4999], x[:4999], collective.Sum)
	}},
	{"xor on floats", func(c *caller, slip int) error {
		return errorOf(collective.AllReduceValue(c.ctx, c.team, 1.5, []collective.Op{collective.Sum, collective.Xor}[slip]))
	}},
	{"a root outside the team", func(c *caller, slip int) error {
		return collective.Broadcast(c.ctx, c.team, output[byte](c, 9), slip*c.team.Size())
	}},
	{"a negative length", func(c *caller, slip int) error {
		return errorOf(collective.NewArray[int64](c.ctx, c.team, 8-9*slip))
	}},
	{"a nil function", func(c *caller, slip int) error {
		return errorOf(collective.Generate(c.ctx, c.team, 8, []func(int) int{func(i int) int { return i }, nil}[slip]))
	}},
	{"Wait without Notify", func(c *caller, slip int) error {
		if slip == 1 {
			return c.team.Wait(c.ctx)
		}
		return c.team.Barrier(c.ctx)
	}},
}

var mismatches = []misuse{
	{"another count", func(c *caller, slip int) error {
		x := output[int64](c, 3+5000*slip)
		return collective.AllReduceEach(c.ctx, c.team, x, x, collective.Sum)
	}},
	{"another operator", func(c *caller, slip int) error {
		return errorOf(collective.AllReduceValue(c.ctx, c.team, 1, []collective.Op{collective.Min, collective.Max}[slip]))
	}},
	{"another level", func(c *caller, slip int) error {
		return errorOf(collective.AllReduceValue(c.ctx, c.team, 1, collective.Sum, collective.Require(levels[slip])))
	}},
	{"another root", func(c *caller, slip int) error {
		return collective.Broadcast(c.ctx, c.team, output[byte](c, 20_000), slip)
	}},
	{"another layout", func(c *caller, slip int) error {
		return errorOf(collective.NewArray[int64](c.ctx, c.team, 100, collective.BlockSize(1+slip)))
	}},
	{"another type to wrap", func(c *caller, slip int) error {
		if slip == 1 {
			return errorOf(collective.Wrap(c.ctx, c.team, output[int64](c, 4)))
		}
		return errorOf(collective.Wrap(c.ctx, c.team, output[float64](c, 4)))
	}},
	{"a struct with other fields", func(c *caller, slip int) error {
		type mixed struct {
			Count int64
			Sum   float64
		}
		if slip == 1 {
			return collective.Broadcast(c.ctx, c.team, output[mixed](c, 1), 0)
		}
		return collective.Broadcast(c.ctx, c.team, output[struct{ Sum, Count float64 }](c, 1), 0)
	}},
}

func errorOf[T any](_ T, err error) error { return err }

func badArgument(d *draft) *step {
	return d.misuse(pick(d.dice, badArguments...), &fault{own: collective.ErrInvalid, common: aborted})
}

func mismatch(d *draft) *step {
	if d.team.size() == 1 {
		return nil
	}
	return d.misuse(pick(d.dice, mismatches...), &fault{common: []error{collective.ErrMismatch}})
}

func (d *draft) misuse(m misuse, f *fault) *step {
	if d.faultOdds == 0 {
		return nil
	}
	t := d.team
	s := d.call("", func(c *caller) error { return m.call(c, 0) })
	f.text, f.culprit, f.certain = m.text, pick(d.dice, t.members...), true
	f.run = func(c *caller, _ func(*caller) error) error {
		err := m.call(c, 1)
		isOnlyFault := len(t.faultsReaching(s.index)) == 1
		if f.own != nil && isOnlyFault && !errors.Is(err, f.own) {
			return wrong("got %v, want %v", err, f.own)
		}
		return err
	}
	s.fault = f
	return s
}

// outOfRange is a bad argument that must leave the team usable.
func outOfRange[T any](d *draft, v arrayView[T]) *step {
	n := d.between(1, 3)
	at := pick(d.dice, -1, v.len()-n+1, v.len()+1)
	return d.access(fmt.Sprintf("%v, %d at %d", v, n, at), func(c *caller) error {
		access := pick(c.dice, v.on(c).Get, v.on(c).Put)
		return refused(c, access(c.ctx, input(c, make([]T, n)), at), collective.ErrInvalid)
	})
}

// refused requires an access to have failed with want, unless its team is broken.
func refused(c *caller, err, want error) error {
	switch {
	case errors.Is(err, want):
		return nil
	case err != nil && c.team.Err() != nil:
		return err
	}
	return wrong("got %v, want %v", err, want)
}
