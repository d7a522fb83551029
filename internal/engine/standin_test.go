package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/mesh"
)

// Stand-in GPUs check what real ones cannot here: machines without a GPU, several GPUs, a
// mapping that fails, and memory that is freed while a peer has it mapped.
func TestSharingOnStandInGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		numberOf    func(rank int) int
		refuse, ipc bool
	}{
		"one GPU":         {numberOf: func(int) int { return 1 }, ipc: true},
		"two GPUs":        {numberOf: func(rank int) int { return 1 + rank%2 }, ipc: true},
		"CPU and GPU":     {numberOf: func(rank int) int { return rank % 2 }},
		"mapping refused": {numberOf: func(int) int { return 1 }, refuse: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := newStandInMemory()
			memory.refuse = c.refuse
			gpuOf := standInsOf(memory, c.numberOf)
			for _, ranks := range standInRankCounts() {
				jobtest.Run(t, jobtest.InProcess, ranks, play(gpuOf, randomScenarios(11, ranks, 12, 40_000)), jobtest.SmallFrames)
			}
			if err := memory.audit(); err != nil || memory.imports > 0 != c.ipc {
				t.Errorf("after %d imports: %v", memory.imports, err)
			}
		})
	}
}

func TestAMappingBetweenGPUsIsProbedBeforeItIsTrusted(t *testing.T) {
	for _, c := range []struct {
		name   string
		flaw   flaw
		logged string
	}{
		{name: "sound"},
		{"copies read junk", flaw{copies: true, reads: true}, "reading the peer's memory"},
		{"kernels read junk", flaw{kernels: true, reads: true}, "reading the peer's memory"},
		{"copies lose writes", flaw{copies: true, writes: true}, "writing this rank's memory"},
		{"kernels lose writes", flaw{kernels: true, writes: true}, "writing this rank's memory"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			memory := newStandInMemory()
			memory.flaw = c.flaw
			gpuOf := func(rank int) device.GPU { return standInGPU{memory, byte(rank%3 + 1)} }
			var log bytes.Buffer
			meshes, err := mesh.Local(4, slog.New(slog.NewTextHandler(&log, nil)))
			must(err)
			program := play(gpuOf, randomScenarios(12, len(meshes), 3, 40_000))
			var ranks sync.WaitGroup
			for _, m := range meshes {
				ranks.Go(func() {
					if err := jobtest.Serve(t.Context(), m, program); err != nil {
						t.Error(err)
					}
				})
			}
			ranks.Wait()
			warnings := 1
			if c.logged == "" {
				warnings = 0
			}
			if text := log.String(); strings.Count(text, "staging through the host") != warnings || !strings.Contains(text, c.logged) {
				t.Errorf("the log has %q, want %d warning of %q", text, warnings, c.logged)
			}
			const untilProbed = 3 * (3*2 + 2) // each leader maps its peers' operands and the other leaders' probes
			if err := memory.audit(); err != nil || memory.imports > untilProbed != (c.logged == "") {
				t.Errorf("after %d imports: %v", memory.imports, err)
			}
		})
	}
}

// A flaw is how GPU 2 misses the memory of GPU 3, though the mapping succeeds.
type flaw struct{ copies, kernels, reads, writes bool }

// standInMemory gives allocation k the addresses from k<<32, which no host slice has.
type standInMemory struct {
	sync.Mutex
	allocations     map[uint64]*standInAllocation
	serial, imports uint64
	refuse          bool
	flaw            flaw
	misuse          error

	working sync.Mutex // held while a device works: after a failure, ranks may race on a GPU
}

const (
	standInBase = 1 << 60
	flawedBit   = 1 << 59 // in the addresses of a mapping with the flaw
)

func newStandInMemory() *standInMemory {
	return &standInMemory{allocations: make(map[uint64]*standInAllocation)}
}

// audit returns what is wrong once a job has been closed.
func (m *standInMemory) audit() error {
	m.Lock()
	defer m.Unlock()
	if m.misuse == nil && len(m.allocations) > 0 {
		return fmt.Errorf("%d allocations are left", len(m.allocations))
	}
	return m.misuse
}

type standInAllocation struct {
	memory       *standInMemory
	serial       uint64
	gpu          byte
	data         []byte
	loans, users int
	freed        bool
}

