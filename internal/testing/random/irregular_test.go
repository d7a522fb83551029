package random

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankfold/rankfold/collective"
)

func irregularRows[T any]() []row {
	return []row{
		{"Array.GetIndexed", oneSided, 2, onView(getIndexed[T])},
		{"Array.PutIndexed", oneSided, 2, onView(putIndexed[T])},
		{"a bad index", oneSided, 1, onView(badIndex[T])},
		{"NewPlan Plan.Fetch Plan.Free", alone, 4, onView(usePlan[T])},
		{"a misused plan", alone, 1, onView(misusePlan[T])},
		{"Array.PutSignal Cell.WaitUntil", alone, 2, onView(signal[T])},
		{"NewLock Lock.Lock Lock.TryLock Lock.Unlock Lock.Free", alone, 2, onView(useLock[T])},
		{"Send Recv", oneSided, 2, onView(sendAndReceive[T])},
		{"SendRecv", oneSided, 2, onView(sendRecv[T])},
		{"a misused message", alone, 1, misuseMessages},
	}
}

// indices returns n indices below limit, in one run or scattered with repeats, or none if there are no such.
func (d dice) indices(n, limit int) []int {
	if limit == 0 {
		return nil
	}
	index := make([]int, n)
	first, isRun := d.IntN(limit), d.oneIn(3)
	for k := range index {
		index[k] = (first + k) % limit
		if !isRun {
			index[k] = d.IntN(limit)
		}
	}
	return index
}

func getIndexedInto[T any](c *caller, v arrayView[T], index []int, all []T) error {
	return persist(c, func(ctx context.Context) error {
		dst := output[T](c, len(index))
		return expect(v.on(c).GetIndexed(ctx, dst, input(c, index)), dst, gatherAt(all, index))
	})
}

// Rules: INDEXED-1.
func getIndexed[T any](d *draft, v arrayView[T]) *step {
	d.claim(v.array, v.readBy(bySeveral))
	all, n := v.read(), count[T](d)
	return d.access(fmt.Sprintf("%v, %d indices", v, n), func(c *caller) error {
		return getIndexedInto(c, v, c.indices(n, len(all)), all)
	})
}

// putIndexed deals the view to the ranks in pieces. Each writes within its piece, and may read that back at once.
func putIndexed[T any](d *draft, v arrayView[T]) *step {
	size := d.team.size()
	counts, pieceOf := d.share(v.len(), size), d.Perm(size)
	after, indices, sent := slices.Clone(v.read()), make([][]int, size), make([][]T, size)
	var claims []claim
	for rank, i := range pieceOf {
		at := start(counts, i)
		claims = append(claims, v.slice(at, counts[i]).writtenBy(rank))
		indices[rank] = d.indices(count[T](d), counts[i])
		sent[rank] = values[T](d, len(indices[rank]))
		for k, x := range sent[rank] {
			indices[rank][k] += at
			after[indices[rank][k]] = x
		}
	}
	d.claim(v.array, claims...)
	v.write(after)
	return d.access(fmt.Sprintf("%v as %v, for each rank piece %v", v, counts, pieceOf), func(c *caller) error {
		index := indices[c.rank]
		err := persist(c, func(ctx context.Context) error {
			return v.on(c).PutIndexed(ctx, input(c, sent[c.rank]), input(c, index))
		})
		if err != nil || !c.oneIn(3) {
			return err
		}
		return getIndexedInto(c, v, index, after)
	})
}

// badIndex must write nothing, and leave the team usable.
func badIndex[T any](d *draft, v arrayView[T]) *step {
	index := append(d.indices(d.IntN(5), v.len()), pick(d.dice, -1, v.len()))
	return d.access(fmt.Sprint(v, " at ", index), func(c *caller) error {
		access := pick(c.dice, v.on(c).GetIndexed, v.on(c).PutIndexed)
		return refused(c, access(c.ctx, input(c, make([]T, len(index))), index), collective.ErrInvalid)
	})
}

