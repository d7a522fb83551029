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
