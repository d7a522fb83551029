package ongpu_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/launch"
	"github.com/rankfold/rankfold/spec/reference"
)

func upload[T any](t *testing.T, dev *gpu.Device, values ...T) gpu.Buffer[T] {
	t.Helper()
	b, err := gpu.Alloc[T](dev, len(values))
	if err = errors.Join(err, b.CopyFrom(values)); err != nil {
		t.Error(err)
	}
	t.Cleanup(func() { _ = b.Free() }) // the test may have freed it
	return b
}

func holds[T comparable](what string, err error, b gpu.Buffer[T], want ...T) error {
	got := make([]T, b.Len())
	if err = errors.Join(err, b.CopyTo(got)); err != nil || !slices.Equal(got, want) {
		return errors.Join(err, fmt.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want)))
	}
	return nil
}

func TestEveryFunctionIsItsNamesake(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 2}, func(ctx context.Context, team *collective.Team) error {
		me, sum, minus := team.Rank(), collective.Sum, func(a, b int32) int32 { return a - b }
		either := func(first, second []int32) []int32 { return [][]int32{first, second}[me] }
		src, two, one, four := upload(t, dev, either([]int32{1, 2}, []int32{10, 20})...), upload[int32](t, dev, 0, 0), upload[int32](t, dev, 0), upload[int32](t, dev, 0, 0, 0, 0)
		err := errors.Join(
			holds("AllReduceEach", ongpu.AllReduceEach(ctx, team, two, src, sum), two, 11, 22),
			holds("AllReduceEachFunc", ongpu.AllReduceEachFunc(ctx, team, two, src, minus), two, -9, -18),
			holds("ReduceEach", ongpu.ReduceEach(ctx, team, two, src, sum, 1), two, either([]int32{-9, -18}, []int32{11, 22})...),
			holds("PrefixReduceEach", ongpu.PrefixReduceEach(ctx, team, two, src, sum, collective.Exclusive()), two, either([]int32{0, 0}, []int32{1, 2})...),
			holds("ReduceEachFunc", ongpu.ReduceEachFunc(ctx, team, two, src, minus, 0), two, either([]int32{-9, -18}, []int32{1, 2})...),
			holds("PrefixReduceEachFunc", ongpu.PrefixReduceEachFunc(ctx, team, two, src, minus), two, either([]int32{1, 2}, []int32{-9, -18})...),
			holds("ReduceScatter", ongpu.ReduceScatter(ctx, team, one, src, sum), one, int32(11*(me+1))),
			holds("ReduceScatterFunc", ongpu.ReduceScatterFunc(ctx, team, one, src, minus), one, int32(-9*(me+1))),
			holds("AllReduceRows", ongpu.AllReduceRows(ctx, team, one, src, sum), one, 33),
			holds("AllReduceRowsFunc", ongpu.AllReduceRowsFunc(ctx, team, one, src, minus), one, 9),
			holds("Scatter", ongpu.Scatter(ctx, team, one, src, 1), one, int32(10*(me+1))),
			holds("Broadcast", ongpu.Broadcast(ctx, team, one, 1), one, 20),
			holds("Gather", ongpu.Gather(ctx, team, four, src, 0), four, either([]int32{1, 2, 10, 20}, []int32{0, 0, 0, 0})...),
			holds("AllGather", ongpu.AllGather(ctx, team, four, src), four, 1, 2, 10, 20),
			holds("AllToAll", ongpu.AllToAll(ctx, team, two, src), two, either([]int32{1, 10}, []int32{2, 20})...),
			holds("Permute", ongpu.Permute(ctx, team, two, src, 1-me), two, either([]int32{10, 20}, []int32{1, 2})...),
		)
		got, failed := ongpu.ScatterV(ctx, team, four, src, []int{0, 2}, 0)
		err = errors.Join(err, holds("ScatterV", failed, got, either(nil, []int32{1, 2})...))
		got, _, failed = ongpu.GatherV(ctx, team, four, src.Slice(me, 2), 1)
		err = errors.Join(err, holds("GatherV", failed, got, either(nil, []int32{1, 2, 20})...))
		got, _, failed = ongpu.AllGatherV(ctx, team, four, src.Slice(me, 2))
		err = errors.Join(err, holds("AllGatherV", failed, got, 1, 2, 20))
		got, _, failed = ongpu.Route(ctx, team, four, src, upload(t, dev, 1, me))
		err = errors.Join(err, holds("Route", failed, got, either([]int32{2}, []int32{1, 10, 20})...))
		got, _, failed = ongpu.AllToAllV(ctx, team, four, src, []int{2, 0})
		return errors.Join(err, holds("AllToAllV", failed, got, either([]int32{1, 2, 10, 20}, nil)...))
	})
}

