package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda/kernels"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

var errNotOnGPU = errors.New("a span is not in the GPU's memory")

func checkOnGPU(spans ...device.Span) error {
	if slices.ContainsFunc(spans, func(s device.Span) bool { return s.OnHost() && s.Size() > 0 }) {
		return errNotOnGPU
	}
	return nil
}

// A radixSort is one call of Sort. kernels/cuda/src/sort.cu describes the algorithm.
type radixSort struct {
	*queue
	order                   device.Order
	n, keyBytes, valueBytes int
	passer                  *builtin
	scratch                 uint64 // see below
}

// A digitTable has a number for each value of one byte of the keys.
type digitTable [kernels.Digits]int

// A sort's scratch has a digitTable for each byte of the widest key, a spare one, a counter of tickets,
// and the statuses of a launch's tiles.
const (
	digitTableSize = kernels.Digits * 8
	spareTableAt   = 8 * digitTableSize
	sortTicketsAt  = spareTableAt + digitTableSize
	sortStatusesAt = sortTicketsAt + 256
	tileStatusSize = kernels.Digits * 4
)

func (q *queue) Sort(key op.Type, dst, src, spare device.Pairs, bits int) error {
	n, valueBytes, err := device.CountPairs(key, src, dst, spare)
	if err = cmp.Or(err, checkOnGPU(dst.Keys, dst.Values, src.Keys, src.Values, spare.Keys, spare.Values)); err != nil || n == 0 {
		return err
	}
	s := radixSort{queue: q, order: device.OrderOf(key), n: n, keyBytes: key.Size(), valueBytes: valueBytes}
	bytes := key.Size()
	if bits > 0 {
		bytes = min(ceilDiv(bits, 8), bytes)
	}
	return q.gpu.explain(s.run(dst, src, spare, bytes))
}

// Merge sorts again, unless one run has all. That takes a pass for each byte of the keys, however few the runs.
func (q *queue) Merge(key op.Type, dst, src device.Pairs, runs []int, bits int) error {
	n, _, err := device.CountPairs(key, src, dst)
	if err = cmp.Or(err, device.CheckRuns(runs, n)); err != nil {
		return err
	}
	if slices.Contains(runs, n) {
		return q.copyPairs(dst, src)
	}
	return q.Sort(key, dst, src, src, bits)
}

func (q *queue) copyPairs(dst, src device.Pairs) error {
	return cmp.Or(q.Copy(dst.Keys, src.Keys), q.Copy(dst.Values, src.Values))
}

// run sorts by so many low bytes. spare may be src.
func (s *radixSort) run(dst, src, spare device.Pairs, bytes int) (err error) {
	if s.passer, err = s.named("sort", fmt.Sprintf("sort_pass_%d_%d", s.keyBytes, s.valueBytes)); err != nil {
		return err
	}
	if s.scratch, err = s.room(sortStatusesAt + min(ceilDiv(s.n, s.passer.tile), s.shapes.sortLaunch)*tileStatusSize); err != nil {
		return err
	}
	passes, err := s.plan(src.Keys, bytes)
	if err != nil {
		return err
	}
	// The passes go to and fro, and end in dst unless the first would then write what it reads.
	to, other := dst, spare
	if len(passes)%2 == 0 {
		to, other = other, to
	}
	if to.Keys.Same(src.Keys) {
		to, other = other, to
	}
	for _, byteNumber := range passes {
		if err := s.pass(to, src, byteNumber); err != nil {
			return err
		}
		src, to, other = to, other, to
	}
	return s.copyPairs(dst, src)
}

