package lanetest

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/rankfold/rankfold/internal/lane"
)

var tests = []struct {
	name string
	run  func(*rig)
}{
	{"frames of every size come in order", everySize},
	{"credit ends at Slots and spares a peeked frame", credit},
	{"a writer can count on Depth", depth},
	{"early frames are kept and announced", earlyFrames},
	{"a full lane holds up no other", fullLane},
	{"all ranks talk on many channels at once", allAtOnce},
	{"Drop delivers what was committed", dropDelivers},
	{"a dropped channel ignores late frames", lateFrames},
	{"Close delivers what was committed", closeDelivers},
	{"a lane to a closed peer falls silent", closedPeer},
	{"no wake-up is missed", wakeUps},
	{"one wait serves several lanes, both ways", severalLanes},
	{"waits can be called off", cancellation},
}

func times(count, size int) []int { return slices.Repeat([]int{size}, count) }

func everySize(r *rig) {
	var sizes []int
	for size := 1; size <= 130; size++ {
		sizes = append(sizes, size, frameSize+1-size, lane.MinFrame+1-size)
	}
	a, b := r.pair(7)
	r.together(func() error { return a.send(sizes...) }, func() error { return b.receive(sizes...) })
	if b.Lane.Peek() != nil || a.Lane.Peek() != nil {
		r.Error("there is a frame that nobody sent")
	}
}

func credit(r *rig) {
	a, b := r.pair(7)
	r.must(errors.Join(a.send(frameSize), b.look(frameSize)))
	peeked := b.Lane.Peek()
	before := bytes.Clone(peeked)
	r.must(a.send(times(lane.Slots-1, frameSize)...))
	settle(r)
	if a.Lane.Reserve(1) != nil {
		r.Fatal("there is credit beyond Slots")
	}
	if !bytes.Equal(peeked, before) {
		r.Fatal("a peeked frame changed")
	}
	r.must(b.receive(times(lane.Slots, frameSize)...))
	r.must(errors.Join(a.send(1), b.receive(1)))
}

// settle makes a round trip between ranks 0 and 1, behind all that they have sent.
func settle(r *rig) {
	a, b := r.pair(1 << 63)
	r.must(errors.Join(a.send(1), b.receive(1), b.send(1), a.receive(1)))
}

// depth runs on one goroutine, with nothing sent back, so a writer that waits for more
// releases than it should waits for ever.
func depth(r *rig) {
	for ahead := 1; ahead <= lane.Depth; ahead++ {
		a, b := r.pair(lane.Channel(ahead))
		r.must(a.send(times(ahead-1, 100)...))
		for range 3 * lane.Slots {
			r.must(errors.Join(a.send(100), b.receive(100)))
		}
	}
}

func earlyFrames(r *rig) {
	early := r.open(2, 0, 7)
	r.must(early.send(times(lane.Slots, 100)...))
	select {
	case got := <-r.arrivals:
		if want := (arrival{at: 0, from: 2, channel: 7}); got != want {
			r.Errorf("got %+v, want %+v", got, want)
		}
	case <-r.ctx.Done():
		r.Fatal("the frame was not announced")
	}
	r.must(r.open(0, 2, 7).receive(times(lane.Slots, 100)...))
	for len(r.arrivals) > 0 {
		if again := <-r.arrivals; again.at == 0 {
			r.Errorf("announced twice: %+v", again)
		}
	}
}

func fullLane(r *rig) {
	full, unread := r.pair(7)
	r.must(errors.Join(full.send(times(lane.Slots, frameSize)...), r.open(0, 1, 8).send(times(lane.Slots, frameSize)...)))
	a, b := r.pair(9)
	for range 3 * lane.Slots {
		r.must(errors.Join(a.send(frameSize), b.receive(frameSize), unread.send(1), full.receive(1)))
	}
	r.must(unread.receive(times(lane.Slots, frameSize)...))
}

func allAtOnce(r *rig) {
	var talkers []func() error
	for i := range 4 * ranks * ranks {
		if channel, rank, peer := i/ranks/ranks, i/ranks%ranks, i%ranks; rank != peer {
			e := r.open(rank, peer, lane.Channel(channel))
			talkers = append(talkers, func() (err error) {
				for turn := 0; turn < 20 && err == nil; turn++ {
					sizes := times(1+turn%lane.Depth, 1+turn*200)
					err = errors.Join(e.send(sizes...), e.receive(sizes...))
				}
				return err
			})
		}
	}
	r.together(talkers...)
}

func dropDelivers(r *rig) {
	r.must(r.open(0, 1, 7).send(times(lane.Slots, frameSize)...))
	r.transports[0].Drop(7)
	r.must(r.open(1, 0, 7).receive(times(lane.Slots, frameSize)...))
	settle(r)
}

