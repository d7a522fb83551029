package rma

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// shortAnswer is the most data in an answer that shares its frame with others.
const shortAnswer = 1 << 10

// A server answers one peer, in the order asked.
type server struct {
	service *Service
	peer    int
	lane    lane.Lane
	waiter  lane.Waiter
	host    device.Device
	places  int              // that the last frame has named
	batch   []byte           // short replies, which go out together
	lost    map[uint64]error // by array, why a put has failed since the last answer
}

func (s *Service) serve(peer int) {
	v := server{service: s, peer: peer, host: cpu.New(1), lost: make(map[uint64]error)}
	v.waiter = lane.Waiter{Bell: lane.NewBell(), Halt: s.closed, Gone: s.clientOf(peer).gone, Spins: s.spinsFor(peer)}
	var err error
	if v.lane, err = s.network.Open(peer, channelOf(peer, s.rank), v.waiter.Bell); err != nil {
		s.job.Suspect(s.rank, "cannot serve one-sided requests: "+err.Error())
		return
	}
	for !isClosed(s.closed) {
		frame, err := v.next()
		if err != nil || v.serveFrame(frame) != nil || v.flush() != nil {
			return
		}
		v.lane.Release()
	}
}

// next waits for a frame. After much work it sleeps at once: the wake-up then matters little, and the
// asker and this rank's program have as much to do, and need the cores.
func (v *server) next() (frame []byte, err error) {
	wasBusy := v.places >= tuning.BusyPlaces
	v.places = 0
	if !wasBusy {
		return v.waiter.Peek(context.Background(), v.lane)
	}
	try := func() bool {
		frame = v.lane.Peek()
		return frame != nil
	}
	if !try() {
		err = v.waiter.SleepUntil(context.Background(), try, v.lane)
	}
	return frame, err
}

// serveFrame fails only when there is nobody left to answer.
func (v *server) serveFrame(frame []byte) error {
	for len(frame) >= requestSize {
		r, rest := *view.At[request](frame), frame[requestSize:]
		size := r.bodySize()
		if size < 0 || size > len(rest) {
			return nil // malformed
		}
		if err := v.serveRequest(&r, rest[:size]); err != nil {
			return err
		}
		frame = rest[size:]
	}
	return nil
}

func (v *server) serveRequest(r *request, body []byte) error {
	if r.kind == noteRequest {
		v.service.hear(v.peer, note{noteKind(r.detail), r.id, r.offset})
		return nil
	}
	array, size, offset := v.service.lookup(r.id), int(r.size), int(r.offset)
	switch r.kind {
	case putRequest:
		v.checkWrite(array, array.AccessLocal(Put, offset, body[:size]))
	case scatterRequest:
		places, data := r.places(body)
		v.places += places.Len()
		v.checkWrite(array, array.indexLocal(v.host, Put, places, data[:size]))
	case signalRequest:
		if !isClosed(array.Halt) { // a put that has failed has broken the team, and no signal may vouch for it
			_, err := array.updateLocal(offset, r.atomic(body))
			v.checkWrite(array, err)
		}
	case getRequest:
		return v.answer(size, func(at int, data []byte) error { return array.AccessLocal(Get, offset+at, data) })
	case gatherRequest:
		places, _ := r.places(body)
		v.places += places.Len()
		return v.answer(size, func(_ int, data []byte) error { return array.indexLocal(v.host, Get, places, data) })
	case atomicRequest:
		return v.answer(8, func(_ int, data []byte) (err error) {
			*view.At[uint64](data), err = array.updateLocal(offset, r.atomic(body))
			return err
		})
	case fenceRequest:
		return v.answer(0, func(int, []byte) error { return nil })
	}
	return nil
}

// checkWrite breaks an array's team if a request with no reply has failed.
func (v *server) checkWrite(array *Array, err error) {
	if err != nil && !errors.Is(err, ErrFreed) {
		array.Fail(fmt.Errorf("a put from another rank: %w", err))
		v.lost[array.ID] = err
	}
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
	var failure, err error
	if size <= shortAnswer {
		failure, err = v.sendShort(size, fill)
	} else {
		failure, err = v.sendLong(size, fill)
	}
	switch {
	case failure == nil:
		return err
	case errors.Is(failure, ErrFreed):
		return v.report(replyFreed, []byte(failure.Error()))
	}
	return v.report(replyFailed, []byte(failure.Error()))
}

// sendShort adds an answer to the batch, unless fill fails.
func (v *server) sendShort(size int, fill func(at int, data []byte) error) (failure, err error) {
	start, data, err := v.extend(replyLast, size)
	if err != nil {
		return nil, err
	}
	if failure = fill(0, data); failure != nil {
		v.batch = v.batch[:start]
	}
	return failure, nil
}

// sendLong has fill write straight into the lane's frames, until it fails.
func (v *server) sendLong(size int, fill func(at int, data []byte) error) (failure, err error) {
	if err := v.flush(); err != nil {
		return nil, err
	}
	for at := 0; at < size && failure == nil; {
		n := min(size-at, v.service.frame-replySize)
		frame, err := v.waiter.Reserve(context.Background(), v.lane, replySize+n)
		if err != nil {
			return nil, err
		}
		failure = fill(at, frame[replySize:])
		at += n
		status := replyMore
		if failure != nil {
			status = replyEmpty
		} else if at == size {
			status = replyLast
		}
		*view.At[reply](frame) = reply{status: status, size: uint32(n)}
		v.lane.Commit()
	}
	return failure, nil
}

// report adds a reply to the batch, with as much of body as is sure to fit.
func (v *server) report(status replyStatus, body []byte) error {
	_, data, err := v.extend(status, min(len(body), shortAnswer))
	copy(data, body)
	return err
}

// extend adds a reply to the batch, and returns where it starts and the room for its data.
func (v *server) extend(status replyStatus, size int) (start int, data []byte, err error) {
	if len(v.batch)+replySize+padded(size) > v.service.frame {
		if err := v.flush(); err != nil {
			return 0, nil, err
		}
	}
	start = len(v.batch)
	v.batch = append(v.batch, make([]byte, replySize+padded(size))...)
	*view.At[reply](v.batch[start:]) = reply{status: status, size: uint32(size)}
	return start, v.batch[start+replySize:][:size], nil
}

func (v *server) flush() error {
	if len(v.batch) == 0 {
		return nil
	}
	frame, err := v.waiter.Reserve(context.Background(), v.lane, len(v.batch))
	if err != nil {
		return err
	}
	copy(frame, v.batch)
	v.lane.Commit()
	v.batch = v.batch[:0]
	return nil
}
