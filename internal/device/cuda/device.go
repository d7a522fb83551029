package cuda

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/driver"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
)

var errClosed = errors.New("the GPU device is closed")

// A queue is a device.Device: a stream, and the scratch memory that its work shares.
// Scratch is taken when first needed, and comes to about 16 MiB, half of it pinned,
// besides what is asked of Pinned.
//
// Host destinations are written before a method returns. So the stream never has work
// on the program's host memory, and calls on that alone go straight to the host device.
type queue struct {
	gpu    *GPU
	host   device.Device
	shapes shapes
	stream driver.Stream
	busy   bool // work may be unfinished
	closed bool

	stage     stage
	streaming streaming
	slots     slots
	work      uint64      // workSize bytes on the GPU
	tables    device.Span // see room

	// These lists and covers are kept between calls, so that their memory is reused.
	running     [2]tree.Cover
	ins, outs   []device.Span
	table       []uint64
	wide        []byte
	combineArgs kernels.CombineArgs
	rowsArgs    kernels.RowsArgs
	scanArgs    kernels.ScanArgs
	blocksArgs  kernels.BlocksArgs
}

// workSize is the size of the scratch for totals of rows and tables of buffers.
const workSize = 4 << 20

// NewDevice implements device.GPU. Closing the device closes host.
func (g *GPU) NewDevice(host device.Device) (device.Device, error) {
	stream, err := g.driver.NewStream()
	if err != nil {
		return nil, g.explain(err)
	}
	return &queue{gpu: g, host: host, shapes: tuned, stream: stream}, nil
}

func (q *queue) Fold(o *op.Op, into *tree.Cover, x, y device.Span) error {
	if o.Form != op.Dot {
		y = device.Span{}
	}
	if !fit(o, x) || o.Form == op.Dot && y.Size() != x.Size() {
		return device.ErrSizes
	}
	if x.Size() == 0 {
		return nil
	}
	if x.OnHost() && y.OnHost() {
		return q.host.Fold(o, into, x, y)
	}
	k, err := q.builtin(kernels.Fold, o)
	if err != nil {
		return q.gpu.explain(err)
	}
	switch {
	case k == nil || x.OnHost() || o.Form == op.Dot && y.OnHost():
		err = q.foldOnHost(o, into, x, y)
	case o.Kind == op.ExactSum:
		err = q.foldExact(k, o, into, x)
	default:
		err = q.fold(k, o, into, x, y)
	}
	return q.gpu.explain(err)
}

func (q *queue) FoldRows(o *op.Op, into *tree.Cover, rows device.Span, count, stride int) error {
	if rows.OnHost() || count == 0 || into.Rule().Size == 0 {
		return q.host.FoldRows(o, into, device.HostSpan(rows.Bytes()), count, stride)
	}
	if rowSize := into.Rule().Size / o.PartialSize * o.ElemSize; count < 0 || stride < 0 || (count-1)*stride+rowSize > rows.Size() {
		return device.ErrSizes
	}
	k, err := q.rowsKernel(o)
	if err != nil {
		return q.gpu.explain(err)
	}
	if k == nil {
		return q.gpu.explain(q.foldRowsOnHost(o, into, rows, count, stride))
	}
	return q.gpu.explain(q.foldRows(k, o, into, rows, count, stride))
}

func (q *queue) Scan(o *op.Op, before *tree.Cover, dst, src device.Span, exclusive bool) error {
	if !fit(o, src, dst) {
		return device.ErrSizes
	}
	if src.Size() == 0 {
		return nil
	}
	if dst.OnHost() && src.OnHost() {
		return q.host.Scan(o, before, dst, src, exclusive)
	}
	k, err := q.builtin(kernels.Scan, o)
	if err != nil {
		return q.gpu.explain(err)
	}
	if k == nil || dst.OnHost() || src.OnHost() {
		return q.gpu.explain(q.scanOnHost(o, before, dst, src, exclusive))
	}
	return q.gpu.explain(q.scan(k, o, before, dst, src, exclusive))
}

func (q *queue) Combine(o *op.Op, dsts, srcs []device.Span) error {
	return q.columns(kernels.Combine, o, dsts, srcs, false)
}

func (q *queue) CombinePrefixes(o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	if len(dsts) != len(srcs) {
		return device.ErrSizes
	}
	return q.columns(kernels.Prefixes, o, dsts, srcs, exclusive)
}

