package collective_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/rankfold/rankfold/collective"
)

// Rules: MOVE-1.
func TestRouteKeepsTheOrderOfSendersAndOfTheirElements(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) error {
		me := team.Rank()
		mine, to := [][]int{{1, 2, 3, 4}, nil, {5, 6, 7}}[me], [][]int{{2, 1, 2, 2}, nil, {1, 2, 1}}[me]
		got, counts, err := collective.Route(ctx, team, mine, mine, to)
		return errors.Join(err,
			sameBits(got, [][]int{nil, {2, 5, 7}, {1, 3, 4, 6}}[me]...),
			sameBits(counts, [][]int{{0, 0, 0}, {1, 0, 2}, {3, 0, 1}}[me]...))
	})
}

// Rules: MOVE-2.
func TestABadDestinationIsNamedAndNothingIsWritten(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) error {
		cases := make(map[string]func(*collective.Team) error)
		for phrase, bad := range map[string][]int{
			"to[2] is 3, in a team of 3":              {0, 1, 3},
			"to[1] is -1":                             {0, -1, 7},
			"to[0] is -9223372036854775808":           {math.MinInt, 1, 2},
			"there are 2 destinations for 3 elements": {0, 1},
		} {
			cases[phrase] = func(team *collective.Team) error {
				data, to, kind := []int16{1, 2, 3}, []int{2, 1, 0}, collective.ErrAborted
				if team.Rank() == 1 {
					to, kind = bad, collective.ErrInvalid
				}
				_, _, err := collective.Route(ctx, team, data, data, to)
				return errors.Join(failure(err, kind, nil, phrase), sameBits(data, 1, 2, 3))
			}
		}
		return onDups(ctx, world, cases)
	})
}

// Rules: MOVE-3.
func TestTransposeWithinOneArray(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, team *collective.Team) (err error) {
		for _, layout := range layouts {
			a, failed := arrayOf(ctx, team, []byte("aAbBcCdDeEfF............"), layout...)
			if failed != nil {
				return failed
			}
			src, dst := a.Slice(0, 12), a.Slice(12, 24)
			err = errors.Join(err,
				holds(ctx, collective.Transpose(ctx, dst, src, 2, 3, collective.Width(2)), dst, []byte("aAdDbBeEcCfF")...),
				holds(ctx, collective.Transpose(ctx, dst, src, 3, 4), dst, []byte("aceACEbdfBDF")...),
				holds(ctx, collective.Transpose(ctx, dst.Slice(0, 0), src.Slice(0, 0), math.MaxInt, 0), src, []byte("aAbBcCdDeEfF")...))
		}
		return err
	})
}

// Rules: MOVE-4.
func TestABadMatrixIsNamedAndNothingIsWritten(t *testing.T) {
	type array = *collective.Array[byte]
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) error {
		shaped := func(rows, columns int, opts ...collective.Option) func(dst, src array) error {
			return func(dst, src array) error { return collective.Transpose(ctx, dst, src, rows, columns, opts...) }
		}
		const text = "abcdef......"
		cases := make(map[string]func(*collective.Team) error)
		for phrase, bad := range map[string]func(dst, src array) error{
			"not 2 rows of 2 columns":                   shaped(2, 2),
			"not -2 rows of -3 columns":                 shaped(-2, -3),
			"not 4611686018427387905 rows of 6 columns": shaped(1<<62+1, 6),
			"rows of 3074457345618258603 columns":       shaped(18, 0x2aaaaaaaaaaaaaab), // whose product wraps to 6
			"with a width of 4":                         shaped(1, 1, collective.Width(4)),
			"the width is 0":                            shaped(2, 3, collective.Width(0)),
			"Exclusive":                                 shaped(2, 3, collective.Exclusive()),
			"Accumulate":                                shaped(2, 3, collective.Accumulate()),
			"have 5 and 6 elements":                     func(dst, src array) error { return shaped(2, 3)(dst.Slice(0, 5), src) },
			"dst and src overlap":                       func(_, src array) error { return shaped(2, 3)(src, src) },
			"src overlap":                               func(_, src array) error { return shaped(2, 2)(src.Slice(0, 4), src.Slice(2, 6)) },
			"is nil":                                    func(dst, _ array) error { return shaped(2, 3)(dst, nil) },
		} {
			cases[phrase] = func(team *collective.Team) error {
				mine := []byte(text)[4*team.Rank():][:4]
				a, err := collective.Wrap(ctx, team, mine)
				if err != nil {
					return err
				}
				call, kind := shaped(2, 3), collective.ErrAborted
				if team.Rank() == 1 {
					call, kind = bad, collective.ErrInvalid
				}
				return errors.Join(failure(call(a.Slice(6, 12), a.Slice(0, 6)), kind, nil, phrase), sameBits(mine, []byte(text)[4*team.Rank():][:4]...))
			}
		}
		cases["a mismatch"] = func(team *collective.Team) error {
			a, err := collective.NewArray[byte](ctx, team, 12)
			if err != nil {
				return err
			}
			call := []func(dst, src array) error{shaped(2, 3), shaped(2, 1, collective.Width(3))}[team.Rank()%2]
			return failure(call(a.Slice(6, 12), a.Slice(0, 6)), collective.ErrMismatch, []int{1},
				"the matrix is 2 rows with a width of 1 on ranks 0, 2; 2 rows with a width of 3 on rank 1")
		}
		return onDups(ctx, world, cases)
	})
}
