package rma

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// What a goroutine does with a client's lane while it has the turn.

// tryTurn takes the turn if it is free. Otherwise it has the holder look at the batch.
func (c *client) tryTurn() bool {
	select {
	case c.turn <- struct{}{}:
		return true
	default:
		c.crowded.Store(true)
		c.waiter.Bell.Ring()
		return false
	}
}

// takeTurn waits for the turn or for a bell, and reports whether it has the turn.
func (c *client) takeTurn(ctx context.Context, halt <-chan struct{}, bell lane.Bell) (bool, error) {
	if c.tryTurn() {
		return true, nil
	}
	select {
	case c.turn <- struct{}{}:
		return true, nil
	case <-bell:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-halt:
	case <-c.gone:
	}
	return false, lane.ErrHalted
}

// endTurn leaves what is unsent to the next holder, or if there is none to the flusher.
func (c *client) endTurn() {
	<-c.turn
	if c.hasUnsent() && len(c.turn) == 0 && !c.isGone() {
		c.mu.Lock()
		c.flushSoon()
		c.mu.Unlock()
	}
}

// flush sends what is due, as far as that takes no waiting.
func (c *client) flush() {
	if c.tryTurn() {
		c.send()
		c.endTurn()
	}
}

// driveUntil sends and receives until done reports true.
func (c *client) driveUntil(ctx context.Context, halt <-chan struct{}, done func() bool) error {
	if _, err := c.takeTurn(ctx, halt, nil); err != nil {
		return err
	}
	defer c.endTurn()
	return c.drive(ctx, halt, done, nil, nil)
}

// await waits for an answer, and copies its data to dst. With a nil dst the data stays in the answer.
// After an error, the answer is not the caller's any more.
func (c *client) await(ctx context.Context, halt <-chan struct{}, a *answer, dst []byte) error {
	for !c.isComplete(a) {
		hasTurn, err := c.takeTurn(ctx, halt, a.bell)
		if hasTurn {
			dst = a.unstage(dst)
			err = c.drive(ctx, halt, func() bool { return a.complete }, a, dst)
			c.endTurn()
		}
		if err != nil {
			c.giveUp(a)
			return err
		}
	}
	a.unstage(dst)
	return a.err
}

func (c *client) isComplete(a *answer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return a.complete
}

// unstage moves what has come so far to dst, unless that is nil, and returns the rest of dst.
func (a *answer) unstage(dst []byte) []byte {
	if dst != nil {
		dst, a.staged = dst[copy(dst, a.staged):], a.staged[:0]
	}
	return dst
}

// drive is driveUntil for the holder of the turn. The data of its own answer goes straight to dst.
func (c *client) drive(ctx context.Context, halt <-chan struct{}, done func() bool, own *answer, dst []byte) (err error) {
	c.waiter.Halt = halt
	step := func() bool {
		if sent := c.send(); sent && done() {
			return true
		}
		frame := c.lane.Peek()
		if frame == nil {
			return false
		}
		c.streak = 0
		dst, err = c.receive(frame, own, dst)
		c.lane.Release()
		return true
	}
	for err == nil && !done() {
		if waited := c.waiter.Until(ctx, step, c.lane); waited != nil {
			return waited
		}
	}
	return err
}

// send commits the frames that are due and have credit, and reports whether there were any.
func (c *client) send() (sent bool) {
	for c.hasUnsent() {
		if c.streak > 0 && c.crowded.Swap(false) {
			c.coalesce()
		}
		if !c.reserveNext() {
			break
		}
		c.lane.Commit() // without the lock, so that the next batch grows meanwhile
		sent = true
	}
	return sent
}

// coalesce lets other goroutines add to the batch. A lane holds few frames, and a burst of requests that took one
// each would wait a round trip for the rest. So the longer the replies stay away, the longer a frame waits.
func (c *client) coalesce() {
	limit := tuning.CoalesceDelay << min(c.streak, lane.Slots)
	for start := time.Now(); time.Since(start) < limit && !c.backlog.Load() && c.lane.Peek() == nil; {
		runtime.Gosched()
	}
}

// reserveNext moves the oldest batch to the lane's next frame, if there is credit for it.
func (c *client) reserveNext() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest := c.batch
	if len(c.full) > 0 {
		oldest = c.full[0]
	}
	frame := c.lane.Reserve(len(oldest))
	if frame == nil {
		return false
	}
	copy(frame, oldest)
	if c.first != nil {
		c.streak++
	}
	if len(c.full) > 0 {
		c.full, c.spare = slices.Delete(c.full, 0, 1), oldest[:0]
		c.backlog.Store(len(c.full) > 0)
	} else {
		c.batch = c.batch[:0]
		c.due.Store(false)
	}
	return true
}

// receive acts on a frame of replies, and returns what is still to be filled of dst.
func (c *client) receive(frame []byte, own *answer, dst []byte) (_ []byte, err error) {
	for len(frame) > 0 && err == nil {
		if len(frame) < replySize {
			return dst, errMalformed
		}
		r, rest := *view.At[reply](frame), frame[replySize:]
		if int(r.size) > len(rest) {
			return dst, errMalformed
		}
		if data := rest[:r.size]; r.status == replyLost {
			c.noteLostPut(data)
		} else {
			dst, err = c.deliver(r.status, data, own, dst)
		}
		frame = rest[min(padded(int(r.size)), len(rest)):]
	}
	return dst, err
}

// deliver adds one reply to the oldest answer.
func (c *client) deliver(status replyStatus, data []byte, own *answer, dst []byte) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.first
	switch {
	case a == nil:
		return dst, errMalformed
	case status == replyFreed:
		a.err = ErrFreed
	case status == replyFailed:
		a.err = fmt.Errorf("rank %d of the job: %s", c.peer, data)
	case status == replyEmpty:
		return dst, nil
	case a == own && dst != nil:
		dst = dst[copy(dst, data):]
	case !a.orphaned:
		a.staged = append(a.staged, data...)
	}
	if status < replyLast {
		return dst, nil
	}
	c.first, a.complete = a.next, true
	if a.orphaned {
		c.orphans--
	} else if a != own {
		a.bell.Ring()
	}
	if a.writes > c.confirmed && a.writes == c.writes {
		c.service.setUnfenced(c, false)
	}
	c.confirmed = a.writes
	return dst, nil
}

// noteLostPut breaks the team of the array in which a put has failed, and no other.
func (c *client) noteLostPut(report []byte) {
	const idSize = 8
	if len(report) < idSize {
		return
	}
	if a := c.service.lookup(*view.At[uint64](report)); a.Fail != nil {
		a.Fail(fmt.Errorf("a put to rank %d of the job: %s", c.peer, report[idSize:]))
	}
}
