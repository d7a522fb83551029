package random

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankfold/rankfold/collective"
)

// persist makes an access that may be repeated, now and then first under a context that ends in the
// middle of it. That must leave the team usable.
func persist(c *caller, access func(context.Context) error) error {
	if c.oneIn(8) {
		err := access(newFuse(c.between(1, 5), context.Canceled, 0))
		if !errors.Is(err, context.Canceled) {
			return err
		}
	}
	return access(c.ctx)
}

func getInto[T any](c *caller, v arrayView[T], at int, want []T) error {
	return persist(c, func(ctx context.Context) error {
		dst := output[T](c, len(want))
		return expect(v.on(c).Get(ctx, dst, at), dst, want)
	})
}

func putFrom[T any](c *caller, v arrayView[T], at int, x []T) error {
	return persist(c, func(ctx context.Context) error { return v.on(c).Put(ctx, input(c, x), at) })
}

// get has each rank read a range of its own choice.
func get[T any](d *draft, v arrayView[T]) *step {
	d.claim(v.array, v.readBy(bySeveral))
	want := v.read()
	return d.access(v.String(), func(c *caller) error {
		lo := c.between(0, len(want)/2)
		hi := pick(c.dice, len(want), c.between(lo, len(want)))
		return getInto(c, v, lo, want[lo:hi])
	})
}

// put deals the view to the ranks in pieces. Each writes its piece, and may read it back at once.
func put[T any](d *draft, v arrayView[T]) *step {
	counts, pieceOf := d.share(v.len(), d.team.size()), d.Perm(d.team.size())
	var claims []claim
	for rank, i := range pieceOf {
		claims = append(claims, v.slice(start(counts, i), counts[i]).writtenBy(rank))
	}
	d.claim(v.array, claims...)
	x := values[T](d, v.len())
	v.write(x)
	return d.access(fmt.Sprintf("%v as %v, for each rank piece %v", v, counts, pieceOf), func(c *caller) error {
		at := start(counts, pieceOf[c.rank])
		piece := x[at:][:counts[pieceOf[c.rank]]]
		if err := putFrom(c, v, at, piece); err != nil || !c.oneIn(3) {
			return err
		}
		return getInto(c, v, at, piece)
	})
}

// keepUp has each rank repeat a step for some time, or until it fails.
func keepUp(s *step, duration time.Duration) *step {
	once := s.run
	s.arguments += fmt.Sprint(", again and again for ", duration)
	s.run = func(c *caller) error {
		for begun := time.Now(); time.Since(begun) < duration; {
			if err := once(c); err != nil {
				return err
			}
			time.Sleep(100 * time.Microsecond)
		}
		return nil
	}
	return s
}

func fence(d *draft) *step {
	return d.access("", func(c *caller) error { return persist(c, c.team.Fence) })
}

// overlap has one rank put from, or get into, its own part of the same array, which must act as copy does.
func overlap[T any](d *draft, v arrayView[T]) *step {
	rank, isPut := d.IntN(d.team.size()), d.oneIn(2)
	held := v.heldBy(rank)
	if len(held) == 0 {
		return nil
	}
	first := d.IntN(len(held)/2 + 1)
	held = held[first:]
	at := min(max(0, held[0]+d.between(-3, 3)), v.len()-len(held))

	d.claim(v.array, v.writtenBy(rank))
	before, after := v.read(), slices.Clone(v.read())
	for k, i := range held {
		if isPut {
			after[at+k] = before[i]
		} else {
			after[i] = before[at+k]
		}
	}
	v.write(after)
	return d.access(fmt.Sprintf("%v at %d, Local()[%d:] of rank %d, put %v", v, at, first, rank, isPut), func(c *caller) error {
		if err := c.team.Err(); err != nil || c.rank != rank {
			return err
		}
		a := v.on(c)
		access := a.Get
		if isPut {
			access = a.Put
		}
		local := a.Local()
		if local == nil { // another goroutine has aborted the team
			return c.team.Err()
		}
		if err := access(c.ctx, local[first:], at); err != nil {
			return err
		}
		return getInto(c, v, 0, after)
	})
}

