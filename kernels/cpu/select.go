package cpu

import (
	"cmp"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (p *processor) Histogram(key op.Type, keys device.Span, bins device.Bins, counts []int) error {
	if err := cmp.Or(device.CheckHistogram(key, keys, bins, counts), checkOnHost(keys)); err != nil {
		return err
	}
	workers := p.shareKeys(key, keys, bins)
	defer p.finder.forget()
	tableOf := func(w *worker) []int { return view.As[int](w.table.sized(len(view.Bytes(counts)))) }
	p.runEach(workers, func(i int, w *worker) {
		table := counts
		if i > 0 {
			table = tableOf(w)
			clear(table)
		}
		for at := w.lo; at < w.hi; at += tuning.SelectBatch {
			p.finder.count(&w.finding, table, w.batchOf(keys, at, key.Size()))
		}
	})
	for _, w := range workers[1:] {
		for i, count := range tableOf(w) {
			counts[i] += count
		}
	}
	return nil
}

func (p *processor) Sift(key op.Type, dst, keys device.Span, ranges []device.Range) (int, error) {
	if err := cmp.Or(device.CheckSift(key, dst, keys, ranges), checkOnHost(dst, keys)); err != nil {
		return 0, err
	}
	workers, size := p.shareKeys(key, keys, device.Bins{Ranges: ranges}), key.Size()
	defer p.finder.forget()
	var found atomic.Int64
	p.runEach(workers, func(_ int, w *worker) {
		for at := w.lo; at < w.hi; at += tuning.SelectBatch {
			codes := p.finder.sift(&w.finding, w.batchOf(keys, at, size))
			if len(codes) > 0 {
				start := int(found.Add(int64(len(codes)))) - len(codes)
				p.finder.store(dst.Bytes()[min(start*size, dst.Size()):], codes)
			}
		}
	})
	return int(found.Load()), nil
}

// shareKeys readies the finder, and gives each worker its keys.
func (p *processor) shareKeys(key op.Type, keys device.Span, bins device.Bins) []*worker {
	n := keys.Size() / key.Size()
	p.finder.prepare(active, key, bins, n)
	return p.share(n, keys.Size(), tuning.SelectBatch)
}

// batchOf returns the worker's next keys, from number at on.
func (w *worker) batchOf(keys device.Span, at, size int) []byte {
	return keys.Bytes()[at*size : min(at+tuning.SelectBatch, w.hi)*size]
}
