package cuda

import (
	"cmp"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
)

// streaming is what a queue needs to be a device.Streamer.
type streaming struct {
	pinned []byte
	marks  [device.StreamerMarks]driver.Event
}

func (s *streaming) close(d *driver.Device) error {
	err := d.FreePinned(s.pinned)
	for _, mark := range s.marks {
		err = cmp.Or(err, mark.Close())
	}
	return err
}

func (q *queue) Pinned(size int) ([]byte, error) {
	if q.closed {
		return nil, errClosed
	}
	s := &q.streaming
	if len(s.pinned) >= size {
		return s.pinned[:size], nil
	}
	if err := q.Wait(); err != nil {
		return nil, err
	}
	err := q.gpu.driver.FreePinned(s.pinned)
	s.pinned = nil
	if err == nil {
		s.pinned, err = q.gpu.driver.AllocPinned(size)
	}
	return s.pinned, q.gpu.explain(err)
}

func (q *queue) Queue(dst, src device.Span) error {
	switch {
	case dst.Size() != src.Size():
		return device.ErrSizes
	case src.Size() == 0:
		return nil
	case q.closed:
		return errClosed
	}
	return q.gpu.explain(q.copy(dst.Addr(), src.Addr(), src.Size()))
}

func (q *queue) Mark(number int) (err error) {
	if q.closed {
		return errClosed
	}
	mark := &q.streaming.marks[number]
	if *mark == (driver.Event{}) {
		if *mark, err = q.stream.NewEvent(false); err != nil {
			return q.gpu.explain(err)
		}
	}
	return q.gpu.explain(mark.Record())
}

func (q *queue) Await(number int) error {
	if q.closed {
		return errClosed
	}
	return q.gpu.explain(q.streaming.marks[number].Wait())
}
