package nats

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/lane/lanetest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

const patience = time.Minute

func start(t *testing.T, b bus.Bus, rank, size, frame int, events lane.Events) *Transport {
	t.Helper()
	subject := func(rank int) string { return fmt.Sprint("test.", rank) }
	transport, err := New(b, subject, reliable.Config{Rank: rank, Size: size, Frame: frame, Patience: patience, Events: events})
	if err != nil {
		t.Fatal(err)
	}
	if err := b.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	return transport
}

func onServer(wrap func(bus.Bus) bus.Bus) lanetest.Maker {
	return func(t *testing.T, frame int, events []lane.Events) (transports []lane.Transport) {
		server := natstest.Start(t)
		for rank, e := range events {
			transports = append(transports, start(t, wrap(server.Dial()), rank, len(events), frame, e))
		}
		return transports
	}
}

// Rules: WIRE-10.
func TestOverNATS(t *testing.T) { lanetest.Run(t, onServer(func(b bus.Bus) bus.Bus { return b })) }

// A lossy bus loses a packet in fifty, and repeats another. It spares Finish, without
// which a peer's Close would wait out its patience.
type lossy struct {
	bus.Bus
	mu     sync.Mutex
	random *rand.Rand
}

func (l *lossy) Publish(subject string, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := reliable.ParseHeader(data)
	switch fate := l.random.IntN(50); {
	case fate == 0 && h.Kind != reliable.Finish:
		return nil
	case fate == 1:
		_ = l.Bus.Publish(subject, data)
	}
	return l.Bus.Publish(subject, data)
}

// Rules: WIRE-8, WIRE-10.
func TestOverLossyNATS(t *testing.T) {
	var seed uint64
	lanetest.Run(t, onServer(func(b bus.Bus) bus.Bus {
		seed++
		return &lossy{Bus: b, random: rand.New(rand.NewPCG(seed, 0))}
	}))
}

// Rules: WIRE-8.
func TestPiecesOfTwoLanesJoinUpDespiteLosses(t *testing.T) {
	const frame, pieceSize = 128 << 10, tuning.NATSMessage - reliable.HeaderSize
	server, random := natstest.Start(t), rand.NewChaCha8([32]byte{})
	var waiters [2]lane.Waiter
	var lanes [2][2]lane.Lane // by rank and channel
	for rank := range lanes {
		b := &lossy{Bus: server.Dial(), random: rand.New(rand.NewPCG(uint64(rank), 1))}
		transport := start(t, b, rank, 2, frame, silent{})
		defer transport.Close(t.Context())
		waiters[rank].Bell = lane.NewBell()
		for channel := range lanes[rank] {
			lanes[rank][channel], _ = transport.Open(1-rank, lane.Channel(channel), waiters[rank].Bell)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, size := range slices.Repeat([]int{pieceSize - 1, pieceSize, pieceSize + 1, 1, 2 * pieceSize, frame - 1, frame}, 3) {
		var sent [2][]byte
		for channel, l := range lanes[0] {
			room, err := waiters[0].Reserve(ctx, l, size)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = random.Read(room)
			sent[channel] = slices.Clone(room)
			l.Commit()
		}
		for channel, l := range lanes[1] {
			if got, err := waiters[1].Peek(ctx, l); err != nil || !bytes.Equal(got, sent[channel]) {
				t.Fatalf("a frame of %d bytes came wrong, as %d: %v", size, len(got), err)
			}
			l.Release()
		}
	}
}

// A lagging bus stands for a server that is behind with its reading. What it has not read when the
// connection closes is lost, for its next write fails, and it drops the client.
type lagging struct {
	bus.Bus
	mu     sync.Mutex
	unread []func() error
}

func (l *lagging) Publish(subject string, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	data = slices.Clone(data)
	l.unread = append(l.unread, func() error { return l.Bus.Publish(subject, data) })
	return nil
}

func (l *lagging) Flush(ctx context.Context) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, publish := range l.unread {
		err = errors.Join(err, publish())
	}
	l.unread = nil
	return errors.Join(err, l.Bus.Flush(ctx))
}

// Rules: WIRE-8.
func TestARankLeavesOnlyOnceTheServerHasItsFinish(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	server, waiter := natstest.Start(t), lane.Waiter{Bell: lane.NewBell()}
	slow := &lagging{Bus: server.Dial()}
	sender, receiver := start(t, server.Dial(), 0, 2, lane.MinFrame, silent{}), start(t, slow, 1, 2, lane.MinFrame, silent{})
	out, _ := sender.Open(1, 0, waiter.Bell)
	in, _ := receiver.Open(0, 0, waiter.Bell)
	if _, err := waiter.Reserve(ctx, out, 8); err != nil {
		t.Fatal(err)
	}
	out.Commit()
	if _, err := waiter.Peek(ctx, in); err != nil {
		t.Fatal(err)
	}
	receiver.Close(ctx)
	slow.Close()
	if sender.Close(ctx); ctx.Err() != nil {
		t.Error("the sender was left waiting for a rank that had taken its frame and gone")
	}
}

// A frozen bus stands for a server that has stopped reading.
type frozen struct{ bus.Bus }

func (frozen) Flush(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestARankThatOwesNoFinishDoesNotWaitForTheServer(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	b := &struct{ bus.Bus }{natstest.Start(t).Dial()}
	transport := start(t, b, 0, 3, lane.MinFrame, silent{})
	b.Bus = frozen{b.Bus}
	transport.Abandon(1)
	if transport.Close(ctx); ctx.Err() != nil {
		t.Error("Close waited for the server, though one peer is gone and the other was never used")
	}
}

type silent struct{}

func (silent) Incoming(int, lane.Channel) {}
func (silent) Gone(int, string)           {}
