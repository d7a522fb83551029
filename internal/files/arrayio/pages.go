package arrayio

import (
	"context"
	"encoding/binary"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/files/agree"
)

const (
	// pageBytes is a multiple of every host's page size. No page of a file may have two writers:
	// Linux's NFS client widens a write to whole pages, and so sends zeros over the other's bytes.
	pageBytes = 64 << 10

	// roundBytes is how much of its small runs a rank writes before it passes on their edges. Those
	// are at most a page of each, so about pieceBytes in all.
	roundBytes = pieceBytes * (smallBlockBytes / pageBytes)
)

// pages is how the elements of a file fall on its pages. The first page is rank 0's, as the header is.
type pages struct {
	count   int // elements in the file
	perPage int
	header  int // its length, in elements
}

func pagesOf(t op.Type, count, headerBytes int) pages {
	return pages{count: count, perPage: pageBytes / t.Size(), header: headerBytes / t.Size()}
}

// around returns the elements on the page of element i.
func (p pages) around(i int) (lo, hi int) {
	start := (p.header+i)/p.perPage*p.perPage - p.header
	return max(start, 0), min(start+p.perPage, p.count)
}

// endAfter moves a border between two writers forward, to the end of a page or of the file.
func (p pages) endAfter(border int) int {
	_, hi := p.around(border - 1)
	return hi
}

// writePages is collective, and gives write all of a, each page on one rank.
func writePages(ctx context.Context, a *engine.Array, t op.Type, p pages, progress Progress, write PieceFunc) error {
	if hasSmallBlocks(a, t) {
		return transferRegrouped(ctx, a, t, p, rma.Get, progress, write)
	}
	n, team := a.Len(), teamOf(a)
	w := pageWriter{pages: p, array: a, write: write, edges: make([][]byte, team.Size())}
	round := n
	if a.Layout().Rows() > 1 {
		round = max(roundBytes/t.Size(), a.Layout().Block()) * team.Size()
	}
	for lo := 0; lo < n; lo += round {
		hi := min(lo+round, n)
		told := func(done, total int) { progress.tell(lo+int(float64(hi-lo)*float64(done)/float64(total)), n) }
		shifted := func(at int, piece []byte) error { return w.writeOwn(lo+at, piece) }
		if err := agree.On(ctx, team, transferOwn(ctx, a.Slice(lo, hi), rma.Get, told, shifted)); err != nil {
			return err
		}
		if err := agree.On(ctx, team, w.exchangeEdges(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// A pageWriter writes the pages whose middles its rank holds. Its elements on other pages are edges,
// which it passes to those pages' writers.
type pageWriter struct {
	pages
	array *engine.Array
	write PieceFunc
	edges [][]byte // by writer; each is its first index and its size in 8 bytes each, and then its elements
}

// writerOf returns the rank that writes the page of element i.
func (w *pageWriter) writerOf(i int) int {
	lo, hi := w.around(i)
	if lo == 0 {
		return 0
	}
	rank, _, _ := w.array.Layout().Locate(lo + (hi-lo)/2)
	return rank
}

// writeOwn writes a piece, less any edges at its two ends.
func (w *pageWriter) writeOwn(at int, piece []byte) error {
	rank, size := w.array.Team().Rank(), w.array.ElemSize
	part := func(lo, hi int) []byte { return piece[(lo-at)*size : (hi-at)*size] }
	lo, hi := at, at+len(piece)/size
	if writer := w.writerOf(lo); writer != rank {
		_, pageEnd := w.around(lo)
		lo = min(pageEnd, hi)
		w.keepEdge(writer, at, part(at, lo))
	}
	if writer := w.writerOf(hi - 1); writer != rank && lo < hi {
		pageStart, _ := w.around(hi - 1)
		w.keepEdge(writer, pageStart, part(pageStart, hi))
		hi = pageStart
	}
	if lo == hi {
		return nil
	}
	return w.write(lo, part(lo, hi))
}

func (w *pageWriter) keepEdge(writer, at int, edge []byte) {
	kept := binary.LittleEndian.AppendUint64(w.edges[writer], uint64(at))
	kept = binary.LittleEndian.AppendUint64(kept, uint64(len(edge)))
	w.edges[writer] = append(kept, edge...)
}

// exchangeEdges is collective. It passes on the edges kept so far, and writes those that come.
func (w *pageWriter) exchangeEdges(ctx context.Context) error {
	sent, counts := []byte(nil), make([]int, len(w.edges))
	for writer, kept := range w.edges {
		sent = append(sent, kept...)
		counts[writer] = len(kept)
		w.edges[writer] = kept[:0]
	}
	edges, _, err := collective.AllToAllV(ctx, teamOf(w.array), nil, sent, counts)
	for err == nil && len(edges) > 0 {
		at, size := binary.LittleEndian.Uint64(edges), binary.LittleEndian.Uint64(edges[8:])
		err = w.write(int(at), edges[16:][:size])
		edges = edges[16+size:]
	}
	return err
}