func lateFrames(r *rig) {
	r.transports[1].Drop(7)
	r.must(r.open(0, 1, 7).send(times(lane.Slots, frameSize)...))
	settle(r)
	for len(r.arrivals) > 0 {
		if k := <-r.arrivals; k.channel == 7 {
			r.Errorf("a dropped channel was announced: %+v", k)
		}
	}
}

func closeDelivers(r *rig) {
	const channels = 5 // together more than a link has in flight
	for channel := range lane.Channel(channels) {
		r.must(r.open(0, 1, channel).send(times(lane.Slots, frameSize)...))
		r.transports[0].Drop(channel)
	}
	r.close(0)
	for channel := range lane.Channel(channels) {
		r.must(r.open(1, 0, channel).receive(times(lane.Slots, frameSize)...))
	}
}

func closedPeer(r *rig) {
	a, b := r.pair(7)
	r.must(errors.Join(b.send(1), a.receive(1)))
	r.transports[1].Drop(7)
	r.close(1)
	r.must(errors.Join(a.send(times(lane.Depth, 1)...), r.open(0, 1, 8).send(1)))
	if a.Lane.Peek() != nil {
		r.Error("a closed peer sent a frame")
	}
}

// wakeUps has first the readers sleep for frames, and then the writer for credit too.
func wakeUps(r *rig) {
	const turns = 300
	a, b := r.pair(7)
	a.Lane, b.Lane = drowsy{a.Lane}, drowsy{b.Lane}
	r.together(func() (err error) {
		for turn := 0; turn < turns && err == nil; turn++ {
			err = errors.Join(a.send(8), a.receive(8))
		}
		return errors.Join(err, a.send(times(3*turns, 8)...))
	}, func() (err error) {
		for turn := 0; turn < turns && err == nil; turn++ {
			err = errors.Join(b.receive(8), b.send(8))
		}
		return errors.Join(err, b.receive(times(3*turns, 8)...))
	})
}

func cancellation(r *rig) {
	a, b := r.pair(7)
	r.must(a.send(times(lane.Slots, 1)...))
	for _, wait := range []func(...int) error{a.send, a.receive} {
		for _, by := range []*<-chan struct{}{&a.Halt, &a.Gone} {
			off, callOff := context.WithCancel(r.ctx)
			*by, a.Sleeping = off.Done(), callOff
			if err := wait(1); !errors.Is(err, lane.ErrHalted) {
				r.Errorf("a halted wait returned %v", err)
			}
			*by = nil
		}
		ctx, cancel := context.WithCancel(r.ctx)
		a.ctx, a.Sleeping = ctx, cancel
		if err := wait(1); !errors.Is(err, context.Canceled) {
			r.Errorf("a cancelled wait returned %v", err)
		}
		a.ctx, a.Sleeping = r.ctx, nil
	}
	r.must(errors.Join(b.receive(times(lane.Slots, 1)...), a.send(2), b.receive(2), b.send(3), a.receive(3)))
}

// severalLanes has rank 0 send to and receive from two peers, in whatever order they allow. Rank 2
// does nothing until rank 1 is done, so a wait for it alone would never end.
func severalLanes(r *rig) {
	const frames, size, channel = 3 * lane.Slots, 100, 7
	waiter := lane.Waiter{Bell: lane.NewBell()}
	var ends []*end
	var lanes []lane.Lane
	for _, peer := range []int{2, 1} {
		l, err := r.transports[0].Open(peer, channel, waiter.Bell)
		r.must(err)
		ends = append(ends, &end{Lane: l, Waiter: lane.Waiter{Bell: waiter.Bell}, ctx: r.ctx, peer: peer, channel: channel})
		lanes = append(lanes, drowsy{l})
	}
	r.Cleanup(func() { r.transports[0].Drop(channel) })
	one, two := r.open(1, 0, channel), r.open(2, 0, channel)
	r.together(func() error {
		sizes := times(frames, size)
		return errors.Join(one.receive(sizes...), one.send(sizes...), two.send(sizes...), two.receive(sizes...))
	}, func() error {
		for range 2 * len(ends) * frames {
			var err error
			step := func(e *end) bool {
				if e.sent < frames && e.Lane.Reserve(size) != nil {
					err = e.send(size)
					return true
				}
				if e.received < frames && e.Lane.Peek() != nil {
					err = e.receive(size)
					return true
				}
				return false
			}
			waitErr := waiter.Until(r.ctx, func() bool { return slices.ContainsFunc(ends, step) }, lanes...)
			if err := errors.Join(waitErr, err); err != nil {
				return err
			}
		}
		return nil
	})
}
