package engine

import (
	"time"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
)

// wires are a team's lanes, opened as they are needed.
type wires struct {
	frame   int
	lanes   []lane.Lane
	waiter  lane.Waiter
	traffic Traffic
	sending bool
}

// Traffic counts what a rank has sent in a team's calls.
type Traffic struct {
	Rounds        int // turns from sending to receiving
	Frames, Bytes int
}

// Traffic returns the counts so far. No call may be running.
func (t *Team) Traffic() Traffic { return t.call.traffic }

func (c *call) lane(peer int) (l lane.Lane, err error) {
	if c.lanes[peer] == nil {
		c.lanes[peer], err = c.team.world.network.Open(c.team.members[peer], lane.Channel(c.team.id), c.waiter.Bell)
	}
	return c.lanes[peer], err
}

// reserve waits for room for a frame. The caller commits it on c.lanes[peer].
func (c *call) reserve(peer, n int) ([]byte, error) {
	l, err := c.lane(peer)
	if err != nil {
		return nil, err
	}
	c.traffic.Frames++
	c.traffic.Bytes += n
	c.sending = true
	if frame := l.Reserve(n); frame != nil {
		return frame, nil
	}
	if c.tracer != nil {
		defer c.traceWait(time.Now())
	}
	return c.waiter.Reserve(c.ctx, l, n)
}

// peek waits for a frame. The caller releases it on c.lanes[peer].
func (c *call) peek(peer int) ([]byte, error) {
	l, err := c.lane(peer)
	if err != nil {
		return nil, err
	}
	if c.sending {
		c.traffic.Rounds++
		c.sending = false
	}
	if c.tracer != nil {
		defer c.traceWait(time.Now())
	}
	return c.waiter.Peek(c.ctx, l)
}

// expect is peek for a frame whose size both sides know.
func (c *call) expect(peer, n int) ([]byte, error) {
	frame, err := c.peek(peer)
	if err == nil && len(frame) != n {
		return nil, errProtocol
	}
	return frame, err
}

// send sends src as one frame, unless it is empty.
func (c *call) send(dev device.Device, peer int, src device.Span) error {
	if src.Size() == 0 {
		return nil
	}
	frame, err := c.reserve(peer, src.Size())
	if err != nil {
		return err
	}
	if err := copyNow(dev, device.HostSpan(frame), src); err != nil {
		return err
	}
	c.lanes[peer].Commit()
	return nil
}

// receive fills dst from one frame, unless it is empty. dev may still be writing it.
func (c *call) receive(dev device.Device, peer int, dst device.Span) error {
	if dst.Size() == 0 {
		return nil
	}
	frame, err := c.expect(peer, dst.Size())
	if err != nil {
		return err
	}
	if err := dev.Copy(dst, device.HostSpan(frame)); err != nil {
		return err
	}
	c.lanes[peer].Release()
	return nil
}

// eachPeer calls f for the other ranks, starting after this one so that the ranks do not
// all turn to the same peer at once.
func (c *call) eachPeer(f func(peer int) error) error {
	for i := 1; i < c.size; i++ {
		if err := f((c.rank + i) % c.size); err != nil {
			return err
		}
	}
	return nil
}