// signal has every rank put a piece of one owner's run and signal it, while the owner waits for them all.
//
// Rules: SIGNAL-1, SIGNAL-2, MEM-13.
func signal[T any](d *draft, v arrayView[T]) *step {
	size := d.team.size()
	made, cells := generateOf[uint64](d, d.between(1, 2*size))
	d.add(named("Generate", made))
	i := d.IntN(cells.len())
	cell, owner := cells.slice(i, 1), int(cells.owners[i])
	at, n := 0, 0
	if held := v.heldBy(owner); len(held) > 0 {
		held = held[d.IntN(len(held)/2+1):]
		for at = held[0]; n < len(held) && held[n] == at+n; {
			n++
		}
	}
	run := v.slice(at, n)
	d.claim(v.array, run.writtenBy(bySeveral))
	d.claim(cells.array, cell.writtenBy(bySeveral))
	if d.team.doomed { // as in handOver
		return nil
	}
	x, counts, add := values[T](d, n), d.share(n, size), d.Uint64()>>3|1
	total, pieces := cell.read()[0]+add*uint64(size), cut(x, counts)
	run.write(x)
	cell.write([]uint64{total})
	delay := d.moment(mostDelay)
	return d.access(fmt.Sprintf("%v as %v, and %v on rank %d", run, counts, cell, owner), func(c *caller) error {
		flag, isTotal := collective.Atomic(cells.on(c), i), func(sum uint64) bool { return sum == total }
		if c.rank != owner {
			if err := refused(c, errorOf(flag.WaitUntil(c.ctx, isTotal)), collective.ErrInvalid); err != nil {
				return err
			}
			time.Sleep(delay)
		}
		if err := v.on(c).PutSignal(c.ctx, input(c, pieces[c.rank]), at+start(counts, c.rank), flag, add); err != nil || c.rank != owner {
			return err
		}
		err := persist(c, func(ctx context.Context) error {
			sum, err := flag.WaitUntil(ctx, isTotal)
			return expectValue(err, sum, total)
		})
		return cmp.Or(err, getInto(c, v, at, x))
	})
}

// useLock makes a lock, has all ranks use it, and mostly frees it.
//
// Rules: LOCK-1, LOCK-2, LOCK-3, MEM-14.
func useLock[T any](d *draft, v arrayView[T]) *step {
	locks := make([]*collective.Lock, d.team.size())
	made := d.call("", func(c *caller) (err error) {
		locks[c.rank], err = collective.NewLock(c.ctx, c.team)
		return err
	})
	made.delicate, made.makesArray = true, true
	d.add(named("NewLock", made))
	d.add(named("Lock.Lock", takeTurns(d, v, locks)))
	if d.oneIn(3) {
		return nil
	}
	freed := d.call("", func(c *caller) error {
		if err := locks[c.rank].Free(c.ctx); err != nil {
			return err
		}
		return refused(c, locks[c.rank].Lock(context.Background()), collective.ErrInvalid)
	})
	freed.delicate = true
	return named("Lock.Free", freed)
}

// takeTurns has each holder read how many turns there have been, check what the last one has put, and put the next.
func takeTurns[T any](d *draft, v arrayView[T], locks []*collective.Lock) *step {
	size, each := d.team.size(), d.between(1, 3)
	counter := drawLayout[int64](d, size)
	made, turns := create(d, make([]int64, size), counter, func(c *caller) (*collective.Array[int64], error) {
		return collective.NewArray[int64](c.ctx, c.team, size, counter.option(c.rank)...)
	})
	d.add(named("NewArray", made))
	turns, v = turns.slice(d.IntN(size), 1), v.slice(0, min(v.len(), count[T](d)))
	d.claim(v.array, v.writtenBy(bySeveral))
	d.claim(turns.array, turns.writtenBy(bySeveral))
	history := [][]T{v.read()}
	for range size * each {
		history = append(history, values[T](d, v.len()))
	}
	v.write(history[size*each])
	turns.write([]int64{int64(size * each)})

	turn := func(c *caller) error {
		taken := make([]int64, 1)
		if err := turns.on(c).Get(c.ctx, taken, 0); err != nil {
			return err
		}
		n := taken[0]
		if err := getInto(c, v, 0, history[n]); err != nil {
			return err
		}
		return cmp.Or(putFrom(c, v, 0, history[n+1]), putFrom(c, turns, 0, []int64{n + 1}))
	}
	return d.access(fmt.Sprintf("%v, counted in %v, %d times each", v, turns, each), func(c *caller) error {
		lock := locks[c.rank]
		for range each {
			if err := acquire(c, lock); err != nil {
				return err
			}
			if err := turn(c); err != nil {
				return err
			}
			if err := persist(c, lock.Unlock); err != nil {
				return err
			}
		}
		return refused(c, lock.Unlock(c.ctx), collective.ErrInvalid)
	})
}

