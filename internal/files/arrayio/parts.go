// Package arrayio moves shared arrays to and from .npy files, for package arrayfile and the
// command line. Its functions that take a context are collective unless they say otherwise.
// A fault of the file is an agree.Error, which leaves the team usable.
package arrayio

import (
	"cmp"
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/files/agree"
)

const (
	// pieceBytes bounds one read or write, and each scratch buffer.
	pieceBytes = 16 << 20

	// Blocks smaller than this are regrouped, since each would cost system calls of its own.
	smallBlockBytes = 256 << 10
)

// Progress hears how many elements are done, of those that a rank waits for. It may be nil.
type Progress func(done, total int)

func (p Progress) tell(done, total int) {
	if p != nil {
		p(done, total)
	}
}

func teamOf(a *engine.Array) *collective.Team { return (*collective.Team)(a.Team()) }

// A PieceFunc reads or writes the bytes of consecutive elements, the first of which has index at.
type PieceFunc func(at int, piece []byte) error

// transfer has the ranks share out all of a in large pieces. To Get, f receives their
// elements; to Put, it supplies them.
func transfer(ctx context.Context, a *engine.Array, t op.Type, d rma.Direction, progress Progress, f PieceFunc) error {
	if hasSmallBlocks(a, t) {
		return transferRegrouped(ctx, a, t, pagesOf(t, a.Len(), 0), d, progress, f)
	}
	return agree.On(ctx, teamOf(a), transferOwn(ctx, a, d, progress, f))
}

func hasSmallBlocks(a *engine.Array, t op.Type) bool {
	l := a.Layout()
	return l.Rows() != 1 && l.Block() < smallBlockBytes/t.Size()
}

// transferOwn does this rank's own elements, and is not collective.
func transferOwn(ctx context.Context, a *engine.Array, d rma.Direction, progress Progress, f PieceFunc) error {
	local, size := a.Local(), a.ElemSize
	if local.Err != nil {
		return local.Err
	}
	var staged []byte
	if !local.OnHost() {
		staged = make([]byte, min(pieceBytes, local.Size()))
	}
	done, total := 0, local.Size()/size
	for at, run := range a.Layout().Runs(a.Team().Rank(), 0, total) {
		for end := at + run; at < end; {
			n := min(pieceBytes/size, end-at)
			err := Stopped(ctx, teamOf(a))
			if err != nil {
				return err
			}
			if local.OnHost() {
				err = f(at, local.Bytes()[done*size:][:n*size])
			} else {
				err = transferStaged(ctx, a, d, at, staged[:n*size], f)
			}
			if err != nil {
				return err
			}
			at, done = at+n, done+n
			progress.tell(done, total)
		}
	}
	return nil
}

func transferStaged(ctx context.Context, a *engine.Array, d rma.Direction, at int, staged []byte, f PieceFunc) error {
	if d == rma.Put {
		if err := f(at, staged); err != nil {
			return err
		}
		return a.Access(ctx, d, at, staged)
	}
	if err := a.Access(ctx, d, at, staged); err != nil {
		return err
	}
	return f(at, staged)
}

// transferRegrouped slides a window along a. The window is an array too, of which each
// rank holds one piece. It starts at the header, so that the pieces are whole pages of a saved file.
func transferRegrouped(ctx context.Context, a *engine.Array, t op.Type, p pages, d rma.Direction, progress Progress, f PieceFunc) (err error) {
	team, n := a.Team(), a.Len()
	pagesEach := (p.header+n)/p.perPage/team.Size() + 1
	piece := make([]byte, min(pieceBytes, pagesEach*pageBytes))
	window, err := team.Wrap(ctx, &elem.Info{Type: t, Size: t.Size()}, engine.Buffer{Span: device.HostSpan(piece)})
	if err != nil {
		return err
	}
	defer func() {
		if freed := window.Free(ctx); err == nil {
			err = freed
		}
	}()
	for start := -p.header; start < n; start += window.Len() {
		lo, hi := max(start, 0), min(start+window.Len(), n)
		shown, part := window.Slice(lo-start, hi-start), a.Slice(lo, hi)
		if d == rma.Get {
			if err := engine.Copy(ctx, shown, part, 0); err != nil {
				return err
			}
		}
		shifted := func(at int, piece []byte) error { return f(lo+at, piece) }
		if err := agree.On(ctx, teamOf(a), transferOwn(ctx, shown, d, nil, shifted)); err != nil {
			return err
		}
		if d == rma.Put {
			if err := engine.Copy(ctx, part, shown, 0); err != nil {
				return err
			}
		}
		progress.tell(hi, n)
	}
	return nil
}

// Stopped returns why a rank should give up long work of its own, or nil. It is not collective.
func Stopped(ctx context.Context, team *collective.Team) error {
	return cmp.Or(ctx.Err(), team.Err())
}

// Census is [number.Census] of the elements of a, on all ranks together.
func Census(ctx context.Context, a *engine.Array, t op.Type) (nans, infinities int, err error) {
	if t.IsInteger() {
		return 0, 0, nil
	}
	counts := make([]int, 2)
	err = transfer(ctx, a, t, rma.Get, nil, func(_ int, piece []byte) error {
		nans, infinities := number.Census(t, piece)
		counts[0] += nans
		counts[1] += infinities
		return nil
	})
	if err == nil {
		err = collective.AllReduceEach(ctx, teamOf(a), counts, counts, collective.Sum)
	}
	return counts[0], counts[1], err
}
