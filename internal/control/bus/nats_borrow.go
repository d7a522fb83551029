package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// Borrow returns a Bus over a connection that stays its owner's: it is never closed or reconfigured.
func Borrow(conn *nats.Conn) Bus {
	b := &borrowed{newNATSBus()}
	b.conn, b.verify = conn, b.checkRefusal
	return b
}

// IsClosed is conn.IsClosed, but does not wait for a connection that is blocked.
func IsClosed(conn *nats.Conn) bool {
	closed, known := false, make(chan struct{})
	go func() {
		closed = conn.IsClosed()
		close(known)
	}()
	return waitBriefly(known) && closed
}

// A borrowed bus cannot close the socket under a blocked call, so it makes
// such calls on goroutines that it can abandon.
type borrowed struct{ *natsBus }

func (b *borrowed) Publish(subject string, data []byte) error {
	data = bytes.Clone(data)
	return b.await(context.Background(), func() error { return b.natsBus.Publish(subject, data) })
}

// checkRefusal fails the bus if the server has refused sub. The connection's last error may be
// old, or its owner's, so it counts only if an empty message to the subject does not come back.
func (b *borrowed) checkRefusal(sub *nats.Subscription) {
	if b.Flush(b.open) != nil {
		return
	}
	refusal, reconnects := b.conn.LastError(), b.conn.Stats().Reconnects
	if !isRefusal(refusal) || b.Publish(sub.Subject, nil) != nil || b.Flush(b.open) != nil {
		return
	}
	most, _, err := sub.MaxPending()
	if err == nil && most == 0 && b.conn.Stats().Reconnects == reconnects {
		b.fail(refusal)
	}
}

func (b *borrowed) Trouble() error {
	if b.usable.Err() != nil {
		return context.Cause(b.usable)
	}
	if b.conn.Opts.NoEcho {
		return errors.New("the NATS connection has NoEcho set, so ranks that share it cannot hear each other")
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	err := b.await(ctx, func() error {
		if status := b.conn.Status(); status != nats.CONNECTED {
			return fmt.Errorf("the NATS connection is %s", strings.ToLower(status.String()))
		}
		if last := b.conn.LastError(); isRefusal(last) && strings.Contains(last.Error(), `"rankfold.`) {
			return last
		}
		return nil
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
	waitBriefly(done)
}