func (a *standInAllocation) change(f func()) error {
	a.memory.Lock()
	defer a.memory.Unlock()
	f()
	if a.freed && a.loans == 0 {
		if a.users > 0 {
			a.memory.misuse = errors.New("memory was freed while a peer had it mapped")
			return a.memory.misuse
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
	return m.allocations[(addr&^flawedBit-standInBase)>>32], int(uint32(addr))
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
	a := &standInAllocation{memory: g.standInMemory, serial: g.serial, gpu: g.number}
	g.allocations[a.serial] = a
	free := func() error { return a.change(func() { a.freed = true }) }
	if size != tuning.GPUSharedStage {
		a.data = make([]byte, size+16)[:size]
		return a.span(), free, nil
	}
	stage := stages.Get().(*[tuning.GPUSharedStage]byte)
	a.data = stage[:]
	return a.span(), func() error {
		defer stages.Put(stage)
		return free()
	}, nil
}

// stages are reused, since a leader needs no zeros there, and clearing them took most of the tests' time.
var stages = sync.Pool{New: func() any { return new([tuning.GPUSharedStage]byte) }}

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
	span := a.span()
	if g.number == 2 && a.gpu == 3 {
		span = device.GPUSpan(span.Addr()|flawedBit, span.Size())
	}
	return span, func() error { return a.change(func() { a.users-- }) }, a.change(func() { a.users++; g.imports++ })
}

func (g standInGPU) NewDevice(host device.Device) (device.Device, error) {
	return &standInDevice{host: host, memory: g.standInMemory}, nil
}

// A standInDevice writes as late as the contract allows, so that a missing Wait shows.
type standInDevice struct {
	host   device.Device
	memory *standInMemory
	queue  []func() error
	pinned []byte
	done   int // of all that was ever queued
	marks  [device.StreamerMarks]int
}

func (d *standInDevice) spans(keepHost bool, spans ...device.Span) []device.Span {
	resolved := make([]device.Span, len(spans))
	for i, s := range spans {
		resolved[i] = s
		switch {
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

// astray returns spans with other memory in place of those that have the flaw, if it applies.
func astray(applies bool, spans []device.Span) []device.Span {
	spans = slices.Clone(spans)
	for i, s := range spans {
		if applies && s.Addr()&flawedBit != 0 {
			spans[i] = device.HostSpan(make([]byte, s.Size()+16)[:s.Size()])
		}
	}
	return spans
}

func (d *standInDevice) launch(dsts, srcs []device.Span, f func(dsts, srcs []device.Span) error) error {
	return d.later(d.memory.flaw.kernels, dsts, srcs, f)
}

func (d *standInDevice) later(flawed bool, dsts, srcs []device.Span, f func(dsts, srcs []device.Span) error) error {
	dsts, srcs = astray(flawed && d.memory.flaw.writes, dsts), astray(flawed && d.memory.flaw.reads, srcs)
	dsts, srcs = d.spans(false, dsts...), d.spans(true, srcs...)
	d.queue = append(d.queue, func() error { return f(dsts, srcs) })
	return nil
}

func (d *standInDevice) Wait() error { return d.workUntil(d.done + len(d.queue)) }

func (d *standInDevice) workUntil(done int) (err error) {
	d.memory.working.Lock()
	defer d.memory.working.Unlock()
	for ; d.done < done; d.done++ {
		err = errors.Join(err, d.queue[0]())
		d.queue = d.queue[1:]
	}
	return err
}

func (d *standInDevice) Pinned(size int) ([]byte, error) {
	if len(d.pinned) < size {
		d.pinned = make([]byte, size)
	}
	return d.pinned[:size], nil
}

func (d *standInDevice) Queue(dst, src device.Span) error {
	spans := d.spans(false, dst, src)
	d.queue = append(d.queue, func() error { return d.host.Copy(spans[0], spans[1]) })
	return nil
}

func (d *standInDevice) Mark(number int) error {
	d.marks[number] = d.done + len(d.queue)
	return nil
}

func (d *standInDevice) Await(number int) error { return d.workUntil(d.marks[number]) }

func (d *standInDevice) Close() error { return errors.Join(d.Wait(), d.host.Close()) }

func (d *standInDevice) Fold(o *op.Op, into *tree.Cover, x, y device.Span) error {
	fold := func(_, srcs []device.Span) error { return d.host.Fold(o, into, srcs[0], srcs[1]) }
	return errors.Join(d.launch(nil, []device.Span{x, y}, fold), d.Wait())
}

func (d *standInDevice) FoldRows(o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	fold := func(_, srcs []device.Span) error { return d.host.FoldRows(o, into, srcs[0], count, stride) }
	return errors.Join(d.launch(nil, []device.Span{rows}, fold), d.Wait())
}

func (d *standInDevice) Scan(o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	var carry tree.Cover
	carry.Set(before)
	return d.launch([]device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error {
		return d.host.Scan(o, &carry, dsts[0], srcs[0], exclusive)
	})
}

func (d *standInDevice) Combine(o *op.Op, dsts, srcs []device.Span) error {
	return d.launch(dsts, srcs, func(dsts, srcs []device.Span) error { return d.host.Combine(o, dsts, srcs) })
}

func (d *standInDevice) CombinePrefixes(o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	return d.launch(dsts, srcs, func(dsts, srcs []device.Span) error { return d.host.CombinePrefixes(o, dsts, srcs, exclusive) })
}

func (d *standInDevice) Copy(dst, src device.Span) error {
	return d.later(d.memory.flaw.copies, []device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error { return d.host.Copy(dsts[0], srcs[0]) })
}

func (d *standInDevice) CopyBlocks(dst device.Span, dstStride int, src device.Span, srcStride, size, count int) error {
	return d.launch([]device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error {
		return d.host.CopyBlocks(dsts[0], dstStride, srcs[0], srcStride, size, count)
	})
}
