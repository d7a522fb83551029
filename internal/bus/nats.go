package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/view"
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
	maxPayload int
	refusal    atomic.Pointer[error] // the last permission that the server refused

	open        context.Context // ends at Close
	shut        context.CancelFunc
	subscribers sync.WaitGroup // subscriptions that the connection still has
}

func (b *natsBus) attach(conn *nats.Conn) {
	b.conn = conn
	b.maxPayload = int(conn.MaxPayload())
	if b.maxPayload == 0 {
		b.maxPayload = leastMaxPayload
	}
	b.open, b.shut = context.WithCancel(context.Background())
}

func (b *natsBus) MaxPayload() int { return b.maxPayload }

func (b *natsBus) Subscribe(subject string, handle func(data []byte)) (func(), error) {
	if b.open.Err() != nil {
		return nil, errNATSClosed
	}
	wanted, cancel := context.WithCancel(b.open)
	sub, err := b.conn.Subscribe(subject, func(m *nats.Msg) {
		if wanted.Err() == nil {
			handle(aligned(m.Data))
		}
	})
	if err != nil {
		cancel()
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	b.subscribers.Add(1)
	context.AfterFunc(wanted, func() {
		defer b.subscribers.Done()
		_ = sub.Unsubscribe() // fails only when the connection is closed
	})
	return cancel, nil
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
		err := b.conn.FlushWithContext(ctx)
		b.noteRefusal(b.conn.LastError())
		return err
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

// noteRefusal keeps err if it says that the server bars one of our subjects.
// A borrowed connection also reports its owner's.
func (b *natsBus) noteRefusal(err error) {
	barred := errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), `"rankfold.`)
	if barred || errors.Is(err, nats.ErrMaxSubscriptionsExceeded) {
		b.refusal.Store(&err)
	}
}

func loadError(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}

// Borrow returns a Bus over a connection that stays its owner's: it is never closed or reconfigured.
func Borrow(conn *nats.Conn) Bus {
	b := new(borrowed)
	b.attach(conn)
	return b
}

// A borrowed bus cannot close the socket under a blocked call, so it makes
// such calls on goroutines that it can abandon.
type borrowed struct{ natsBus }

func (b *borrowed) Publish(subject string, data []byte) error {
	data = bytes.Clone(data)
	return b.await(context.Background(), func() error { return b.conn.Publish(subject, data) })
}

func (b *borrowed) Trouble() error {
	if b.conn.Opts.NoEcho {
		return errors.New("the NATS connection has NoEcho set, so ranks that share it cannot hear each other")
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	err := b.await(ctx, func() error {
		if status := b.conn.Status(); status != nats.CONNECTED {
			return fmt.Errorf("the NATS connection is %s", strings.ToLower(status.String()))
		}
		b.noteRefusal(b.conn.LastError())
		return loadError(&b.refusal)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the NATS connection is blocked")
	}
	return err
}

func (b *borrowed) Close() {
	b.shut()
	done := make(chan struct{})
	go func() {
		b.subscribers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(lockPatience):
	}
}
