package collective_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// everywhere runs f on so many ranks over each transport.
func everywhere(t *testing.T, ranks int, f jobtest.Func) {
	t.Helper()
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) { jobtest.Run(t, transport, ranks, f) })
}

// arrayOf returns a shared array of values.
func arrayOf[T any](ctx context.Context, team *collective.Team, values []T, opts ...collective.ArrayOption) (*collective.Array[T], error) {
	return collective.Generate(ctx, team, len(values), func(i int) T { return values[i] }, opts...)
}

func contents[T any](ctx context.Context, a *collective.Array[T]) ([]T, error) {
	all := make([]T, a.Len())
	return all, errors.Join(a.Get(ctx, all, 0), a.Team().Barrier(ctx))
}

// sameBits compares by bits, so that it tells NaNs and zeros apart.
func sameBits[T any](got []T, want ...T) error {
	if !bytes.Equal(view.Bytes(got), view.Bytes(want)) {
		return fmt.Errorf("got %.200s, want %.200s", fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

// yields returns a check of a call's two results.
func yields[T any](want T) func(T, error) error {
	return func(got T, err error) error {
		if err != nil {
			return err
		}
		return sameBits([]T{got}, want)
	}
}

// holds checks that a call has left want in a.
func holds[T any](ctx context.Context, err error, a *collective.Array[T], want ...T) error {
	if err != nil {
		return err
	}
	got, err := contents(ctx, a)
	return errors.Join(err, sameBits(got, want...))
}

// failure checks an error's kind, the ranks that it blames unless those are nil, and its text.
func failure(err, kind error, ranks []int, phrases ...string) error {
	var blame *collective.RankError
	switch {
	case !errors.Is(err, kind):
		return fmt.Errorf("got %q, want %q", fmt.Sprint(err), kind.Error())
	case ranks != nil && (!errors.As(err, &blame) || !slices.Equal(blame.Ranks, ranks)):
		return fmt.Errorf("%q does not blame exactly %v", err.Error(), ranks)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			return fmt.Errorf("%q does not say %q", err.Error(), phrase)
		}
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

var layouts = [][]collective.ArrayOption{nil, {collective.BlockSize(0)}, {collective.BlockSize(1)}, {collective.BlockSize(3)}}
