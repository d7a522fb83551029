package arrayio

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/atomicfile"
	"github.com/rankfold/rankfold/internal/files/npy"
)

// Save replaces path with the elements of a, which have type t.
func Save(ctx context.Context, path string, a *engine.Array, t op.Type, progress Progress) error {
	if err := enter(ctx, a); err != nil {
		return err
	}
	return replace(ctx, teamOf(a), path, t, a.Len(), func(write pieceFunc) error {
		return writePages(ctx, a, t, progress, write)
	})
}

// Generate replaces path with n elements that are never all in memory. Each rank makes its part,
// by calls of fill for the consecutive elements from at on.
func Generate(ctx context.Context, team *collective.Team, path string, t op.Type, n int, progress Progress, fill func(at int, piece []byte)) error {
	return replace(ctx, team, path, t, n, func(write pieceFunc) (err error) {
		const step = 1 << 18
		p := pagesOf(t, n)
		lo, hi := EvenPart(team, n)
		lo, hi = p.endAfter(lo), p.endAfter(hi)
		if team.Rank() == 0 {
			lo = 0
		}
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
func replace(ctx context.Context, team *collective.Team, path string, t op.Type, n int, contents func(write pieceFunc) error) error {
	header, err := npy.Header(t, n)
	if err == nil && n > math.MaxInt/2/t.Size() {
		err = fault.Invalid("no file holds %d elements of %v", n, t)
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

	err = contents(func(at int, piece []byte) error {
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
