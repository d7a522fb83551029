package cuda

import (
	"cmp"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// Histogram makes a pass for as many ranges as have their bins in shared memory. Atomics on global memory
// would need but one, yet crawl where many keys are equal.
func (q *queue) Histogram(key op.Type, keys device.Span, bins device.Bins, counts []int) error {
	if err := cmp.Or(device.CheckHistogram(key, keys, bins, counts), checkOnGPU(keys)); err != nil || keys.Size() == 0 {
		return err
	}
	total := 0
	for ranges := range slices.Chunk(bins.Ranges, 1<<(device.MaxBinBits-bins.Bits)) {
		args := kernels.SelectArgs{BinBits: uint32(bins.Bits)}
		found, err := q.selectKeys(key, keys, ranges, &args, len(ranges)<<bins.Bits)
		if err != nil {
			return q.gpu.explain(err)
		}
		if total == 0 {
			counts[bins.Len()] += found[0]
			counts[bins.Len()+1] += found[1]
		}
		for _, count := range found[2:] {
			counts[total] += count
			total++
		}
	}
	return nil
}

func (q *queue) Sift(key op.Type, dst, keys device.Span, ranges []device.Range) (int, error) {
	if err := cmp.Or(device.CheckSift(key, dst, keys, ranges), checkOnGPU(dst, keys)); err != nil || keys.Size() == 0 {
		return 0, err
	}
	found, err := q.selectKeys(key, keys, ranges, &kernels.SelectArgs{Dst: dst.Addr(), Room: uint64(dst.Size() / key.Size())}, 0)
	if err != nil {
		return 0, q.gpu.explain(err)
	}
	return found[0], nil
}

// selectKeys completes args and makes one pass. It returns the two totals and then the bins, until the
// stage is next used.
func (q *queue) selectKeys(key op.Type, keys device.Span, ranges []device.Range, args *kernels.SelectArgs, bins int) ([]int, error) {
	k, err := q.named(kernels.Selector(key))
	if err != nil {
		return nil, err
	}
	const word = 8
	size, table := (2+bins)*word, device.HostSpan(view.Bytes(ranges))
	if args.Totals, err = q.room(size + table.Size()); err != nil {
		return nil, err
	}
	if bins > 0 {
		args.Bins = args.Totals + 2*word
	}
	n := keys.Size() / key.Size()
	args.Order, args.Last, args.Keys, args.Count = device.OrderOf(key), device.LastCode(key), keys.Addr(), uint64(n)
	args.Hull = device.Range{Lo: ranges[0].Lo, Hi: ranges[len(ranges)-1].Hi}
	args.Ranges, args.RangeCount = args.Totals+uint64(size), uint32(len(ranges))
	if len(ranges) > 1 {
		if err := q.Copy(device.GPUSpan(args.Ranges, table.Size()), table); err != nil {
			return nil, err
		}
	}
	const mostInBlock = 1 << 31
	blocks := max(min(ceilDiv(n, k.tile), q.shapes.selectBlocks*q.gpu.driver.Multiprocessors), ceilDiv(n, mostInBlock))
	if err := cmp.Or(q.clear(args.Totals, size), q.launch(k, blocks, 1, view.Of(args))); err != nil {
		return nil, err
	}
	found, err := q.fetch(args.Totals, size)
	return view.As[int](found), err
}