// Rules: PLAN-1, MSG-1, MSG-4.
func TestHalosStayOnTheGPUAndMessagesReachIt(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 2}, func(ctx context.Context, team *collective.Team) error {
		const width = 1 << 16
		me, peer := team.Rank(), 1-team.Rank()
		a, err := ongpu.Generate(ctx, team, dev, 6*width, func(i int) int32 { return int32(i / width) })
		plan, planned := collective.NewPlan(ctx, a, []int{3*peer + 2, 3 * peer}, collective.Width(width))
		if err := errors.Join(err, planned); err != nil {
			return err
		}
		halo, before := upload(t, dev, make([]int32, 2*width)...), (*engine.Team)(team).Traffic().Bytes
		err = holds("Fetch", ongpu.Fetch(ctx, plan, halo, a), halo.Slice(width-1, width+1), int32(3*peer+2), int32(3*peer))
		if sent := (*engine.Team)(team).Traffic().Bytes - before; sent > width {
			err = errors.Join(err, fmt.Errorf("%d bytes went through the host", sent))
		}

		src, dst := upload(t, dev, int32(me), 7), upload[int32](t, dev, 0, 0, 0)
		got, failed := ongpu.SendRecv(ctx, team, dst, src, peer, peer)
		err = errors.Join(err, holds("SendRecv", failed, got, int32(peer), 7))
		other, duplicated := team.Dup(ctx)
		if me == 0 {
			return errors.Join(err, duplicated, ongpu.Send(ctx, team, src.Slice(1, 2), 1), ongpu.Send(ctx, other, src, 1))
		}
		got, failed = ongpu.Recv(ctx, team, dst, 0)
		if _, short := ongpu.Recv(ctx, other, dst.Slice(0, 1), 0); !errors.Is(short, collective.ErrInvalid) {
			err = errors.Join(err, fmt.Errorf("a short dst: %w", short))
		}
		return errors.Join(err, duplicated, holds("Recv", failed, got, 7))
	})
}

func TestTwoRanksShareAGPUAndACPURankJoinsIn(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 3}, func(ctx context.Context, world *collective.Team) error {
		mine := float32(world.Rank() + 1)
		pair, err := world.Split(ctx, 0-world.Rank()/2, 0)
		if world.Rank() == 2 {
			data := []float32{mine}
			if err = errors.Join(err, collective.AllReduceEach(ctx, world, data, data, collective.Sum)); err == nil && data[0] != 6 {
				err = fmt.Errorf("the CPU rank got %v", data[0])
			}
			return err
		}
		dst, src := upload[float32](t, dev, 0), upload(t, dev, mine)
		return errors.Join(err,
			holds("the pair", ongpu.AllReduceEach(ctx, pair, dst, src, collective.Sum), dst, 3),
			holds("all", ongpu.AllReduceEach(ctx, world, dst, src, collective.Sum), dst, 6))
	})
}

// Buffers that peers have mapped come and go, and their data never travels on a lane.
func TestSharedBuffersStayOnTheGPUAndCanBeFreed(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Processes(t, launch.Config{Ranks: 2}, func(ctx context.Context, team *collective.Team) error {
		const rounds = 24
		n := dev.Memory() / 16 / 8 // all rounds together would not fit
		for round := range int64(rounds) {
			b, err := gpu.Alloc[int64](dev, n)
			if err != nil {
				return err
			}
			last := b.Slice(n-1, n)
			err = errors.Join(last.CopyFrom([]int64{round}), holds("the last", ongpu.AllReduceEach(ctx, team, b, b, collective.Sum), last, 2*round), b.Free())
			if err != nil {
				return err
			}
		}
		if sent := (*engine.Team)(team).Traffic().Bytes; sent > rounds<<10 {
			return fmt.Errorf("%d bytes went through the host", sent)
		}
		return nil
	})
}

func TestALongScanRepeatsAndEqualsTheCPUs(t *testing.T) {
	dev := gputest.Open(t)
	const n = 250_000
	var want []uint64
	for _, v := range reference.Scan(slices.Repeat([]float64{0.1}, n), func(a, b float64) float64 { return a + b }) {
		want = append(want, math.Float64bits(v))
	}
	for _, c := range []struct {
		dev     *gpu.Device
		repeats int
	}{{dev, 100}, {nil, 1}} {
		jobtest.Run(t, jobtest.InProcess, 1, func(ctx context.Context, team *collective.Team) error {
			a, err := ongpu.NewArray[float64](ctx, team, c.dev, n)
			got := make([]float64, n)
			for i := 0; i < c.repeats && err == nil; i++ {
				err = errors.Join(a.Fill(func(int) float64 { return 0.1 }), collective.PrefixReduce(ctx, a, a, collective.Sum), a.Get(ctx, got, 0))
				if !slices.EqualFunc(got, want, func(v float64, bits uint64) bool { return math.Float64bits(v) == bits }) {
					err = errors.Join(err, fmt.Errorf("scan %d differs", i))
				}
			}
			return err
		})
	}
}

