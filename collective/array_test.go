package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// hasOwners checks all that an array says of its layout. Element i must hold first+i.
func hasOwners(a *collective.Array[int], first int, owners ...int) error {
	var got, mine, indices, fromRuns []int
	before := make([]int, a.Team().Size())
	for i := range a.Len() {
		if rank, local := a.Locate(i); rank != owners[i] || local != before[rank] {
			return fmt.Errorf("element %d is located at position %d of rank %d", i, local, rank)
		}
		before[owners[i]]++
		if got = append(got, a.Owner(i)); owners[i] == a.Team().Rank() {
			indices, mine = append(indices, a.GlobalIndex(len(mine))+first), append(mine, first+i)
		}
	}
	for run := range a.Runs() {
		for i := range run.Len {
			fromRuns = append(fromRuns, a.Local()[run.Local]+i, first+run.Global+i)
		}
	}
	var twice []int
	for _, v := range mine {
		twice = append(twice, v, v)
	}
	return errors.Join(sameBits(got, owners...), sameBits(a.Local(), mine...), sameBits(indices, mine...), sameBits(fromRuns, twice...))
}

// Rules: LAYOUT-1, LAYOUT-2, LAYOUT-3, LAYOUT-4, LAYOUT-5, LAYOUT-6, LAYOUT-7, LAYOUT-8.
func TestLayouts(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 3, func(ctx context.Context, team *collective.Team) error {
		for i, c := range []struct {
			layout collective.ArrayOption
			owners []int
		}{
			{collective.ArrayOption{}, []int{0, 0, 0, 0, 1, 1, 1, 2, 2, 2}},
			{collective.LocalLen([]int{3, 0, 7}[team.Rank()]), []int{0, 0, 0, 2, 2, 2, 2, 2, 2, 2}},
			{collective.WholeRows(2), []int{0, 0, 0, 0, 1, 1, 1, 1, 2, 2}},
			{collective.WholeRows(5), []int{0, 0, 0, 0, 0, 1, 1, 1, 1, 1}},
			{collective.BlockSize(0), []int{0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
			{collective.BlockSize(1), []int{0, 1, 2, 0, 1, 2, 0, 1, 2, 0}},
			{collective.BlockSize(2), []int{0, 0, 1, 1, 2, 2, 0, 0, 1, 1}},
			{collective.BlockSize(6), []int{0, 0, 0, 0, 0, 0, 1, 1, 1, 1}},
		} {
			a, err := arrayOf(ctx, team, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, c.layout)
			if err != nil {
				return err
			}
			view := a.Slice(1, 9).Slice(2, 7)
			like, err := collective.NewLike(ctx, view)
			if err != nil {
				return err
			}
			err = errors.Join(hasOwners(a, 0, c.owners...), hasOwners(view, 3, c.owners[3:8]...),
				holds(ctx, nil, like, 0, 0, 0, 0, 0), like.Fill(func(i int) int { return i }), hasOwners(like, 0, c.owners[3:8]...),
				yields(3*0+4*1+5*2+6*3+7*4)(collective.Dot(ctx, view, like)))
			if err != nil {
				return fmt.Errorf("layout %d: %w", i, err)
			}
		}
		return nil
	})
}

// Rules: LAYOUT-8.
func TestShare(t *testing.T) {
	for n, bounds := range map[int][]int{0: {0, 0, 0, 0}, 2: {0, 1, 2, 2}, 10: {0, 4, 7, 10}, math.MaxInt: {0, math.MaxInt/3 + 1, math.MaxInt/3*2 + 1, math.MaxInt}} {
		for rank := range 3 {
			if lo, hi := collective.Share(n, rank, 3); lo != bounds[rank] || hi != bounds[rank+1] {
				t.Errorf("rank %d's share of %d is [%d, %d), want %v", rank, n, lo, hi, bounds[rank:rank+2])
			}
		}
	}
}

// Rules: LAYOUT-3.
func TestWrapDoesNotCopy(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) error {
		mine := [][]int{{1, 2}, nil, {3}}[team.Rank()]
		a, err := collective.Wrap(ctx, team, mine)
		return errors.Join(err, collective.PrefixReduce(ctx, a, a, collective.Sum), a.Free(ctx),
			sameBits(mine, [][]int{{1, 3}, nil, {6}}[team.Rank()]...))
	})
}

func TestIndexOutOfRangePanics(t *testing.T) {
	jobtest.Run(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		a, err := collective.NewArray[int](ctx, team, 4)
		for i, misuse := range []func(){
			func() { a.Owner(4) }, func() { a.Owner(-1) }, func() { a.GlobalIndex(2) }, func() { a.Slice(3, 2) }, func() { a.Slice(1, 3).Slice(0, 3) },
			func() { a.Locate(4) }, func() { collective.Share(-1, 0, 1) }, func() { collective.Share(4, 2, 2) }, func() { collective.Share(4, 0, 0) },
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("misuse %d did not panic", i)
					}
				}()
				misuse()
			}()
		}
		return err
	})
}

func TestHalves(t *testing.T) {
	h, b := collective.NewFloat16(0.1), collective.NewBFloat16(0.1)
	if got, want := fmt.Sprintf("%v %#x %v %v %#x %v", h, h.Bits(), h.Float32(), b, b.Bits(), b.Float32()), "0.1 0x2e66 0.099975586 0.1 0x3dcd 0.100097656"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
