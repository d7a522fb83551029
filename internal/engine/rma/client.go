package rma

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A client sends one peer this rank's requests, in order. Puts gather in a batch, which
// goes when it is full, when another request follows, or after a moment.
type client struct {
	service *Service
	peer    int
	turn    chan struct{} // a lock that a context can give up on
	gone    chan struct{}
	abandon func()

	// Guarded by turn.
	lane     lane.Lane
	waiter   lane.Waiter
	batch    []byte
	flusher  *time.Timer
	owed     bool // a reply has not been read to its end
	unasked  bool // there are puts that no request has followed
	unfenced bool // there are puts that no reply has followed
}

func newClient(s *Service, peer int) *client {
	c := &client{service: s, peer: peer, turn: make(chan struct{}, 1), gone: make(chan struct{})}
	c.waiter = lane.Waiter{Bell: lane.NewBell(), Gone: c.gone, Spins: s.spinsFor(peer), Peer: peer}
	c.abandon = sync.OnceFunc(func() {
		close(c.gone)
		s.setUnfenced(c, false)
	})
	return c
}

func (c *client) isGone() bool {
	select {
	case <-c.gone:
		return true
	default:
		return false
	}
}

// with runs f when it is this goroutine's turn.
func (c *client) with(ctx context.Context, halt <-chan struct{}, f func() error) (err error) {
	select {
	case c.turn <- struct{}{}:
	default:
		select {
		case c.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		case <-halt:
			return lane.ErrHalted
		case <-c.gone:
			return lane.ErrHalted
		}
	}
	defer func() { <-c.turn }()
	if c.lane == nil {
		if c.service.isClosed() { // a lane that is opened now would never be dropped
			return lane.ErrHalted
		}
		if c.lane, err = c.service.network.Open(c.peer, channelOf(c.service.rank, c.peer), c.waiter.Bell); err != nil {
			return err
		}
	}
	c.waiter.Halt = halt
	return f()
}

// close takes the turn for good, so that the lane can be dropped.
func (c *client) close() {
	c.abandon()
	c.turn <- struct{}{}
	if c.flusher != nil {
		c.flusher.Stop()
	}
}

// add appends a request and its data to the batch, which it first sends if they do not fit.
func (c *client) add(ctx context.Context, r request, data []byte) error {
	if len(c.batch)+requestSize+padded(len(data)) > c.service.frame {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	var padding [8]byte
	c.batch = append(append(append(c.batch, view.Of(&r)...), data...), padding[:padded(len(data))-len(data)]...)
	return nil
}

func (c *client) flush(ctx context.Context) error {
	// A reply that a cancelled request left behind would block the server.
	if err := c.receive(ctx, nil); err != nil || len(c.batch) == 0 {
		return err
	}
	frame, err := c.waiter.Reserve(ctx, c.lane, len(c.batch))
	if err != nil {
		return err
	}
	copy(frame, c.batch)
	c.lane.Commit()
	c.batch = c.batch[:0]
	return nil
}

func (c *client) put(ctx context.Context, array uint64, offset int, data []byte) error {
	if !c.unfenced {
		c.service.setUnfenced(c, true)
	}
	c.unfenced, c.unasked = true, true
	for len(data) > 0 {
		n := min(len(data), c.service.frame-requestSize)
		if err := c.add(ctx, request{kind: putRequest, size: uint32(n), array: array, offset: uint64(offset)}, data[:n]); err != nil {
			return err
		}
		if len(c.batch) == requestSize+padded(n) {
			c.flushSoon()
		}
		data, offset = data[n:], offset+n
	}
	return nil
}

func (c *client) flushSoon() {
	if c.flusher != nil {
		c.flusher.Reset(tuning.PutDelay)
		return
	}
	c.flusher = time.AfterFunc(tuning.PutDelay, func() {
		ctx := context.Background()
		_ = c.with(ctx, c.service.closed, func() error { return c.flush(ctx) }) // the next fence meets the same failure
	})
}

// ask sends a request that will be answered, or if it fails, does not.
func (c *client) ask(ctx context.Context, r request, data []byte) error {
	if err := c.add(ctx, r, data); err != nil {
		return err
	}
	if err := c.flush(ctx); err != nil {
		c.batch = c.batch[:len(c.batch)-requestSize-padded(len(data))]
		return err
	}
	c.owed, c.unasked = true, false
	return nil
}

// receive reads the reply that is owed, if any, into dst. A nil dst discards it.
func (c *client) receive(ctx context.Context, dst []byte) error {
	for c.owed {
		frame, err := c.waiter.Peek(ctx, c.lane)
		if err != nil {
			return err
		}
		if len(frame) < replySize {
			return errMalformed
		}
		status := view.At[reply](frame).status
		if status == replyLost {
			c.noteLostPut(frame[replySize:])
			c.lane.Release()
			continue
		}
		if dst != nil {
			dst, err = c.take(dst, status, frame[replySize:])
		}
		c.lane.Release()
		c.owed = status < replyLast
		if !c.owed && c.unfenced && !c.unasked {
			c.unfenced = false
			c.service.setUnfenced(c, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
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

// take acts on one frame of a reply, and returns what is still to be filled of dst.
func (c *client) take(dst []byte, status replyStatus, data []byte) ([]byte, error) {
	switch status {
	case replyEmpty:
		return dst, nil
	case replyFreed:
		return dst, ErrFreed
	case replyFailed:
		return dst, fmt.Errorf("rank %d of the job: %s", c.peer, data)
	}
	return dst[copy(dst, data):], nil
}

// call sends a request and reads its reply into dst.
func (c *client) call(ctx context.Context, r request, data, dst []byte) error {
	if err := c.ask(ctx, r, data); err != nil {
		return err
	}
	return c.receive(ctx, dst)
}

func (c *client) askFence(ctx context.Context) error {
	if !c.unasked {
		return nil
	}
	return c.ask(ctx, request{kind: fenceRequest}, nil)
}

func (c *client) awaitFence(ctx context.Context) error { return c.receive(ctx, nil) }
