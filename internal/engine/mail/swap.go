package mail

import (
	"context"
	"errors"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/lane"
)

// Nobody in place of a rank leaves out one half of a Swap.
const Nobody = -1

// A Room returns the memory for a message of n elements.
type Room func(n int) (Memory, error)

// The waits that a peer's Close has ended.
var (
	ErrNeverSent     = errors.New("its sender is closing the team")
	ErrNeverReceived = errors.New("its receiver is closing the team")
)

// Swap sends src to one rank while it receives from another. Both are this rank, or neither is. The
// memory that room returns may overlap src. After any error but ErrBusy, half a message may be left in a lane.
func (o *Office) Swap(ctx context.Context, e *elem.Info, src Memory, to int, room Room, from int) error {
	out, in := sending{header: header{src.Size(), typeOf(e)}, rest: src}, receiving{}
	if to == o.Rank {
		return o.keep(&out, room, src.Size()/e.Size)
	}
	if to != Nobody {
		b, err := o.claim(outgoing, to)
		if err != nil {
			return err
		}
		defer b.busy.Unlock()
		out.begin(b)
	}
	if from != Nobody {
		b, err := o.claim(incoming, from)
		if err != nil {
			return err
		}
		defer b.busy.Unlock()
		in.box = b
	}
	err := o.run(ctx, e, &out, &in, room)
	out.giveBack()
	in.withdraw()
	return err
}

// keep delivers a message to this rank itself.
func (o *Office) keep(out *sending, room Room, n int) error {
	dst, err := room(n)
	if err == nil && out.rest.GPU != nil {
		err = out.detach(o)
	}
	if err != nil {
		return err
	}
	return o.copy(rma.Put, &dst, out.rest.Bytes())
}

// run takes whichever step it can, so neither direction ever holds up the other.
func (o *Office) run(ctx context.Context, e *elem.Info, out *sending, in *receiving, room Room) (err error) {
	src := out.rest.Span
	for {
		polled := out.poll()
		if polled != nil {
			if err := out.advance(polled); err != nil {
				return err
			}
		}
		if in.box != nil {
			in.box.releaseHeld()
		}
		frame := in.peek()
		if frame != nil && !in.begun {
			if err = in.begin(frame, e, room); err == nil && out.box != nil && in.rest.Overlaps(src) {
				err = out.detach(o)
			}
			if err == nil {
				err = in.accept(frame[headerSize:])
			}
		} else if frame != nil {
			err = in.accept(frame)
		}
		switch {
		case err != nil || out.box == nil && in.box == nil:
			return err
		case polled == nil && frame == nil:
			err = o.wait(ctx, out, in)
		default:
			err = o.interrupted(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// interrupted returns the error that a wait would.
func (o *Office) interrupted(ctx context.Context) error {
	select {
	case <-o.Done:
		return lane.ErrHalted
	default:
		return ctx.Err()
	}
}

// wait returns once either half can go on, or fails if one never will.
func (o *Office) wait(ctx context.Context, out *sending, in *receiving) error {
	var deserted error
	try := func() bool {
		isUnheard := out.box != nil && out.box.isClosing() // first, for a receipt comes before that news
		switch {
		case in.peek() != nil || out.poll() != nil:
			return true
		case isUnheard:
			deserted = ErrNeverReceived
		case in.box != nil && in.box.isClosing() && o.Closings.Sent(o.Members[in.box.peer]) <= int(in.box.count.Load()):
			deserted = ErrNeverSent
		}
		return deserted != nil
	}
	var err error
	switch b := in.box; {
	case b == nil:
		err = out.box.waiter.Until(ctx, try, out.box.lane)
	case out.box == nil:
		err = b.waiter.Until(ctx, try, b.lane)
	default:
		b.partner, b.waiter.Other = out.box, out.box.waiter.Bell
		err = b.waiter.Until(ctx, try, b.lane, out.box.lane)
		b.partner, b.waiter.Other = nil, nil
	}
	out.box.stopWatch()
	in.box.stopWatch()
	if err != nil {
		return err
	}
	return deserted
}