// endedContext requires every kind of access to notice a context that has ended, and to do nothing.
func endedContext[T collective.Word](d *draft, v arrayView[T]) *step {
	if v.len() == 0 {
		return nil
	}
	d.claim(v.array, v.readBy(bySeveral))
	return d.access(v.String(), func(c *caller) error {
		ctx, cancel := context.WithCancel(c.ctx)
		cancel()
		a, i := v.on(c), c.IntN(v.len())
		return errors.Join(
			refused(c, errorOf(collective.Atomic(a, i).FetchAdd(ctx, 1)), context.Canceled),
			refused(c, a.Put(ctx, output[T](c, 1), i), context.Canceled),
			refused(c, c.team.Fence(ctx), context.Canceled),
			refused(c, a.Get(ctx, output[T](c, 1), i), context.Canceled),
		)
	})
}

// An atomicCall is a method of a cell, and its model.
type atomicCall[T collective.Word] struct {
	call     func(collective.Cell[T], context.Context, T) (T, error)
	apply    func(old, operand T) T
	commutes bool
}

// update has one rank apply an atomic to a cell a few times, or all ranks if their order cannot matter.
func update[T collective.Word](a atomicCall[T]) drawer {
	return onView(func(d *draft, v arrayView[T]) *step {
		if v.len() == 0 {
			return nil
		}
		i, by, ranks := d.IntN(v.len()), d.IntN(d.team.size()), 1
		if a.commutes && d.oneIn(2) {
			by, ranks = bySeveral, d.team.size()
		}
		cell := v.slice(i, 1)
		d.claim(v.array, cell.writtenBy(by))
		operands := values[T](d, ranks*d.between(1, 6))
		history := []T{cell.read()[0]}
		for k, operand := range operands {
			history = append(history, a.apply(history[k], operand))
		}
		cell.write(history[len(operands):])

		return d.access(fmt.Sprintf("%v by %d ranks", cell, ranks), func(c *caller) error {
			if by != bySeveral && by != c.rank {
				return nil
			}
			for k := c.rank % ranks; k < len(operands); k += ranks {
				old, err := a.call(collective.Atomic(v.on(c), i), c.ctx, operands[k])
				if ranks == 1 {
					err = expectValue(err, old, history[k])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// addBySwapping is FetchAdd, made of CompareAndSwap.
func addBySwapping[T collective.Word](cell collective.Cell[T], ctx context.Context, v T) (T, error) { //nolint:revive // as a method of Cell
	var guess T
	for {
		old, err := cell.CompareAndSwap(ctx, guess, guess+v)
		if err != nil || old == guess {
			return old, err
		}
		guess = old
	}
}

// loadAndStore is Swap, for a cell that nobody else uses.
func loadAndStore[T collective.Word](cell collective.Cell[T], ctx context.Context, v T) (T, error) { //nolint:revive // as a method of Cell
	old, err := cell.Load(ctx)
	if err != nil {
		return old, err
	}
	return old, cell.Store(ctx, v)
}

// handOver has one rank put, fence and raise a flag, and another wait for the flag and get.
func handOver[T collective.Word](d *draft, v arrayView[T]) *step {
	if v.len() < 2 {
		return nil
	}
	d.claim(v.array, v.writtenBy(bySeveral))
	if d.team.doomed { // the writer may have returned, which breaks no team until a call needs it
		return nil
	}
	writer, reader := d.IntN(d.team.size()), d.IntN(d.team.size())
	x := values[T](d, v.len())
	x[0] = v.read()[0] + 1
	v.write(x)
	return d.access(fmt.Sprintf("%v from rank %d to rank %d", v, writer, reader), func(c *caller) error {
		flag := collective.Atomic(v.on(c), 0)
		if c.rank == writer {
			if err := putFrom(c, v, 1, x[1:]); err != nil {
				return err
			}
			if err := c.team.Fence(c.ctx); err != nil {
				return err
			}
			if err := flag.Store(c.ctx, x[0]); err != nil {
				return err
			}
		}
		for c.rank == reader {
			seen, err := flag.Load(c.ctx)
			if err != nil {
				return err
			}
			if seen == x[0] {
				return getInto(c, v, 1, x[1:])
			}
			time.Sleep(50 * time.Microsecond)
		}
		return nil
	})
}