func TestArraysPast32Bits(t *testing.T) {
	dev := gputest.Open(t)
	for ranks, n := range map[int]int{1: 1<<32 + 1, 2: 1<<31 + 1, 3: 1<<33 + 5} {
		jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
			a, err := ongpu.NewArray[uint8](ctx, team, dev, n)
			if err != nil {
				return err
			}
			got := make([]uint8, 5)
			err = errors.Join(a.Put(ctx, []uint8{1}, 1), a.Put(ctx, []uint8{1}, n-1), collective.PrefixReduce(ctx, a, a, collective.Sum),
				a.Get(ctx, got[:3], 0), a.Get(ctx, got[3:], n-2))
			low, errLow := collective.AllReduce(ctx, a.Slice(1, n), collective.Min)
			_, at, errHigh := collective.AllReduceLoc(ctx, a, collective.Max)
			if err = errors.Join(err, errLow, errHigh); err == nil && (!slices.Equal(got, []uint8{0, 1, 1, 1, 2}) || low != 1 || at != n-1) {
				err = fmt.Errorf("%d elements: the ends are %v, the least %d, and the greatest at %d", n, got, low, at)
			}
			return err
		})
	}
}

// Rules: MEM-1, MEM-7, MEM-10.
func TestAtomicsAndLocalPartsOfAGPUArray(t *testing.T) {
	dev := gputest.Open(t)
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		jobtest.Run(t, transport, 4, func(ctx context.Context, team *collective.Team) error {
			own := upload[int32](t, dev, 0, 0)
			a, err := ongpu.Wrap(ctx, team, own)
			for i := 0; i < 50 && err == nil; i++ {
				_, err = collective.Atomic(a, 2*(i%4)+1).FetchAdd(ctx, 1)
			}
			local, errLocal := ongpu.Local(a)
			err = errors.Join(err, errLocal, holds("the counter", team.Barrier(ctx), local, 0, int32(4*(13-team.Rank()/2))))
			like, errLike := collective.NewLike(ctx, a)
			local, errLocal = ongpu.Local(like)
			if err = errors.Join(err, errLike, errLocal, like.Free(ctx)); err == nil && (local.CopyTo(make([]int32, 2)) == nil || a.Local() != nil) {
				err = errors.New("a freed part or a GPU's memory could be read")
			}
			return err
		})
	})
}

func TestAFailedAllocationSaysHowMuch(t *testing.T) {
	dev := gputest.Open(t)
	errs := jobtest.Errors(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
		_, err := ongpu.NewArray[byte](ctx, team, dev, 1<<42, collective.BlockSize(0))
		return err
	})
	if !errors.Is(errs[1], collective.ErrAborted) || !strings.Contains(fmt.Sprint(errs[1]), "4398046511104") || errs[0] == nil {
		t.Errorf("got %v", errs)
	}
}

func TestDeviceFollowsTheEnvironment(t *testing.T) {
	for _, choice := range []string{"auto", "cpu", "gpu"} {
		t.Run(choice, func(t *testing.T) {
			config := launch.Config{Ranks: 2, Device: choice, Env: []string{"CUDA_VISIBLE_DEVICES="}}
			jobtest.Processes(t, config, func(ctx context.Context, team *collective.Team) error {
				dev, err := ongpu.Device(team)
				if dev != nil || errors.Is(err, gpu.ErrNoGPU) != (choice == "gpu") || err != nil && choice != "gpu" {
					return fmt.Errorf("got %v and %q with no visible GPU", dev, fmt.Sprint(err))
				}
				a, err := ongpu.NewArray[int](ctx, team, dev, 4)
				if _, onHost := ongpu.Local(a); err == nil && (len(a.Local()) != 2 || !errors.Is(onHost, collective.ErrInvalid)) {
					err = errors.New("the array is not on the host")
				}
				return err
			})
		})
	}
}

func TestDeviceOfNoTeam(t *testing.T) {
	if dev, err := ongpu.Device(nil); dev != nil || !errors.Is(err, collective.ErrInvalid) {
		t.Errorf("got %v, %v", dev, err)
	}
}

// Rank 0 uses a GPU if there is one.
func TestGenerateIsItsNamesake(t *testing.T) {
	for _, f := range []func(int) int{func(i int) int { return i * i }, nil} {
		errs := jobtest.Errors(t, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) error {
			if team.Rank() == 1 {
				_, err := collective.Generate(ctx, team, 4, func(i int) int { return i * i }, collective.BlockSize(1))
				return err
			}
			dev, err := ongpu.Device(team)
			if err != nil {
				return err
			}
			a, err := ongpu.Generate(ctx, team, dev, 4, f, collective.BlockSize(1))
			if err != nil {
				return err
			}
			got := make([]int, 4)
			if err = a.Get(ctx, got, 0); err == nil && (!slices.Equal(got, []int{0, 1, 4, 9}) || (a.Local() == nil) != (dev != nil)) {
				err = fmt.Errorf("got %v, of which %v on the host", got, a.Local())
			}
			return err
		})
		want := []error{nil, nil}
		if f == nil {
			want = []error{collective.ErrInvalid, collective.ErrAborted}
		}
		if !slices.EqualFunc(errs, want, errors.Is) {
			t.Errorf("got %v, want %v", errs, want)
		}
	}
}