func (q *queue) columns(shape kernels.Shape, o *op.Op, dsts, srcs []device.Span, exclusive bool) error {
	if len(srcs) == 0 || !fit(o, srcs[0], srcs...) || !fit(o, srcs[0], dsts...) {
		return device.ErrSizes
	}
	if len(dsts) == 0 || dsts[0].Size() == 0 {
		return nil
	}
	hostWork := func(dsts, srcs []device.Span) error {
		if shape == kernels.Prefixes {
			return q.host.CombinePrefixes(o, dsts, srcs, exclusive)
		}
		return q.host.Combine(o, dsts, srcs)
	}
	if !slices.ContainsFunc(dsts, onGPU) && !slices.ContainsFunc(srcs, onGPU) {
		return hostWork(dsts, srcs)
	}
	k, err := q.builtin(shape, o)
	if err != nil {
		return q.gpu.explain(err)
	}
	if k == nil || max(len(srcs), len(dsts)) > kernels.ColumnLeaves {
		return q.gpu.explain(q.throughHost(o.ElemSize, dsts, srcs, hostWork))
	}
	return q.gpu.explain(q.throughGPU(o.ElemSize, dsts, srcs, func(dsts, srcs []device.Span) error {
		return q.combine(k, o, dsts, srcs, exclusive)
	}))
}

func (q *queue) Copy(dst, src device.Span) error {
	switch {
	case dst.Size() != src.Size():
		return device.ErrSizes
	case src.Size() == 0 || dst.Same(src):
		return nil
	case dst.OnHost() && src.OnHost():
		return q.host.Copy(dst, src)
	case q.closed:
		return errClosed
	}
	return q.gpu.explain(q.throughGPU(1, []device.Span{dst}, []device.Span{src}, func(dsts, srcs []device.Span) error {
		return q.copy(dsts[0].Addr(), srcs[0].Addr(), srcs[0].Size())
	}))
}

func (q *queue) Wait() error {
	if q.busy {
		if err := q.stream.Wait(); err != nil {
			return q.gpu.explain(err)
		}
		q.idle()
	}
	return cmp.Or(q.gpu.Wait(), q.host.Wait())
}

func (q *queue) Close() error {
	if q.closed {
		return nil
	}
	waited := q.Wait()
	q.closed = true
	q.idle()
	d := q.gpu.driver
	freed := cmp.Or(q.stage.close(d), q.streaming.close(d), q.slots.close(d), freeScratch(d, q.work), freeScratch(d, q.tables.Addr()), q.stream.Close())
	return cmp.Or(waited, q.gpu.explain(freed), q.host.Close())
}

// fit reports whether first has whole elements of o, and the others have as many. A kernel
// that ran past a span could fault, which ends every use of the GPU in this process.
func fit(o *op.Op, first device.Span, others ...device.Span) bool {
	return o.ElemSize > 0 && first.Size()%o.ElemSize == 0 &&
		!slices.ContainsFunc(others, func(s device.Span) bool { return s.Size() != first.Size() })
}

func onGPU(s device.Span) bool { return !s.OnHost() }

func (q *queue) builtin(shape kernels.Shape, o *op.Op) (*builtin, error) {
	if q.closed {
		return nil, errClosed
	}
	return q.gpu.builtin(shape, o)
}

// idle notes that the last thing queued is known to be done.
func (q *queue) idle() {
	q.busy = false
	q.stage.idle()
}

func (q *queue) launch(k *builtin, across, down int, args []byte) error {
	return q.launchSharing(k, across, down, 0, args)
}

// launchSharing gives each block so many bytes of dynamic shared memory.
func (q *queue) launchSharing(k *builtin, across, down, shared int, args []byte) error {
	q.busy = true
	return q.stream.Launch(k.handle, driver.Shape{
		Shared: uint32(shared),
		Grid:   [3]uint32{uint32(across), uint32(down), 1},
		Block:  [3]uint32{uint32(k.threads), 1, 1},
	}, args)
}

func (q *queue) copy(dst, src uint64, size int) error {
	q.busy = true
	return q.stream.Copy(dst, src, size)
}

func (q *queue) clear(addr uint64, size int) error {
	q.busy = true
	return q.stream.Clear(addr, size)
}

func (q *queue) needWork() (err error) {
	if q.work == 0 {
		q.work, err = q.gpu.driver.Alloc(workSize)
	}
	return err
}

// room returns the address of size bytes on the GPU, until it is next called. It is for the tables of
// kernels that need them in proportion to their spans, though far smaller.
func (q *queue) room(size int) (uint64, error) {
	if size <= q.tables.Size() {
		return q.tables.Addr(), nil
	}
	err := cmp.Or(q.stream.Wait(), freeScratch(q.gpu.driver, q.tables.Addr()))
	q.tables = device.Span{}
	if err != nil {
		return 0, err
	}
	size = max(size+size/8, 1<<20)
	addr, err := q.gpu.driver.Alloc(size)
	if err == nil {
		q.tables = device.GPUSpan(addr, size)
	}
	return addr, err
}

func freeScratch(d *driver.Device, addr uint64) error {
	if addr == 0 {
		return nil
	}
	return d.Free(addr)
}
