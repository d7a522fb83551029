package system

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/spec/reference"
)

// The workloads check their own results, bit for bit, against the reference.

var errWrong = errors.New("wrong result")

// value is of mixed sign and size, so that a sum in any other order has other bits.
func value(seed, i int) float64 {
	x := uint64(seed+1)*0xbf58476d1ce4e5b9 + uint64(i)*0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0x94d049bb133111eb
	return math.Float64frombits(x&^(0x7ff<<52) | (1000+x>>52&31)<<52)
}

func values(seed, n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = value(seed, i)
	}
	return x
}

func add(left, right float64) float64 { return left + right }

func same(what string, i int, got, want float64) error {
	if math.Float64bits(got) != math.Float64bits(want) {
		return fmt.Errorf("%w: %s[%d] is %x, want %x", errWrong, what, i, got, want)
	}
	return nil
}

// sumEach sums n values from each rank, element by element.
func sumEach(ctx context.Context, team *collective.Team, seed, n int) error {
	data := values(seed+team.Rank(), n)
	if err := collective.AllReduceEach(ctx, team, data, data, collective.Sum); err != nil {
		return err
	}
	column := make([]float64, team.Size())
	for i, got := range data {
		for rank := range column {
			column[rank] = value(seed+rank, i)
		}
		if err := same("AllReduceEach", i, got, reference.Fold(column, add)); err != nil {
			return err
		}
	}
	return nil
}

// sumArray makes an array, reduces it, scans it, reads the end of the result one-sidedly, and frees it.
func sumArray(ctx context.Context, team *collective.Team, seed, n int, opts ...collective.ArrayOption) error {
	want := reference.Scan(values(seed, n), add)
	a, err := collective.NewArray[float64](ctx, team, n, opts...)
	if err != nil {
		return err
	}
	if err := a.Fill(func(i int) float64 { return value(seed, i) }); err != nil {
		return err
	}
	sum, err := collective.AllReduce(ctx, a, collective.Sum)
	if err != nil {
		return err
	}
	if err := errors.Join(same("AllReduce", 0, sum, want[n-1]), collective.PrefixReduce(ctx, a, a, collective.Sum)); err != nil {
		return err
	}
	for local, got := range a.Local() {
		if err := same("PrefixReduce", local, got, want[a.GlobalIndex(local)]); err != nil {
			return err
		}
	}
	var last [1]float64
	if err := a.Get(ctx, last[:], n-1); err != nil {
		return err
	}
	return errors.Join(same("Get", 0, last[0], sum), a.Free(ctx))
}

// putAndCount has each rank put n values into its neighbour's part of an array, and add to a counter.
func putAndCount(ctx context.Context, team *collective.Team, seed, n int) error {
	a, err := collective.Wrap(ctx, team, make([]float64, n))
	if err != nil {
		return err
	}
	counter, err := collective.NewArray[int](ctx, team, 1)
	if err != nil {
		return err
	}
	next := (team.Rank() + 1) % team.Size()
	if err := a.Put(ctx, values(seed+next, n), next*n); err != nil {
		return err
	}
	if _, err := collective.Atomic(counter, 0).FetchAdd(ctx, 1); err != nil {
		return err
	}
	count, err := collective.AllReduce(ctx, counter, collective.Sum)
	if err != nil {
		return err
	}
	err = same("counter", 0, float64(count), float64(team.Size()))
	for i := 0; i < n && err == nil; i++ {
		err = same("Put", i, a.Local()[i], value(seed+team.Rank(), i))
	}
	if err != nil {
		return err
	}
	if err := a.Free(ctx); err != nil {
		return err
	}
	return counter.Free(ctx)
}

// mixed makes every kind of traffic, on about n values, with a team of its own for some.
func mixed(ctx context.Context, team *collective.Team, seed, n int) error {
	if err := sumEach(ctx, team, seed, n); err != nil {
		return err
	}
	if err := sumArray(ctx, team, seed, n, collective.BlockSize(1+seed%3*50)); err != nil {
		return err
	}
	if err := putAndCount(ctx, team, seed, n/4+1); err != nil {
		return err
	}
	half, err := team.Split(ctx, (team.Rank()>>(seed%2))%2, 0)
	if err != nil {
		return err
	}
	if err := sumArray(ctx, half, seed, n/4+1); err != nil {
		return err
	}
	return half.Close(ctx)
}
