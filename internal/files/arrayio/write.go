package arrayio

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/atomicfile"
	"github.com/rankfold/rankfold/internal/files/npy"
)

// Save replaces path with the elements of a, which have type t, in one dimension.
func Save(ctx context.Context, path string, a *engine.Array, t op.Type, progress Progress) error {
	return SaveShaped(ctx, path, a, t, []int{a.Len()}, progress)
}

// SaveShaped is [Save] in a shape that holds as many elements as a. All ranks give the same.
func SaveShaped(ctx context.Context, path string, a *engine.Array, t op.Type, shape []int, progress Progress) error {
	if err := enter(ctx, a); err != nil {
		return err
	}
	return replace(ctx, teamOf(a), path, t, a.Len(), shape, func(p pages, write PieceFunc) error {
		return writePages(ctx, a, t, p, progress, write)
	})
}

// WrittenPart returns the indices that this rank writes of n elements, if the ranks share them evenly.
// It is not collective.
func WrittenPart(team *collective.Team, t op.Type, n int) (lo, hi int) {
	p := pagesOf(t, n, npy.HeaderBytes)
	lo, hi = EvenPart(team, n)
	if team.Rank() == 0 {
		return 0, p.endAfter(hi)
	}
	return p.endAfter(lo), p.endAfter(hi)
}

// Stream replaces path with n elements that are never all in memory. contents is collective. In it,
// either each rank writes its [WrittenPart], or rank 0 writes everything.
func Stream(ctx context.Context, team *collective.Team, path string, t op.Type, n int, contents func(write PieceFunc) error) error {
	return replace(ctx, team, path, t, n, []int{n}, func(_ pages, write PieceFunc) error { return contents(write) })
}

// Generate is [Stream] in which each rank makes its part, by calls of fill for the consecutive
// elements from at on.
func Generate(ctx context.Context, team *collective.Team, path string, t op.Type, n int, progress Progress, fill func(at int, piece []byte)) error {
	return Stream(ctx, team, path, t, n, func(write PieceFunc) (err error) {
		const step = 1 << 18
		lo, hi := WrittenPart(team, t, n)
		scratch := make([]byte, min(step, hi-lo)*t.Size())
		for at := lo; at < hi && err == nil; at += step {
			count := min(step, hi-at)
			piece := scratch[:count*t.Size()]
			fill(at, piece)
			err = cmp.Or(write(at, piece), Stopped(ctx, team))
			progress.tell(at+count-lo, hi-lo)
		}
		return agree.On(ctx, team, err)
	})
}

// replace writes a file of n elements, whole or not at all. contents is collective, and writes
// them, each page from one rank.
func replace(ctx context.Context, team *collective.Team, path string, t op.Type, n int, shape []int, contents func(pages, PieceFunc) error) error {
	header, err := npy.Header(t, shape...)
	if err != nil {
		err = fault.Invalid("%v", err)
	}
	// Every rank removes the draft on its way out, in case rank 0 has died.
	var draft *atomicfile.Draft
	defer func() { draft.Discard() }()

	var token uint64
	if err == nil && team.Rank() == 0 {
		draft, err = atomicfile.Create(path, int64(n*t.Size()))
		if err == nil {
			token = draft.Token
			_, err = draft.Write(header)
		}
	}
	if err := agree.On(ctx, team, err); err != nil {
		return err
	}
	if err := agree.Value(ctx, team, &token); err != nil {
		return err
	}
	if team.Rank() != 0 {
		draft, err = atomicfile.Join(path, token)
		if errors.Is(err, fs.ErrNotExist) {
			err = errNotShared(path)
		}
	}
	if err := agree.On(ctx, team, err); err != nil {
		return err
	}

	err = contents(pagesOf(t, n, len(header)), func(at int, piece []byte) error {
		_, err := draft.WriteAt(piece, int64(len(header)+at*t.Size()))
		return err
	})
	if err != nil {
		return err
	}
	if err := agree.On(ctx, team, draft.Sync()); err != nil {
		return err
	}
	if team.Rank() == 0 {
		err = draft.Commit()
	}
	return agree.On(ctx, team, err)
}
