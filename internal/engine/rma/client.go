package rma

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A client sends one peer this rank's requests, in order, and from any number of goroutines.
//
// Requests gather in a batch, which becomes one frame. Any goroutine may add to it at any time, but
// only the one whose turn it is uses the lane: it sends for all, and reads the replies of all, until
// its own has come (client_turn.go). So concurrent requests share frames and round trips, and a
// lone one passes through no other goroutine.
type client struct {
	service  *Service
	peer     int
	turn     chan struct{} // a lock that a context can give up on
	gone     chan struct{}
	abandon  func()
	due      atomic.Bool // there is something to send that should not wait for company
	backlog  atomic.Bool // there are full batches
	settling atomic.Bool // a goroutine of the flusher has the turn, or waits for it

	crowded atomic.Bool // a goroutine has found the turn taken

	// Guarded by turn, but for the waiter's bell and meter.
	waiter lane.Waiter
	streak int // the frames that have been sent since a reply last came, while one was owed

	mu          sync.Mutex
	lane        lane.Lane // set once; only the holder of the turn uses it
	batch       []byte
	full        [][]byte // batches that are waiting for credit
	spare       []byte
	first, last *answer // those that are owed, in order
	orphans     int     // of those, the ones that nobody waits for any more
	writes      uint64  // the requests so far that a fence must wait for
	confirmed   uint64  // those of them that an answer has followed
	flusher     *time.Timer
}

// An answer is a request's reply, from when it is asked for until its asker has it.
type answer struct {
	bell lane.Bell // rings once it is complete

	// Guarded by the client's lock until then.
	next     *answer
	staged   []byte // the data that came while its asker did not have the turn
	writes   uint64 // the client's, when it was asked for
	err      error
	complete bool
	orphaned bool
}

var answers = sync.Pool{New: func() any { return &answer{bell: lane.NewBell()} }}

// recycle is done with a complete answer.
func (a *answer) recycle() {
	*a = answer{bell: a.bell, staged: a.staged[:0]}
	answers.Put(a)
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

func (c *client) isGone() bool { return isClosed(c.gone) }

// close takes the turn for good, so that the lane can be dropped.
func (c *client) close() {
	c.abandon()
	c.turn <- struct{}{}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flusher != nil {
		c.flusher.Stop()
	}
}

// add appends a request and its body to the batch. It never waits. The caller holds c.mu.
func (c *client) add(r request, body ...[]byte) (err error) {
	if c.isGone() {
		return lane.ErrHalted
	}
	if c.lane == nil {
		if isClosed(c.service.closed) { // a lane that is opened now would never be dropped
			return lane.ErrHalted
		}
		if c.lane, err = c.service.network.Open(c.peer, channelOf(c.service.rank, c.peer), c.waiter.Bell); err != nil {
			c.lane = nil
			return err
		}
	}
	if len(c.batch)+requestSize+r.bodySize() > c.service.frame {
		c.full = append(c.full, c.batch)
		c.batch, c.spare = c.spare, nil
		c.backlog.Store(true)
	}
	c.batch = appendPadded(append(c.batch, view.Of(&r)...), body...)
	return nil
}

// post adds a request that has no reply. Unless it is urgent, it may wait a moment for others.
func (c *client) post(urgent bool, r request, body ...[]byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.add(r, body...); err != nil {
		return err
	}
	c.countWrite()
	if urgent {
		c.due.Store(true)
	} else if len(c.batch) == requestSize+r.bodySize() {
		c.flushSoon()
	}
	return nil
}

// countWrite has the next fence wait for all that was added so far. The caller holds c.mu.
func (c *client) countWrite() {
	if c.writes == c.confirmed {
		c.service.setUnfenced(c, true)
	}
	c.writes++
}

// write is post for what may come in any amount. It returns once the lane has taken all but the last batch.
func (c *client) write(ctx context.Context, halt <-chan struct{}, r request, body ...[]byte) error {
	if err := c.makeRoom(ctx, halt); err != nil {
		return err
	}
	if err := c.post(false, r, body...); err != nil {
		return err
	}
	return c.makeRoom(ctx, halt)
}

func (c *client) makeRoom(ctx context.Context, halt <-chan struct{}) error {
	if !c.backlog.Load() {
		return nil
	}
	return c.driveUntil(ctx, halt, func() bool { return !c.backlog.Load() })
}

func (c *client) put(ctx context.Context, halt <-chan struct{}, array uint64, offset int, data []byte) error {
	for len(data) > 0 {
		n := min(len(data), c.service.frame-requestSize)
		if err := c.write(ctx, halt, request{kind: putRequest, size: uint32(n), id: array, offset: uint64(offset)}, data[:n]); err != nil {
			return err
		}
		data, offset = data[n:], offset+n
	}
	return nil
}

// ask adds a request that will be answered. The caller must await the answer, or give it up.
func (c *client) ask(ctx context.Context, halt <-chan struct{}, r request, body []byte) (*answer, error) {
	if err := c.makeRoom(ctx, halt); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.add(r, body); err != nil {
		return nil, err
	}
	a := answers.Get().(*answer)
	a.writes = c.writes
	if c.first == nil {
		c.first = a
	} else {
		c.last.next = a
	}
	c.last = a
	c.due.Store(true)
	return a, nil
}

// giveUp leaves an answer to be read and dropped in the background, or it would hold up the server.
func (c *client) giveUp(a *answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.complete {
		return
	}
	a.orphaned = true
	c.orphans++
	c.countWrite() // an atomic must not take effect after a later fence
	c.flushSoon()
}

// call sends a request and reads its reply into dst.
func (c *client) call(ctx context.Context, halt <-chan struct{}, r request, body, dst []byte) error {
	a, err := c.ask(ctx, halt, r, body)
	if err != nil {
		return err
	}
	if err := c.await(ctx, halt, a, dst); err != nil {
		return err
	}
	a.recycle()
	return nil
}

// flushSoon has a goroutine of its own send what is left, in a moment. The caller holds c.mu.
func (c *client) flushSoon() {
	if c.flusher != nil {
		c.flusher.Reset(tuning.PutDelay)
		return
	}
	c.flusher = time.AfterFunc(tuning.PutDelay, c.settle)
}

// settle is the flusher's goroutine. If an earlier one is still waiting for the peer, it leaves the work to that.
func (c *client) settle() {
	c.mu.Lock()
	c.due.Store(len(c.batch) > 0)
	c.mu.Unlock()
	c.waiter.Bell.Ring()
	var err error // the next fence meets the same failure
	for err == nil && !c.isSettled() && !c.settling.Swap(true) {
		err = c.driveUntil(context.Background(), c.service.closed, c.isSettled)
		c.settling.Store(false)
	}
}

// isSettled reports whether nothing is left that only the flusher would see to.
func (c *client) isSettled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.hasUnsent() && c.orphans == 0
}

func (c *client) hasUnsent() bool { return c.due.Load() || c.backlog.Load() }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
