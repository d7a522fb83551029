package engine_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/testkit/jobtest"
	"github.com/rankfold/rankfold/internal/tree"
)

// Stand-in GPUs check what real ones cannot here: machines without a GPU, several GPUs, a
// mapping that fails, and memory that is freed while a peer has it mapped.
func TestPoolingOnStandInGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		gpuOf       func(rank int) int // -1: the host
		refuse, ipc bool
	}{
		"one GPU":         {gpuOf: func(int) int { return 0 }, ipc: true},
		"two GPUs":        {gpuOf: func(rank int) int { return rank % 2 }, ipc: true},
		"CPU and GPU":     {gpuOf: func(rank int) int { return rank%2 - 1 }},
		"mapping refused": {gpuOf: func(int) int { return 0 }, refuse: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := &standInMemory{allocations: make(map[uint64]*standInAllocation), refuse: c.refuse}
			gpuOf := func(rank int) device.GPU {
				if number := c.gpuOf(rank); number >= 0 {
					return standInGPU{memory, byte(number + 1)}
				}
				return nil
			}
			for _, ranks := range []int{1, 2, 3, 5} {
				jobtest.Run(t, jobtest.InProcess, ranks, play(gpuOf, randomScenarios(11, ranks, 12, 40_000)), jobtest.SmallFrames)
			}
			if len(memory.allocations) > 0 || memory.imports > 0 != c.ipc {
				t.Errorf("%d allocations are left after %d imports", len(memory.allocations), memory.imports)
			}
		})
	}
}

// standInMemory gives allocation k the addresses from k<<32, which no host slice has.
type standInMemory struct {
	sync.Mutex
	allocations     map[uint64]*standInAllocation
	serial, imports uint64
	refuse          bool
}

const standInBase = 1 << 60

type standInAllocation struct {
	memory       *standInMemory
	serial       uint64
	data         []byte
	loans, users int
	freed        bool
}

func (a *standInAllocation) change(f func()) error {
	a.memory.Lock()
	defer a.memory.Unlock()
	if f(); a.freed && a.loans == 0 {
		if a.users > 0 {
			return errors.New("freed while it is mapped")
		}
		delete(a.memory.allocations, a.serial)
	}
	return nil
}

func (a *standInAllocation) End() error { return a.change(func() { a.loans-- }) }

func (a *standInAllocation) Recalled() bool {
	a.memory.Lock()
	defer a.memory.Unlock()
	return a.freed
}

func (a *standInAllocation) span() device.Span {
	return device.GPUSpan(standInBase+a.serial<<32, len(a.data))
}

func (m *standInMemory) find(addr uint64) (*standInAllocation, int) {
	m.Lock()
	defer m.Unlock()
	return m.allocations[(addr-standInBase)>>32], int(uint32(addr))
}

type standInGPU struct {
	*standInMemory
	number byte
}

func (g standInGPU) UUID() [16]byte { return [16]byte{g.number} }

func (g standInGPU) Alloc(size int) (device.Span, func() error, error) {
	g.Lock()
	defer g.Unlock()
	g.serial++
	a := &standInAllocation{memory: g.standInMemory, serial: g.serial, data: make([]byte, size+16)[:size]}
	g.allocations[a.serial] = a
	return a.span(), func() error { return a.change(func() { a.freed = true }) }, nil
}

func (g standInGPU) Export(s device.Span) (device.Handle, device.Loan, error) {
	a, offset := g.find(s.Addr())
	h := device.Handle{Allocation: device.Allocation{Addr: a.span().Addr()}, Offset: uint64(offset), Length: uint64(s.Size())}
	return h, a, a.change(func() { a.loans++ })
}

func (g standInGPU) Import(name device.Allocation) (device.Span, func() error, error) {
	a, _ := g.find(name.Addr)
	if a == nil || g.refuse {
		return device.Span{}, nil, fmt.Errorf("cannot map %x", name.Addr)
	}
	return a.span(), func() error { return a.change(func() { a.users-- }) }, a.change(func() { a.users++; g.imports++ })
}

func (g standInGPU) NewDevice(host device.Device) (device.Device, error) {
	return &standInDevice{host: host, memory: g.standInMemory}, nil
}

// A standInDevice writes as late as the contract allows, so that a missing Wait shows.
type standInDevice struct {
	host   device.Device
	memory *standInMemory
	queue  []func() error
}

func (d *standInDevice) spans(keepHost bool, spans ...device.Span) []device.Span {
	resolved := make([]device.Span, len(spans))
	for i, s := range spans {
		switch resolved[i] = s; {
		case s.Size() == 0:
			resolved[i] = device.Span{}
		case !s.OnHost():
			a, offset := d.memory.find(s.Addr())
			resolved[i] = device.HostSpan(a.data[offset:][:s.Size()])
		case keepHost:
			resolved[i] = device.HostSpan(append(make([]byte, 0, s.Size()+16), s.Bytes()...))
		}
	}
	return resolved
}

func (d *standInDevice) later(dsts, srcs []device.Span, f func(dsts, srcs []device.Span) error) error {
	dsts, srcs = d.spans(false, dsts...), d.spans(true, srcs...)
	d.queue = append(d.queue, func() error { return f(dsts, srcs) })
	return nil
}

func (d *standInDevice) Wait() (err error) {
	for _, f := range d.queue {
		err = errors.Join(err, f())
	}
	d.queue = nil
	return err
}

func (d *standInDevice) Close() error { return errors.Join(d.Wait(), d.host.Close()) }

func (d *standInDevice) Fold(o *op.Op, into *tree.Cover, x, y device.Span) error {
	s := d.spans(false, x, y)
	return errors.Join(d.Wait(), d.host.Fold(o, into, s[0], s[1]))
}

func (d *standInDevice) FoldRows(o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	return errors.Join(d.Wait(), d.host.FoldRows(o, into, d.spans(false, rows)[0], count, stride))
}

func (d *standInDevice) Scan(o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	var carry tree.Cover
	carry.Set(before)
	return d.later([]device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error {
		return d.host.Scan(o, &carry, dsts[0], srcs[0], exclusive)
	})
}

func (d *standInDevice) Combine(o *op.Op, dsts, srcs []device.Span) error {
	return d.later(dsts, srcs, func(dsts, srcs []device.Span) error { return d.host.Combine(o, dsts, srcs) })
}

func (d *standInDevice) CombinePrefixes(o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	return d.later(dsts, srcs, func(dsts, srcs []device.Span) error { return d.host.CombinePrefixes(o, dsts, srcs, exclusive) })
}

func (d *standInDevice) Copy(dst, src device.Span) error {
	return d.later([]device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error { return d.host.Copy(dsts[0], srcs[0]) })
}

func (d *standInDevice) CopyBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	return d.later([]device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error {
		return d.host.CopyBlocks(dsts[0], dstStride, srcs[0], srcStride, size, count)
	})
}
