package cpu

import (
	"sort"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A pairSorter is Sort and Merge for one size of key and of value.
type pairSorter interface {
	sortAll(dst, src, spare device.Pairs, bits int)
	mergeAll(dst, src device.Pairs, runs []int)
}

// sorterFor checks the spans of a Sort or a Merge, and returns what sorts them and how many pairs there are.
func (p *processor) sorterFor(key op.Type, dst, src, spare device.Pairs) (s pairSorter, n int, err error) {
	n, valueBytes, err := device.CountPairs(key, src, dst, spare)
	if err == nil {
		err = checkOnHost(dst.Keys, dst.Values, src.Keys, src.Values, spare.Keys, spare.Values)
	}
	if err != nil {
		return nil, 0, err
	}
	return sorters[key](p, key, valueBytes), n, nil
}

var sorters = [op.TypeCount]func(p *processor, key op.Type, valueBytes int) pairSorter{
	op.Int8: sorterOf[uint8], op.Int16: sorterOf[uint16], op.Int32: sorterOf[uint32], op.Int64: sorterOf[uint64],
	op.Uint8: sorterOf[uint8], op.Uint16: sorterOf[uint16], op.Uint32: sorterOf[uint32], op.Uint64: sorterOf[uint64],
	op.Float16: sorterOf[int16], op.BFloat16: sorterOf[int16], op.Float32: sorterOf[int32], op.Float64: sorterOf[int64],
}

func sorterOf[K keyWord](p *processor, key op.Type, valueBytes int) pairSorter {
	switch valueBytes {
	case 0:
		return &sorter[K, noValue]{p, keyOrderOf[K](key)}
	case 4:
		return &sorter[K, uint32]{p, keyOrderOf[K](key)}
	}
	return &sorter[K, uint64]{p, keyOrderOf[K](key)}
}

func (p *processor) Sort(key op.Type, dst, src, spare device.Pairs, bits int) error {
	s, _, err := p.sorterFor(key, dst, src, spare)
	if err != nil {
		return err
	}
	if bits == 0 || bits > 8*key.Size() {
		bits = 8 * key.Size()
	}
	s.sortAll(dst, src, spare, bits)
	return nil
}

func (p *processor) Merge(key op.Type, dst, src device.Pairs, runs []int, bits int) error {
	s, n, err := p.sorterFor(key, dst, src, src)
	if err == nil {
		err = device.CheckRuns(runs, n)
	}
	if err != nil {
		return err
	}
	if countNonEmpty(runs) > tuning.MergeRuns {
		return p.Sort(key, dst, src, src, bits)
	}
	s.mergeAll(dst, src, runs)
	return nil
}

func countNonEmpty(runs []int) (count int) {
	for _, length := range runs {
		count += min(length, 1)
	}
	return count
}

func (p *processor) Search(key op.Type, sorted device.Span, ordinals []uint64, counts []int) error {
	n, _, err := device.CountPairs(key, device.Pairs{Keys: sorted})
	if err != nil || len(counts) != len(ordinals) {
		return device.ErrSizes
	}
	if err := checkOnHost(sorted); err != nil {
		return err
	}
	keys, size := sorted.Bytes(), key.Size()
	for i, ordinal := range ordinals {
		counts[i] = sort.Search(n, func(at int) bool {
			var bits uint64
			copy(view.Of(&bits), keys[at*size:][:size])
			return device.Ordinal(key, bits) >= ordinal
		})
	}
	return nil
}

func checkOnHost(spans ...device.Span) error {
	for _, s := range spans {
		if !s.OnHost() {
			return errNotOnHost
		}
	}
	return nil
}
