package cpu

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/layout"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

type indexWord interface {
	int32 | uint32 | int64 | uint64
}

// A wordSlice is device.Words with their type.
type wordSlice[W indexWord] []W

// anyWords are words of any type. Each loop works on the words [lo, hi).
type anyWords interface {
	at(i int) int
	set(i, word int)
	firstOutside(lo, hi, limit int) int
	firstDescent(lo, hi int) int
	count(lo, hi int)
	endOfRun(start int) int
	bounds(lo, hi int, room *buffer) bounds
	gather(lo, hi int, dst, src []byte, first, rowBytes int)
	scatter(lo, hi int, dst, src []byte, first, rowBytes int)
}

func typedWords(w device.Words) anyWords {
	switch w.Type {
	case op.Int32:
		return wordSlice[int32](view.As[int32](w.Bytes()))
	case op.Uint32:
		return wordSlice[uint32](view.As[uint32](w.Bytes()))
	case op.Int64:
		return wordSlice[int64](view.As[int64](w.Bytes()))
	}
	return wordSlice[uint64](view.As[uint64](w.Bytes()))
}

func (w wordSlice[W]) at(i int) int { return int(w[i]) }

func (w wordSlice[W]) set(i, word int) { w[i] = W(word) }

func (p *processor) FirstOutside(w device.Words, limit int) (int, error) {
	return p.findFirst(w, func(w anyWords, lo, hi int) int { return w.firstOutside(lo, hi, max(limit, 0)) })
}

func (p *processor) FirstDescent(w device.Words) (int, error) {
	return p.findFirst(w, anyWords.firstDescent)
}

// findFirst shares a search among the workers. find returns a position from lo to below hi, or -1.
func (p *processor) findFirst(w device.Words, find func(w anyWords, lo, hi int) int) (int, error) {
	if err := checkOnHost(w.Span); err != nil {
		return -1, err
	}
	workers, typed := p.share(w.Len(), w.Size(), 1), typedWords(w)
	found := make([]int, len(workers))
	p.runEach(workers, func(i int, w *worker) { found[i] = find(typed, w.lo, w.hi) })
	if i := slices.IndexFunc(found, func(at int) bool { return at >= 0 }); i >= 0 {
		return found[i], nil
	}
	return -1, nil
}

func (w wordSlice[W]) firstOutside(lo, hi, limit int) int {
	// A negative word becomes a very large one. Four at a time keep up with memory.
	outside := func(word W) bool { return uint64(word) >= uint64(limit) }
	rest := w[lo:hi]
	for len(rest) >= 4 && !outside(rest[0]) && !outside(rest[1]) && !outside(rest[2]) && !outside(rest[3]) {
		rest = rest[4:]
	}
	if i := slices.IndexFunc(rest, outside); i >= 0 {
		return hi - len(rest) + i
	}
	return -1
}

func (w wordSlice[W]) firstDescent(lo, hi int) int {
	rest := w[max(lo-1, 0):hi]
	for len(rest) > 4 && rest[0] <= rest[1] && rest[1] <= rest[2] && rest[2] <= rest[3] && rest[3] <= rest[4] {
		rest = rest[4:]
	}
	for i := 1; i < len(rest); i++ {
		if rest[i] < rest[i-1] {
			return hi - len(rest) + i
		}
	}
	return -1
}

func (p *processor) Count(dst device.Words) error {
	if err := checkOnHost(dst.Span); err != nil {
		return err
	}
	typed := typedWords(dst)
	p.runEach(p.share(dst.Len(), dst.Size(), 1), func(_ int, w *worker) { typed.count(w.lo, w.hi) })
	return nil
}

func (w wordSlice[W]) count(lo, hi int) {
	for i := lo; i < hi; i++ {
		w[i] = W(i)
	}
}

func (p *processor) Fill(dst device.Span, pattern []byte) error {
	if err := cmp.Or(checkOnHost(dst), device.CheckPattern(dst, pattern)); err != nil {
		return err
	}
	piece, stream := bytes.Repeat(pattern, min(dst.Size(), tuning.StripBytes)/len(pattern)), bypassesCache(dst)
	p.runEach(p.share(dst.Size(), dst.Size(), tuning.StripBytes), func(_ int, w *worker) {
		for strip := range slices.Chunk(dst.Bytes()[w.lo:w.hi], tuning.StripBytes) {
			copyTo(strip, piece[:len(strip)], stream)
		}
		if stream {
			active.fence()
		}
	})
	return nil
}

func (p *processor) Distinct(keys, offsets, w device.Words) (runs int, err error) {
	if err := checkOnHost(keys.Span, offsets.Span, w.Span); err != nil {
		return 0, err
	}
	if keys.Type != w.Type {
		return 0, device.ErrSizes
	}
	n, room := w.Len(), min(keys.Len(), offsets.Len()-1)
	typed, typedKeys, typedOffsets := typedWords(w), typedWords(keys), typedWords(offsets)
	for start := 0; start < n && runs <= room; start = typed.endOfRun(start) {
		if runs < room {
			typedKeys.set(runs, typed.at(start))
			typedOffsets.set(runs, start)
		}
		runs++
	}
	if runs > room {
		return 0, device.ErrSizes
	}
	typedOffsets.set(runs, n)
	return runs, nil
}

// endOfRun returns the position of the first word after start that differs from it, or the end.
func (w wordSlice[W]) endOfRun(start int) int {
	word, rest := w[start], w[start:]
	for len(rest) >= 4 && (rest[0]^word)|(rest[1]^word)|(rest[2]^word)|(rest[3]^word) == 0 {
		rest = rest[4:]
	}
	for len(rest) > 0 && rest[0] == word {
		rest = rest[1:]
	}
	return len(w) - len(rest)
}

func (p *processor) Locate(dst device.Span, rows device.Words, width int, l *layout.Layout, stride int) error {
	if err := cmp.Or(checkOnHost(dst, rows.Span), device.CheckRows(dst, rows, 8*width)); err != nil {
		return err
	}
	origins := make([]int, l.Ranks()) // what to add to a position in each rank's memory
	for rank := range origins {
		origins[rank] = rank*stride - l.Stored(rank, 0)
	}
	places, typed := view.As[int](dst.Bytes()), typedWords(rows)
	p.runEach(p.share(rows.Len(), dst.Size(), 1), func(_ int, w *worker) {
		// The run that the latest element lay in most often holds the next too.
		var start, length, origin int
		for row := w.lo; row < w.hi; row++ {
			first := typed.at(row) * width
			for column := range width {
				i := first + column
				if i < start || i >= start+length {
					rank, stored, run := l.Locate(i)
					start, length, origin = i, run, origins[rank]+stored-i
				}
				places[row*width+column] = origin + i
			}
		}
	})
	return nil
}
