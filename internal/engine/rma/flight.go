package rma

import (
	"context"
	"sync"

	"github.com/rankfold/rankfold/internal/memory/layout"
)

const (
	// mostAsked is the most that one request asks for, and the size of a window in which owners interleave.
	mostAsked = 4 << 20
	// mostOwed is the most that a get has asked for and not yet received. Another goroutine may have
	// to stage all of it.
	mostOwed = 32 << 20
)

// A flight is the requests of one get that are under way, to any owners, oldest first. It notes where
// their data belongs as offsets: a slice in it would force every caller's onto the heap.
type flight struct {
	halt   <-chan struct{}
	pieces []piece
	landed int // the pieces before this one are done with
	owed   int // bytes
}

// A piece is one request of a flight.
type piece struct {
	client   *client
	answer   *answer
	at, size int          // in the get's data
	share    layout.Share // if not empty, the bytes are to be spread from at on
}

var flights = sync.Pool{New: func() any { return new(flight) }}

func (a *Array) newFlight() *flight {
	f := flights.Get().(*flight)
	f.halt = a.Halt
	return f
}

// ask sends a request whose answer is the given piece of data. If too much is owed, it first waits for some.
func (f *flight) ask(ctx context.Context, p piece, r request, body, data []byte) (err error) {
	for f.owed > 0 && f.owed+p.size > mostOwed {
		if err := f.land(ctx, data); err != nil {
			return err
		}
	}
	if p.answer, err = p.client.ask(ctx, f.halt, r, body); err != nil {
		return err
	}
	f.pieces = append(f.pieces, p)
	f.owed += p.size
	p.client.flush()
	return nil
}

// land waits for the oldest piece, and puts it in its place.
func (f *flight) land(ctx context.Context, data []byte) error {
	p := &f.pieces[f.landed]
	f.landed++
	f.owed -= p.size
	var dst []byte
	if p.share.Size() == 0 {
		dst = data[p.at:][:p.size]
	}
	if err := p.client.await(ctx, f.halt, p.answer, dst); err != nil {
		return err
	}
	if dst == nil && len(p.answer.staged) != p.size {
		return errMalformed
	}
	p.share.Spread(data[p.at:], p.answer.staged)
	p.answer.recycle()
	return nil
}

// landUpTo waits until the first count pieces have landed.
func (f *flight) landUpTo(ctx context.Context, count int, data []byte) (err error) {
	for f.landed < count && err == nil {
		err = f.land(ctx, data)
	}
	return err
}

// end lands all pieces, or after an error gives them up. The flight must not be used again.
func (f *flight) end(ctx context.Context, err error, data []byte) error {
	if err == nil {
		err = f.landUpTo(ctx, len(f.pieces), data)
	}
	for _, p := range f.pieces[f.landed:] {
		p.client.giveUp(p.answer)
	}
	clear(f.pieces)
	*f = flight{pieces: f.pieces[:0]}
	flights.Put(f)
	return err
}
