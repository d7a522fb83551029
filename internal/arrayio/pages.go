package arrayio

import (
	"context"

	"github.com/rankfold/rankfold/internal/agree"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/npy"
	"github.com/rankfold/rankfold/internal/op"
	"github.com/rankfold/rankfold/internal/rma"
)

// pageBytes is a multiple of every host's page size. No page of a file may have two writers:
// Linux's NFS client widens a write to whole pages, and so sends zeros over the other's bytes.
const pageBytes = 64 << 10

// pages is how the elements of a file fall on its pages. The first page is rank 0's, as the header is.
type pages struct {
	count   int // elements in the file
	perPage int
	header  int // its length, in elements
}

func pagesOf(t op.Type, count int) pages {
	return pages{count: count, perPage: pageBytes / t.Size(), header: npy.HeaderBytes / t.Size()}
}

// cut moves a border between two writers to the nearest end of a page, or of the file.
func (p pages) cut(at int) int {
	if at == p.count {
		return at
	}
	page := max((p.header+at+p.perPage/2)/p.perPage, 1)
	return min(page*p.perPage-p.header, p.count)
}

// writePages is collective, and gives write all of a, each page on one rank.
func writePages(ctx context.Context, a *engine.Array, t op.Type, progress Progress, write pieceFunc) error {
	if hasSmallBlocks(a, t) {
		return transferRegrouped(ctx, a, t, rma.Get, progress, write)
	}
	w := pageWriter{pages: pagesOf(t, a.Len()), array: a, write: write, borrowed: make([]byte, pageBytes)}
	return agree.On(ctx, teamOf(a), w.writeShare(ctx, progress))
}

// A pageWriter writes the pages whose middles its rank holds, and gets their other elements from
// the ranks that hold those.
type pageWriter struct {
	pages
	array    *engine.Array
	write    pieceFunc
	borrowed []byte
}

func (w *pageWriter) writeShare(ctx context.Context, progress Progress) error {
	if w.array.Team().Rank() == 0 {
		if err := w.borrow(ctx, 0, w.cut(0)); err != nil {
			return err
		}
	}
	return transferOwn(ctx, w.array, rma.Get, progress, func(at int, piece []byte) error {
		return w.writeAround(ctx, at, piece)
	})
}

// writeAround writes a piece, with both its ends moved to those of pages.
func (w *pageWriter) writeAround(ctx context.Context, at int, piece []byte) error {
	size := w.array.ElemSize
	end := at + len(piece)/size
	lo, hi := w.cut(at), w.cut(end)
	if lo == hi {
		return nil
	}
	heldLo, heldHi := max(lo, at), min(hi, end)
	if err := w.borrow(ctx, lo, heldLo); err != nil {
		return err
	}
	if err := w.write(heldLo, piece[(heldLo-at)*size:(heldHi-at)*size]); err != nil {
		return err
	}
	return w.borrow(ctx, heldHi, hi)
}

// borrow writes up to a page of elements, whoever holds them.
func (w *pageWriter) borrow(ctx context.Context, lo, hi int) error {
	if lo == hi {
		return nil
	}
	return transferStaged(ctx, w.array, rma.Get, lo, w.borrowed[:(hi-lo)*w.array.ElemSize], w.write)
}
