package cpu

import (
	"cmp"
	"iter"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

func (p *processor) Gather(dst, src device.Span, index device.Words, first, rowBytes int) error {
	if err := cmp.Or(checkOnHost(dst, src, index.Span), device.CheckRows(dst, index, rowBytes)); err != nil {
		return err
	}
	typed := typedWords(index)
	p.runEach(p.share(index.Len(), dst.Size(), 1), func(_ int, w *worker) {
		for lo, hi := range prefetching(w.lo, w.hi, src, index, first, rowBytes) {
			typed.gather(lo, hi, dst.Bytes(), src.Bytes(), first, rowBytes)
		}
	})
	return nil
}

func (p *processor) Scatter(dst, src device.Span, index device.Words, first, rowBytes int) error {
	if err := cmp.Or(checkOnHost(dst, src, index.Span), device.CheckRows(src, index, rowBytes)); err != nil {
		return err
	}
	typed := typedWords(index)
	p.runEach(p.share(index.Len(), src.Size(), 1), func(_ int, w *worker) {
		for lo, hi := range prefetching(w.lo, w.hi, dst, index, first, rowBytes) {
			typed.scatter(lo, hi, dst.Bytes(), src.Bytes(), first, rowBytes)
		}
	})
	return nil
}

// prefetching yields the words [lo, hi) of an index in pieces, and before each asks for the rows of the next.
// A plain loop has few misses under way, since each holds up all instructions after it.
func prefetching(lo, hi int, rows device.Span, index device.Words, first, rowBytes int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		prefetch := active.prefetchRows[index.Type.Size()]
		if prefetch == nil || rows.Size() < tuning.LeastPrefetchedRows {
			yield(lo, hi)
			return
		}
		for start := lo; start < hi; start += tuning.RowsAhead {
			end := min(start+tuning.RowsAhead, hi)
			if end < hi {
				prefetch(rows.Bytes(), index.Part(end, min(end+tuning.RowsAhead, hi)).Bytes(), first, rowBytes)
			}
			if !yield(start, end) {
				return
			}
		}
	}
}

// Rows that fit a register have loops of their own, since calling copy would cost more than the copy.

func (w wordSlice[W]) gather(lo, hi int, dst, src []byte, first, rowBytes int) {
	index, dst := w[lo:hi], dst[lo*rowBytes:]
	switch rowBytes {
	case 2:
		gatherEach[[2]byte](dst, src, index, first)
	case 4:
		gatherEach[[4]byte](dst, src, index, first)
	case 8:
		gatherEach[[8]byte](dst, src, index, first)
	case 16:
		gatherEach[[16]byte](dst, src, index, first)
	default:
		for k, word := range index {
			copy(dst[k*rowBytes:], src[(int(word)-first)*rowBytes:][:rowBytes])
		}
	}
}

func (w wordSlice[W]) scatter(lo, hi int, dst, src []byte, first, rowBytes int) {
	index, src := w[lo:hi], src[lo*rowBytes:]
	switch rowBytes {
	case 2:
		scatterEach[[2]byte](dst, src, index, first)
	case 4:
		scatterEach[[4]byte](dst, src, index, first)
	case 8:
		scatterEach[[8]byte](dst, src, index, first)
	case 16:
		scatterEach[[16]byte](dst, src, index, first)
	default:
		for k, word := range index {
			copy(dst[(int(word)-first)*rowBytes:][:rowBytes], src[k*rowBytes:])
		}
	}
}

func gatherEach[Row any, W indexWord](dst, src []byte, index wordSlice[W], first int) {
	to, from := view.As[Row](dst)[:len(index)], view.As[Row](src)
	for k, word := range index {
		to[k] = from[int(word)-first]
	}
}

func scatterEach[Row any, W indexWord](dst, src []byte, index wordSlice[W], first int) {
	to, from := view.As[Row](dst), view.As[Row](src)[:len(index)]
	for k, word := range index {
		to[int(word)-first] = from[k]
	}
}
