package rma

import (
	"errors"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// copiers are how a rank reaches GPU memory outside its collective calls, one access at a time.
type copiers struct {
	mu     sync.Mutex
	of     map[device.GPU]*copier
	staged []byte
}

// A copier is a device, with scratch on its GPU.
type copier struct {
	device.Device
	gpu     device.GPU
	scratch device.Span
	free    func() error // nil if there is no scratch
}

// with runs f on a GPU's copier once the program's kernels there are done, and waits for what f has queued.
func (cs *copiers) with(gpu device.GPU, f func(*copier) error) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.of == nil {
		cs.of, cs.staged = make(map[device.GPU]*copier), make([]byte, 1<<20)
	}
	c := cs.of[gpu]
	if c == nil {
		dev, err := gpu.NewDevice(cpu.New(1))
		if err != nil {
			return err
		}
		c = &copier{Device: dev, gpu: gpu}
		cs.of[gpu] = c
	}
	if err := c.Wait(); err != nil {
		return err
	}
	return errors.Join(f(c), c.Wait())
}

func (cs *copiers) close() (err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.of {
		err = errors.Join(err, c.Close(), c.freeScratch())
	}
	return err
}

// CopyGPU copies between data and the memory of a GPU. It goes by way of a buffer of its
// own, for a slice that is handed to a device can no longer stay on its owner's stack.
func (s *Service) CopyGPU(gpu device.GPU, d Direction, memory device.Span, data []byte) error {
	return s.gpus.with(gpu, func(c *copier) (err error) {
		for at := 0; at < len(data) && err == nil; at += len(s.gpus.staged) {
			staged := s.gpus.staged[:min(len(s.gpus.staged), len(data)-at)]
			piece := memory.Slice(at, at+len(staged))
			if d == Put {
				copy(staged, data[at:])
				err = c.Copy(piece, device.HostSpan(staged))
			} else if err = device.CopyNow(c, device.HostSpan(staged), piece); err == nil {
				copy(data[at:], staged)
			}
		}
		return err
	})
}

// index gets or puts the elements at some places of memory with one kernel.
func (c *copier) index(d Direction, memory device.Span, places device.Words, data []byte, elemSize int) error {
	if d == Put {
		places, data = lastOfEach(places, data, elemSize)
	}
	split := (places.Size() + 15) &^ 15
	if err := c.growScratch(split + len(data)); err != nil {
		return err
	}
	words := device.Words{Type: places.Type, Span: c.scratch.Slice(0, places.Size())}
	elements := c.scratch.Slice(split, split+len(data))
	if err := c.Copy(words.Span, places.Span); err != nil {
		return err
	}
	if d == Put {
		if err := c.Copy(elements, device.HostSpan(data)); err != nil {
			return err
		}
		return c.Scatter(memory, elements, words, 0, elemSize)
	}
	if err := c.Gather(elements, memory, words, 0, elemSize); err != nil {
		return err
	}
	return c.Copy(device.HostSpan(data), elements)
}

// lastOfEach leaves out the puts that a later one overwrites, since a GPU would make them all at once.
func lastOfEach(places device.Words, data []byte, elemSize int) (_ device.Words, keptData []byte) {
	var kept []int
	seen := make(map[int]bool, places.Len())
	for k := places.Len() - 1; k >= 0; k-- {
		if place := places.At(k); !seen[place] {
			seen[place] = true
			kept, keptData = append(kept, place), append(keptData, data[k*elemSize:][:elemSize]...)
		}
	}
	return wordsOf(op.Int64, kept), keptData
}

func (c *copier) growScratch(size int) error {
	if size <= c.scratch.Size() {
		return nil
	}
	if err := c.freeScratch(); err != nil {
		return err
	}
	scratch, free, err := c.gpu.Alloc(max(size, 1<<20))
	if err == nil {
		c.scratch, c.free = scratch, free
	}
	return err
}

func (c *copier) freeScratch() error {
	free := c.free
	c.scratch, c.free = device.Span{}, nil
	if free == nil {
		return nil
	}
	return free()
}
