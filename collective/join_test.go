package collective_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
)

func TestSilenceLimitHasBounds(t *testing.T) {
	const least, most = 10 * time.Millisecond, 24 * time.Hour
	invalid := collective.ErrInvalid
	for limit, want := range map[time.Duration]error{least - 1: invalid, least: nil, most: nil, most + 1: invalid, math.MaxInt64: invalid} {
		err := collective.RunLocal(t.Context(), 1, func(context.Context, *collective.Team) error { return nil }, collective.WithSilenceLimit(limit))
		if !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", limit, err, want)
		}
	}
}