// acquire may try the lock before it waits for it. A lock that this rank holds must not be given again.
func acquire(c *caller, lock *collective.Lock) (err error) {
	holds := false
	if c.oneIn(2) {
		holds, err = lock.TryLock(c.ctx)
	}
	if err == nil && !holds {
		err = persist(c, lock.Lock)
	}
	if err != nil || !c.oneIn(4) {
		return err
	}
	again, err := lock.TryLock(c.ctx)
	return expectValue(err, again, false)
}

// pairwise returns a step in which ranks wait only for some others, but whose failure breaks the team.
func (d *draft) pairwise(arguments string, run func(*caller) error) *step {
	s := d.access(arguments, run)
	s.isPairwise = true
	return s
}

// sendAndReceive passes messages between random pairs, in an order that all ranks follow. Its view only
// lets it run beside a call.
//
// Rules: MSG-1, MSG-2.
func sendAndReceive[T any](d *draft, _ arrayView[T]) *step {
	size := d.team.size()
	if size == 1 {
		return nil
	}
	pairs, messages := make([][]int, d.between(1, 6)), [][]T(nil)
	var lengths []int
	for k := range pairs {
		pairs[k] = d.Perm(size)[:2]
		lengths = append(lengths, count[T](d))
		messages = append(messages, values[T](d, lengths[k]))
	}
	return d.pairwise(fmt.Sprint(lengths, " ", nameOf[T](), " along ", pairs), func(c *caller) (err error) {
		for k := 0; k < len(pairs) && err == nil; k++ {
			switch from, to, x := pairs[k][0], pairs[k][1], messages[k]; c.rank {
			case from:
				err = collective.Send(c.ctx, c.team, input(c, x), to)
			case to:
				got, failure := collective.Recv(c.ctx, c.team, room[T](c, len(x)), from)
				err = expect(failure, got, x)
			}
		}
		return err
	})
}

// sendRecv passes messages along a permutation, of which some links are left out.
//
// Rules: MSG-3.
func sendRecv[T any](d *draft, _ arrayView[T]) *step {
	to := d.Perm(d.team.size())
	sent, lengths := make([][]T, len(to)), make([]int, len(to))
	for rank := range to {
		lengths[rank] = count[T](d)
		sent[rank] = values[T](d, lengths[rank])
		if d.oneIn(5) {
			to[rank] = -1
		}
	}
	return d.pairwise(fmt.Sprint(lengths, " ", nameOf[T](), " to ", to), func(c *caller) error {
		var want []T
		from := slices.Index(to, c.rank)
		if from >= 0 {
			want = sent[from]
		}
		dst, src := buffers(c, len(want), sent[c.rank], 0)
		got, err := collective.SendRecv(c.ctx, c.team, dst, src, to[c.rank], from)
		return expect(err, got, want)
	})
}

// Rules: MSG-4, MSG-5.
func misuseMessages(d *draft) *step {
	size, mismatched := d.team.size(), &fault{common: []error{collective.ErrMismatch}}
	switch {
	case size == 1 || d.oneIn(3):
		return d.access("a rank that it may not name", func(c *caller) error {
			peer := pick(c.dice, c.rank, size, -2)
			return errors.Join(
				refused(c, collective.Send(c.ctx, c.team, output[int32](c, 1), peer), collective.ErrInvalid),
				refused(c, errorOf(collective.Recv[int32](c.ctx, c.team, nil, peer)), collective.ErrInvalid),
				refused(c, errorOf(collective.SendRecv[int32](c.ctx, c.team, nil, nil, peer, -1)), collective.ErrInvalid),
			)
		})
	case d.team.maker == nil || d.oneIn(2):
		return d.misuse(misuse{"a message of another type", func(c *caller, slip int) error {
			if err := []func(*caller) error{shift[int32], shift[float32]}[slip](c); err != nil {
				return err
			}
			return c.team.Barrier(c.ctx)
		}}, mismatched)
	}
	return d.misuse(misuse{"a message that Close finds unreceived", func(c *caller, slip int) error {
		if slip == 1 {
			if err := collective.Send(c.ctx, c.team, output[int32](c, 1), (c.rank+1)%size); err != nil {
				return err
			}
		}
		return c.team.Close(c.ctx)
	}}, mismatched)
}

// shift passes one element round the ring of all ranks.
func shift[T any](c *caller) error {
	size := c.team.Size()
	return errorOf(collective.SendRecv(c.ctx, c.team, nil, output[T](c, 1), (c.rank+1)%size, (c.rank+size-1)%size))
}
