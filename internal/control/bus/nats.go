package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/memory/view"
)

const (
	// lockPatience bounds the wait for the connection's lock, which nats.go holds
	// through a blocked write or an attempt to reconnect.
	lockPatience = 250 * time.Millisecond

	// leastMaxPayload is assumed of a server that has not been reached yet.
	leastMaxPayload = 64 << 10
)

var errNATSClosed = errors.New("the NATS connection is closed")

// natsBus is what dialed and borrowed connections have in common.
type natsBus struct {
	conn       *nats.Conn
	maxPayload atomic.Int64

	open   context.Context // ends at Close
	shut   func()
	usable context.Context // ends then too, or before
	fail   context.CancelCauseFunc

	subscribers sync.WaitGroup                // subscriptions that the connection still has
	subscribing atomic.Pointer[chan struct{}] // closed once it has taken all that were asked for
	verify      func(*nats.Subscription)      // if not nil, checks that the server has taken one too
}

func newNATSBus() *natsBus {
	b := new(natsBus)
	b.maxPayload.Store(leastMaxPayload)
	open, shut := context.WithCancelCause(context.Background())
	b.open, b.shut = open, func() { shut(errNATSClosed) }
	b.usable, b.fail = context.WithCancelCause(open)
	none := make(chan struct{})
	close(none)
	b.subscribing.Store(&none)
	return b
}

// ConnOf returns the connection under a bus that [Dial] or [Borrow] has made.
func ConnOf(b Bus) *nats.Conn { return b.(interface{ natsConn() *nats.Conn }).natsConn() }

func (b *natsBus) natsConn() *nats.Conn    { return b.conn }
func (b *natsBus) MaxPayload() int         { return int(b.maxPayload.Load()) }
func (b *natsBus) Usable() context.Context { return b.usable }

func (b *natsBus) Publish(subject string, data []byte) error {
	err := b.conn.Publish(subject, data)
	if errors.Is(err, nats.ErrMaxPayload) && len(data) <= leastMaxPayload {
		b.fail(fmt.Errorf("its max_payload is %d bytes; it must be at least %d", b.conn.MaxPayload(), leastMaxPayload))
	}
	return err
}

func (b *natsBus) Subscribe(subject string, handle func(data []byte)) (func(), error) {
	return b.subscribe(subject, func(m *nats.Msg) { handle(aligned(m.Data)) })
}

func (b *natsBus) Overhear(pattern string, hear func(subject string)) (func(), error) {
	return b.subscribe(pattern, func(m *nats.Msg) { hear(m.Subject) })
}

func (b *natsBus) subscribe(subject string, handle nats.MsgHandler) (func(), error) {
	if b.open.Err() != nil {
		return nil, errNATSClosed
	}
	wanted, cancel := context.WithCancel(b.open)
	taken := make(chan struct{})
	earlier := *b.subscribing.Swap(&taken)
	b.subscribers.Go(func() {
		<-earlier
		sub, err := b.conn.Subscribe(subject, func(m *nats.Msg) {
			if wanted.Err() == nil {
				handle(m)
			}
		})
		close(taken)
		if err != nil {
			b.fail(fmt.Errorf("subscribe to %s: %w", subject, err))
			return
		}
		b.keep(wanted, sub)
	})
	waitBriefly(taken)
	return cancel, nil
}

// keep holds a subscription while it is wanted. It ends sooner only if the connection is closed or drained.
func (b *natsBus) keep(wanted context.Context, sub *nats.Subscription) {
	ended := make(chan struct{})
	sub.SetClosedHandler(func(string) { close(ended) })
	if b.verify != nil {
		b.verify(sub)
	}
	if sub.IsValid() { // else it may have ended before it had the handler
		select {
		case <-ended:
		case <-wanted.Done():
			_ = sub.Unsubscribe() // fails only when the connection is closed
			return
		}
	}
	if last := b.conn.LastError(); last != nil {
		b.fail(fmt.Errorf("%w (its last error: %w)", errNATSClosed, last))
	} else {
		b.fail(errNATSClosed)
	}
}

// waitBriefly waits for something that needs the connection's lock, and reports whether it is done.
func waitBriefly(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(lockPatience):
		return false
	}
}

// aligned returns data, or a copy of it, at a multiple of 8 bytes. Tiny messages,
// and those sent with headers, can lie anywhere.
func aligned(data []byte) []byte {
	if len(data) == 0 || view.Address(data)%8 == 0 {
		return data
	}
	return append(make([]byte, 0, (len(data)+7)&^7), data...)
}

func (b *natsBus) Flush(ctx context.Context) error {
	// FlushWithContext insists on a deadline.
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
	defer cancel()
	return b.await(ctx, func() error {
		<-*b.subscribing.Load()
		if err := b.conn.FlushWithContext(ctx); err != nil {
			return err
		}
		b.maxPayload.Store(b.conn.MaxPayload()) // an account's own limit is told only after connecting
		return nil
	})
}

// await returns the result of call, or gives it up when ctx or the bus ends first.
func (b *natsBus) await(ctx context.Context, call func() error) error {
	if b.open.Err() != nil {
		return errNATSClosed
	}
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-b.open.Done():
		return errNATSClosed
	}
}

// isRefusal reports whether err says that the server bars a subject, or takes no more subscriptions.
func isRefusal(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrMaxSubscriptionsExceeded)
}

func loadError(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}
