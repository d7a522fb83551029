// Package nats carries the packets of package reliable through a NATS server, each as one message
// on its receiver's subject. NATS may lose any message, and drops them by design under load. The
// links repair that, and keep what is in flight far below the server's limits.
package nats

import (
	"context"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/memory/ballast"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// A Transport is a lane.Transport whose relay is NATS.
type Transport struct {
	*reliable.Transport
	unsubscribe func()
}

// New starts a transport on b, which it does not close. Each rank receives on its subject.
func New(b bus.Bus, subject func(rank int) string, config reliable.Config) (*Transport, error) {
	t := reliable.New(&relay{Bus: b, subject: subject, subjects: make(map[int]string)}, config)
	unsubscribe, err := b.Subscribe(subject(config.Rank), t.ReceiveMessage)
	if err != nil {
		t.Close(context.Background()) // it has nothing to wait for
		return nil, err
	}
	return &Transport{t, unsubscribe}, nil
}

// Close implements lane.Transport.
func (t *Transport) Close(ctx context.Context) {
	t.Transport.Close(ctx)
	t.unsubscribe()
}

// A relay is a reliable.Relay.
type relay struct {
	bus.Bus
	subject  func(rank int) string
	subjects map[int]string // those that it has returned
}

func (r *relay) Send(peer int, message []byte) {
	subject, ok := r.subjects[peer]
	if !ok {
		subject = r.subject(peer)
		r.subjects[peer] = subject
		ballast.Take()
	}
	_ = r.Publish(subject, message) // a failure is as good as a loss on the way
}