// plan leaves in each byte's table where the pairs of each digit start, and returns the bytes in which
// the keys differ.
func (s *radixSort) plan(keys device.Span, bytes int) (passes []int, err error) {
	counter, err := s.named("sort", fmt.Sprint("count_digits_", s.keyBytes))
	if err != nil {
		return nil, err
	}
	tables := make([]digitTable, bytes)
	onHost, onGPU := device.HostSpan(view.Bytes(tables)), device.GPUSpan(s.scratch, bytes*digitTableSize)
	args := kernels.CountDigitsArgs{Order: s.order, Keys: keys.Addr(), Count: uint64(s.n), Totals: s.scratch, Bytes: uint32(bytes)}
	blocks := min(ceilDiv(s.n, counter.tile), tuning.GPUCountBlocks*s.gpu.driver.Multiprocessors)
	if err := cmp.Or(s.clear(s.scratch, onGPU.Size()), s.launch(counter, blocks, 1, view.Of(&args)), s.Copy(onHost, onGPU)); err != nil {
		return nil, err
	}
	for byteNumber := range tables {
		table, start := &tables[byteNumber], 0
		if !slices.Contains(table[:], s.n) {
			passes = append(passes, byteNumber)
		}
		for digit, count := range table {
			table[digit] = start
			start += count
		}
	}
	return passes, s.Copy(onGPU, onHost)
}

// pass moves src to dst in the order of one byte.
func (s *radixSort) pass(dst, src device.Pairs, byteNumber int) error {
	args := kernels.SortPassArgs{
		Order: s.order, Byte: uint32(byteNumber), DstKeys: dst.Keys.Addr(), DstValues: dst.Values.Addr(),
		Starts: s.scratch + uint64(byteNumber*digitTableSize), NextStarts: s.scratch + spareTableAt,
		Tickets: s.scratch + sortTicketsAt, Statuses: s.scratch + sortStatusesAt,
	}
	step := s.shapes.sortLaunch * s.passer.tile
	for first := 0; first < s.n; first += step {
		count := min(step, s.n-first)
		tiles := ceilDiv(count, s.passer.tile)
		args.Keys, args.Values = src.Keys.Addr()+uint64(first*s.keyBytes), src.Values.Addr()+uint64(first*s.valueBytes)
		args.Count = uint32(count)
		if err := s.clear(args.Tickets, sortStatusesAt-sortTicketsAt+tiles*tileStatusSize); err != nil {
			return err
		}
		if err := s.launch(s.passer, tiles, 1, view.Of(&args)); err != nil {
			return err
		}
		args.Starts, args.NextStarts = args.NextStarts, args.Starts
	}
	return nil
}

func (q *queue) Search(key op.Type, sorted device.Span, ordinals []uint64, counts []int) error {
	n, _, err := device.CountPairs(key, device.Pairs{Keys: sorted})
	if err != nil || len(counts) != len(ordinals) {
		return device.ErrSizes
	}
	if err := checkOnGPU(sorted); err != nil || n == 0 || len(ordinals) == 0 {
		clear(counts)
		return err
	}
	sought, err := q.uploadTable(view.Bytes(ordinals))
	if err != nil {
		return err
	}
	args := kernels.SearchArgs{
		Order: device.OrderOf(key), Sorted: sorted.Addr(), Count: uint64(n),
		Sought: sought.Addr(), Searches: uint32(len(ordinals)), KeyBytes: uint32(key.Size()),
	}
	k, err := q.named("sort", "search_sorted")
	if err == nil {
		err = q.launch(k, ceilDiv(len(ordinals), k.tile), 1, view.Of(&args))
	}
	if err != nil {
		return q.gpu.explain(err)
	}
	return q.Copy(device.HostSpan(view.Bytes(counts)), sought)
}

// uploadTable returns a copy of table, which is not empty, in the queue's room.
func (q *queue) uploadTable(table []byte) (device.Span, error) {
	if q.closed {
		return device.Span{}, errClosed
	}
	at, err := q.room(len(table))
	if err != nil {
		return device.Span{}, q.gpu.explain(err)
	}
	uploaded := device.GPUSpan(at, len(table))
	return uploaded, q.Copy(uploaded, device.HostSpan(table))
}
