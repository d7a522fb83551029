package nats

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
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
	transport, err := New(b, Config{Rank: rank, Size: size, Frame: frame, Subject: subject, Patience: patience, Events: events})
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
	h, _ := reliable.Parse(data)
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
	const frame = 128 << 10
	server, random := natstest.Start(t), rand.NewChaCha8([32]byte{})
	var waiters [2]lane.Waiter
	var lanes [2][2]lane.Lane // by rank and channel
	for rank := range lanes {
		b := &lossy{Bus: server.Dial(), random: rand.New(rand.NewPCG(uint64(rank), 1))}
		transport := start(t, b, rank, 2, frame, make(losses))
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

// Rules: WIRE-16.
func TestEndlessPiecesStayWithinAFrame(t *testing.T) {
	const frame, pieces = 32 << 10, 100
	transport := start(t, new(bus.Memory), 0, 2, frame, make(losses))
	defer transport.Close(t.Context())
	l, _ := transport.Open(1, 7, lane.NewBell())
	for i, kind := range append(slices.Repeat([]reliable.Kind{reliable.Piece}, pieces), reliable.Frame) {
		packet := make([]byte, Overhead+pieceSize)
		(&reliable.Header{From: 1, Kind: kind, Seq: uint64(i), Channel: 7}).Put(packet)
		transport.receive(packet)
	}
	if got := len(l.Peek()); got != frame {
		t.Errorf("the frame has %d bytes", got)
	}
}

type losses chan string

func (losses) Incoming(int, lane.Channel)  {}
func (l losses) Gone(peer int, how string) { l <- fmt.Sprint("rank ", peer, " ", how) }

// Rules: FAIL-3.
func TestAPeerThatAcknowledgesNothingIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, began := make(losses, 1), time.Now()
		transport := start(t, new(bus.Memory), 0, 2, lane.MinFrame, lost)
		l, _ := transport.Open(1, 7, lane.NewBell())
		l.Reserve(1)
		l.Commit()
		transport.Close(t.Context())
		if how := <-lost; !strings.HasPrefix(how, "rank 1 acknowledged no data") || time.Since(began).Round(time.Second) != patience {
			t.Errorf("after %v: %s", time.Since(began), how)
		}
	})
}

func heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Rules: WIRE-16.
func TestFramesThatNobodyAskedForTakeBoundedMemory(t *testing.T) {
	const frame = 32 << 10
	for name, flood := range map[string]struct{ packets, size, channels int }{
		"beyond a lane's credit": {4096, frame, 1},
		"large, on new channels": {4096, frame, 4096},
		"small, on new channels": {200_000, 1, 200_000},
	} {
		t.Run(name, func(t *testing.T) {
			transport, before := start(t, new(bus.Memory), 0, 2, frame, make(losses)), heap()
			for i := range flood.packets {
				packet := make([]byte, Overhead+flood.size)
				(&reliable.Header{From: 1, Kind: reliable.Frame, Early: true, Seq: uint64(i), Channel: uint64(i % flood.channels)}).Put(packet)
				transport.receive(packet)
			}
			if grown := heap() - before; grown > tuning.NATSEarly*3/2 {
				t.Errorf("the heap grew by %d MiB", grown>>20)
			}
			transport.Close(t.Context())
		})
	}
}

// A troubled bus has lost its server.
type troubled struct{ bus.Memory }

func (*troubled) Trouble() error { return errors.New("offline") }

// Rules: FAIL-4.
func TestARankThatCannotSendReportsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, b := make(losses, 1), new(troubled)
		transport := start(t, b, 0, 2, lane.MinFrame, lost)
		l, _ := transport.Open(1, 7, lane.NewBell())
		l.Reserve(1)
		l.Commit()
		transport.Close(t.Context())
		if how := <-lost; how != "rank 0 could send no data for 1m0s (offline)" {
			t.Error(how)
		}
	})
}
