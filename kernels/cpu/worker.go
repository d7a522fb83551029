package cpu

import (
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A job holds the arguments of the call in progress, where its workers can read them
// without a closure being allocated.
type job struct {
	*kernels
	dst, x, y  []byte
	dsts, srcs []device.Span
	stride     int // between the rows or blocks of x
	dstStride  int
	blockSize  int
	serial     bool // one worker must do it all, since sharing would change the grouping
	exclusive  bool
	stream     bool // dst should bypass the cache
	segments   segmentJob
	tallying   tallying
}

// A task is one worker's share of a job.
type task func(w *worker, j *job)

// A worker does the elements, rows or blocks [lo, hi) of a job.
type worker struct {
	lo, hi int
	task   task
	start  func()      // does the task and reports; made once, so that go allocates nothing
	into   *tree.Cover // where a fold leaves its totals: the caller's cover, or own
	own    tree.Cover
	carry  tree.Cover // covers the leaves before a scan's next tile

	total    buffer // one partial
	rowTotal buffer // a row of partials
	partials buffer // the partials of a piece, or a scan's tile
	results  buffer // results on their way to a destination, or to a fold's next round
	pending  buffer // the prefix that an exclusive scan has yet to write
	packed   buffer // a column, rows without their gaps, or narrowed offsets
	small    buffer // a few cache lines
	table    buffer // a tally's own table, or a survey's exponents
	batch    buffer // of an exact tally
	failed   bool   // a tally has met an index that names no row

	levels  []*buffer // a strip of partials for each level of a tree over rows
	streams []bool    // whether each destination bypasses the cache
	rows    [][]byte
	equal   bounds // of a batch of segments of one length
	sorting sortSpace
	finding findSpace
}

// A buffer is scratch memory that starts on a cache line and grows on demand.
type buffer []byte

// sized returns n bytes of b, whose contents are lost if it has to grow.
func (b *buffer) sized(n int) []byte {
	if n > len(*b) {
		memory := make([]byte, n+lineBytes)
		*b = memory[toLine(memory):]
	}
	return (*b)[:n]
}

// toLine returns the distance from the start of b to the next start of a cache line.
func toLine(b []byte) int { return int(-view.Address(b) & (lineBytes - 1)) }

// share gives the items [0, n) of the job, which are size bytes in all, to as many
// workers as pay off. Each share starts at a multiple of grain.
func (p *processor) share(n, size, grain int) []*worker {
	count := max(min(p.threads, size/tuning.ThreadBytes), 1)
	if p.job.serial || p.job.kernels != nil && p.job.Kind == op.Func {
		count = 1
	}
	workers, each := p.firstWorkers(count), n
	if count > 1 {
		each = (n + count*grain - 1) / (count * grain) * grain
	}
	for i, w := range workers {
		w.lo, w.hi = min(i*each, n), min((i+1)*each, n)
	}
	return workers
}

// firstWorkers returns the first count workers, making those that are missing.
func (p *processor) firstWorkers(count int) []*worker {
	for len(p.workers) < count {
		w := new(worker)
		w.start = func() {
			w.task(w, &p.job)
			p.running.Done()
		}
		p.workers = append(p.workers, w)
	}
	return p.workers[:count]
}

// run has each worker do t, and returns when all have.
func (p *processor) run(workers []*worker, t task) {
	if len(workers) == 1 {
		t(workers[0], &p.job)
		return
	}
	p.running.Add(len(workers) - 1)
	for _, w := range workers[1:] {
		w.task = t
		go w.start()
	}
	t(workers[0], &p.job)
	p.running.Wait()
}

// runEach is run for calls that can afford a closure. f also gets the worker's number.
func (p *processor) runEach(workers []*worker, f func(i int, w *worker)) {
	p.run(workers, func(w *worker, _ *job) { f(slices.Index(workers, w), w) })
	for _, w := range workers {
		w.task = nil // it refers to the caller's memory
	}
}

// collect runs a task that folds, and adds the workers' totals to into.
func (p *processor) collect(workers []*worker, t task, into *tree.Cover) {
	workers[0].into = into
	for _, w := range workers[1:] {
		w.beginCover(into.Rule(), into.End()+w.lo)
	}
	p.run(workers, t)
	for _, w := range workers[1:] {
		into.Append(&w.own)
	}
}

func (w *worker) beginCover(rule tree.Rule, at int) {
	w.own.Reset(rule, at)
	w.into = &w.own
}

// clearJob drops the job's references to the caller's memory.
func (p *processor) clearJob() { p.job = job{} }
