package rma

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A server answers one peer, in the order asked.
type server struct {
	service *Service
	lane    lane.Lane
	waiter  lane.Waiter
	lost    map[uint64]error // by array, why a put has failed since the last answer
}

func (s *Service) serve(peer int) {
	v := server{service: s, lost: make(map[uint64]error)}
	v.waiter = lane.Waiter{Bell: lane.NewBell(), Halt: s.closed, Gone: s.clientOf(peer).gone, Spins: s.spinsFor(peer)}
	var err error
	if v.lane, err = s.network.Open(peer, channelOf(peer, s.rank), v.waiter.Bell); err != nil {
		s.job.Suspect(s.rank, "cannot serve one-sided requests: "+err.Error())
		return
	}
	for !s.isClosed() {
		frame, err := v.waiter.Peek(context.Background(), v.lane)
		if err != nil || v.serveFrame(frame) != nil {
			return
		}
		v.lane.Release()
	}
}

// serveFrame fails only when there is nobody left to answer.
func (v *server) serveFrame(frame []byte) error {
	for len(frame) >= requestSize {
		r := *view.At[request](frame)
		frame = frame[requestSize:]
		size, offset := int(r.size), int(r.offset)
		switch array := v.service.lookup(r.array); {
		case r.kind == putRequest && padded(size) <= len(frame):
			if err := array.AccessLocal(Put, offset, frame[:size]); err != nil && !errors.Is(err, ErrFreed) {
				array.Fail(fmt.Errorf("a put from another rank: %w", err))
				v.lost[r.array] = err
			}
			frame = frame[padded(size):]
		case r.kind == getRequest:
			return v.answer(size, func(at int, data []byte) error { return array.AccessLocal(Get, offset+at, data) })
		case r.kind == atomicRequest && len(frame) >= 16:
			words := view.As[uint64](frame)
			return v.answer(8, func(_ int, data []byte) (err error) {
				a := Atomic{Op: r.atomic, Size: size, Signed: r.signed != 0, Operand: words[0], Expected: words[1]}
				*view.At[uint64](data), err = array.updateLocal(offset, a)
				return err
			})
		case r.kind == fenceRequest:
			return v.answer(0, func(int, []byte) error { return nil })
		default:
			return nil // malformed
		}
	}
	return nil
}

// answer sends size bytes, which fill writes a frame at a time.
func (v *server) answer(size int, fill func(at int, data []byte) error) error {
	// An answer vouches for all earlier puts, so it must not overtake the news of one that failed.
	for array, cause := range v.lost {
		if err := v.report(replyLost, append(view.Of(new(array)), cause.Error()...)); err != nil {
			return err
		}
		delete(v.lost, array)
	}
	var failure error
	for at := 0; failure == nil; {
		n := min(size-at, v.service.frame-replySize)
		frame, err := v.waiter.Reserve(context.Background(), v.lane, replySize+n)
		if err != nil {
			return err
		}
		failure = fill(at, frame[replySize:])
		at += n
		status := replyMore
		if failure != nil {
			status = replyEmpty
		} else if at == size {
			status = replyLast
		}
		*view.At[reply](frame) = reply{status: status}
		v.lane.Commit()
		if status == replyLast {
			return nil
		}
	}
	if errors.Is(failure, ErrFreed) {
		return v.report(replyFreed, []byte(failure.Error()))
	}
	return v.report(replyFailed, []byte(failure.Error()))
}

// report sends one frame, with as much of body as is sure to fit.
func (v *server) report(status replyStatus, body []byte) error {
	frame, err := v.waiter.Reserve(context.Background(), v.lane, min(replySize+len(body), lane.MinFrame))
	if err != nil {
		return err
	}
	*view.At[reply](frame) = reply{status: status}
	copy(frame[replySize:], body)
	v.lane.Commit()
	return nil
}

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

// ErrFreed says that the owner no longer has the array.
var ErrFreed = errors.New("the array has been freed")

func (s *Service) lookup(id uint64) *Array {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.arrays[id]; a != nil {
		return a
	}
	return &Array{unregistered: true}
}
