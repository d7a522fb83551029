package cuda

import (
	"cmp"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// slots are where blocks of threads leave totals for each other and for the host. Each
// 32 bits of a total lie beside a tag, which tells this call's from earlier ones, so
// nothing is cleared between calls.
type slots struct {
	onGPU  uint64 // followed by counters, which kernels leave at 0
	onHost []byte // pinned
	tag    uint32 // the last one used, or 0 if the slots need clearing
	done   driver.Event
	total  [2]uint64
}

const (
	gpuSlotsSize  = kernels.SlotBytes + 4*kernels.FoldPieces
	hostSlotsSize = kernels.FoldPieces * 4 * 8
)

func (s *slots) counters() uint64 { return s.onGPU + kernels.SlotBytes }

func (s *slots) close(d *driver.Device) error {
	return cmp.Or(freeScratch(d, s.onGPU), d.FreePinned(s.onHost), s.done.Close())
}

// freshTags returns the first of n tags that no slot holds.
func (q *queue) freshTags(n int) (first uint32, err error) {
	s := &q.slots
	if s.tag == 0 || int(s.tag)+n > math.MaxUint32 {
		if err := q.resetSlots(); err != nil {
			return 0, err
		}
	}
	first = s.tag + 1
	s.tag += uint32(n)
	return first, nil
}

func (q *queue) resetSlots() (err error) {
	s := &q.slots
	s.tag = 0
	if s.onGPU == 0 {
		s.onGPU, err = q.gpu.driver.Alloc(gpuSlotsSize)
	}
	if err == nil && s.onHost == nil {
		s.onHost, err = q.gpu.driver.AllocPinned(hostSlotsSize)
	}
	if err == nil && s.done == (driver.Event{}) {
		s.done, err = q.stream.NewEvent(true)
	}
	if err != nil {
		return err
	}
	clear(s.onHost)
	return q.clear(s.onGPU, gpuSlotsSize)
}

// await returns the latest launch's total i, of size bytes, until it is next called.
func (s *slots) await(i, size int, spin time.Duration) ([]byte, error) {
	total := view.Of(&s.total)
	words := view.As[uint32](total)[:ceilDiv(size, 4)]
	slot := view.As[uint64](s.onHost)[i*len(words):]
	for w := range words {
		if !s.arrived(&slot[w]) {
			if err := s.watch(&slot[w], spin); err != nil {
				return nil, err
			}
		}
		words[w] = uint32(slot[w])
	}
	return total[:size], nil
}

func (s *slots) arrived(word *uint64) bool { return uint32(atomic.LoadUint64(word)>>32) == s.tag }

// watch spins for a while, then sleeps until the stream is done, which is also how it
// learns of a kernel that failed.
func (s *slots) watch(word *uint64, spin time.Duration) error {
	for start := time.Now(); time.Since(start) < spin; {
		for range 1024 {
			if s.arrived(word) {
				return nil
			}
		}
	}
	if err := cmp.Or(s.done.Record(), s.done.Wait()); err != nil {
		return err
	}
	if !s.arrived(word) {
		return errors.New("a GPU kernel ended without its result")
	}
	return nil
}
