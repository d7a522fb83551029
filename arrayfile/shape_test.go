package arrayfile_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/arrayfile"
	"github.com/rankfold/rankfold/collective"
)

func TestShapesAreSavedAndFound(t *testing.T) {
	const n = 60_000
	path := filepath.Join(t.TempDir(), "a.npy")
	longHeader := append(slices.Repeat([]int{1}, 60), n)
	must(t, collective.RunLocal(t.Context(), 3, func(ctx context.Context, team *collective.Team) error {
		for _, test := range []struct {
			shape  []int
			layout layout
		}{{[]int{200, 300}, nil}, {[]int{n}, nil}, {longHeader, nil}, {longHeader, blocks(7)}} {
			a, err := collective.Generate(ctx, team, n, valueAt, test.layout...)
			if err != nil {
				return err
			}
			if err := arrayfile.SaveShaped(ctx, path, a, test.shape...); err != nil {
				return err
			}
			info, shape, err := arrayfile.StatShaped(ctx, team, path)
			if err != nil || info != (arrayfile.Info{Len: n, Type: "int64"}) || !slices.Equal(shape, test.shape) {
				return errors.Join(err, fmt.Errorf("got %+v and the shape %v, want %v", info, shape, test.shape))
			}
			loaded, err := arrayfile.Load[int64](ctx, team, path)
			if err != nil {
				return err
			}
			if err := holds(ctx, loaded, valueAt); err != nil {
				return err
			}
		}
		return nil
	}))
}

func TestAWrongShapeLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	must(t, collective.RunLocal(t.Context(), 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.Generate(ctx, team, 6, valueAt)
		if err != nil {
			return err
		}
		for _, test := range []struct {
			shape []int
			want  error
		}{
			{[]int{2, 2}, collective.ErrInvalid}, {[]int{-2, -3}, collective.ErrInvalid}, {nil, collective.ErrInvalid},
			{[]int{2 + team.Rank(), 3 - team.Rank()}, collective.ErrMismatch},
		} {
			if err := arrayfile.SaveShaped(ctx, filepath.Join(dir, "a.npy"), a, test.shape...); !errors.Is(err, test.want) {
				t.Errorf("the shape %v gives %v, want %v", test.shape, err, test.want)
			}
		}
		return team.Barrier(ctx)
	}))
	requireEntries(t, dir, 0)
}
