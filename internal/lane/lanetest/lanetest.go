// Package lanetest is the conformance suite for implementations of lane.Transport.
package lanetest

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Maker returns connected transports with a frame size, one for each of events.
// The suite closes them.
type Maker func(t *testing.T, frame int, events []lane.Events) []lane.Transport

const (
	ranks     = 3
	frameSize = 2 * lane.MinFrame
	watchdog  = time.Minute
)

// Run holds the transports that connect makes to the contracts of package lane.
func Run(t *testing.T, connect Maker) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			earlier := goleak.IgnoreCurrent()
			t.Cleanup(func() { goleak.VerifyNone(t, earlier) })
			ctx, cancel := context.WithTimeout(t.Context(), watchdog)
			defer cancel()
			r := &rig{T: t, ctx: ctx, arrivals: make(chan arrival, 1024), closed: make([]bool, ranks)}
			events := make([]lane.Events, ranks)
			for rank := range events {
				events[rank] = listener{r, rank}
			}
			r.transports = connect(t, frameSize, events)
			defer r.closeAll()
			test.run(r)
		})
	}
}

// A rig is one test's transports.
type rig struct {
	*testing.T
	ctx        context.Context
	transports []lane.Transport
	arrivals   chan arrival
	closed     []bool
}

type arrival struct {
	at, from int
	channel  lane.Channel
}

type listener struct {
	rig  *rig
	rank int
}

func (l listener) Incoming(peer int, channel lane.Channel) {
	select {
	case l.rig.arrivals <- arrival{l.rank, peer, channel}:
	default:
	}
}

func (l listener) Gone(peer int, how string) {
	l.rig.Errorf("rank %d was told that rank %d %s", l.rank, peer, how)
}

func (r *rig) close(rank int) {
	if !r.closed[rank] {
		r.closed[rank] = true
		r.transports[rank].Close(r.ctx)
	}
}

func (r *rig) closeAll() {
	for rank := range r.transports {
		r.close(rank)
	}
	if r.ctx.Err() != nil {
		r.Error("the test hung")
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// together runs functions at once, and reports their errors.
func (r *rig) together(functions ...func() error) {
	var running sync.WaitGroup
	for _, f := range functions {
		running.Go(func() {
			if err := f(); err != nil {
				r.Error(err)
			}
		})
	}
	running.Wait()
}

// An end is one rank's end of a lane. Each frame's bytes follow from its route and number.
type end struct {
	lane.Lane
	lane.Waiter
	ctx            context.Context
	rank, peer     int
	channel        lane.Channel
	sent, received int
}

// drowsy is a lane whose waits rely on the bell alone.
type drowsy struct{ lane.Lane }

func (drowsy) Backoff(int) bool { return false }

func (r *rig) open(rank, peer int, channel lane.Channel) *end {
	r.Helper()
	e := &end{Waiter: lane.Waiter{Bell: lane.NewBell()}, ctx: r.ctx, rank: rank, peer: peer, channel: channel}
	var err error
	e.Lane, err = r.transports[rank].Open(peer, channel, e.Bell)
	r.must(err)
	r.Cleanup(func() { r.transports[rank].Drop(channel) })
	return e
}

func (r *rig) pair(channel lane.Channel) (a, b *end) {
	return r.open(0, 1, channel), r.open(1, 0, channel)
}

func contents(from, to int, channel lane.Channel, number, size int) []byte {
	word := uint64(from)<<60 ^ uint64(to)<<56 ^ uint64(channel)<<32 ^ uint64(number)
	var frame []byte
	for len(frame) < size {
		word = word*6364136223846793005 + 1
		frame = binary.BigEndian.AppendUint64(frame, word)
	}
	return frame[:size]
}

func (e *end) send(sizes ...int) error {
	for _, size := range sizes {
		frame, err := e.Waiter.Reserve(e.ctx, e.Lane, size)
		if err != nil {
			return fmt.Errorf("rank %d, sending frame %d: %w", e.rank, e.sent, err)
		}
		if len(frame) != size || view.Address(frame)%8 != 0 {
			return fmt.Errorf("asked for %d bytes, got %d at %p", size, len(frame), frame)
		}
		copy(frame, contents(e.rank, e.peer, e.channel, e.sent, size))
		e.Commit()
		e.sent++
	}
	return nil
}

// look checks the next frame without releasing it.
func (e *end) look(size int) error {
	frame, err := e.Waiter.Peek(e.ctx, e.Lane)
	if err != nil {
		return fmt.Errorf("rank %d, receiving frame %d: %w", e.rank, e.received, err)
	}
	if !bytes.Equal(frame, contents(e.peer, e.rank, e.channel, e.received, size)) || view.Address(frame)%8 != 0 {
		return fmt.Errorf("rank %d: frame %d of %d bytes came wrong, as %d at %p", e.rank, e.received, size, len(frame), frame)
	}
	return nil
}

func (e *end) receive(sizes ...int) error {
	for _, size := range sizes {
		if err := e.look(size); err != nil {
			return err
		}
		e.Release()
		e.received++
	}
	return nil
}
