package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/launch"
)

// routeScenario gives each rank up to most elements, for some of the ranks or all. In place, dst starts where src does.
func routeScenario(random *rand.Rand, ranks, most, elemSize int, inPlace bool) scenario {
	sent, to := make([][]byte, ranks), make([][]int, ranks)
	received, counts := make([][]byte, ranks), make([]int, ranks*ranks)
	for from := range ranks {
		sent[from] = sorttest.Values(random, anyLength(random, most), elemSize)
		targets := random.Perm(ranks)[:pick(random, 1, ranks, 1+random.IntN(ranks))]
		for element := range slices.Chunk(sent[from], elemSize) {
			rank := pick(random, targets...)
			to[from], received[rank] = append(to[from], rank), append(received[rank], element...)
			counts[rank*ranks+from]++
		}
	}
	return func(r *rank) error {
		me := r.Rank()
		memory := r.buffer(slices.Concat(sent[me], make([]byte, len(received[me]))))
		src, dst := part(memory, 0, len(sent[me])), r.junk(len(received[me]))
		if inPlace {
			dst = part(memory, 0, len(received[me]))
		}
		room := func(n int) engine.Buffer { return part(dst, 0, n*elemSize) }
		got, err := r.Route(r.ctx, elementsOf(op.Opaque, elemSize).Info, room, &src, new(r.buffer(view.Bytes(to[me]))))
		if err == nil && !inPlace {
			err = same("src", r.read(src), sent[me])
		}
		if err = errors.Join(err, same("dst", r.read(dst), received[me]), same("the counts", view.Bytes(got), view.Bytes(counts[me*ranks:][:ranks]))); err != nil {
			return fmt.Errorf("Route of elements of %d bytes: %w", elemSize, err)
		}
		return nil
	}
}

// rearrangements have up to about most bytes.
func rearrangements(seed uint64, ranks, most int) (scenarios []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for _, elemSize := range []int{1, 2, 4, 8, 12, 16, 2400} {
		scenarios = append(scenarios, routeScenario(random, ranks, most/ranks/elemSize, elemSize, random.IntN(2) == 0))
	}
	return scenarios
}

// Rules: MOVE-1.
func TestRearrangingOnEveryRankCountAndTransport(t *testing.T) {
	for ranks := 1; ranks <= 9; ranks++ {
		transports := jobtest.Transports()
		for i, transport := range []jobtest.Transport{jobtest.InProcess, transports[1+ranks%(len(transports)-1)]} {
			t.Run(fmt.Sprintf("%d/%s", ranks, transport), func(t *testing.T) {
				t.Parallel()
				tweaks := []jobtest.Tweak{jobtest.SmallFrames}[:(ranks/4+i)%2]
				jobtest.Run(t, transport, ranks, play(onHost, rearrangements(uint64(i), ranks, 100_000)), tweaks...)
			})
		}
	}
}

// Rules: MOVE-1.
func TestRearrangingOnStandInGPUs(t *testing.T) {
	for name, numberOf := range map[string]func(rank int) int{ // 0 is the host
		"one GPU":     func(int) int { return 1 },
		"two GPUs":    func(rank int) int { return 1 + rank%2 },
		"CPU and GPU": func(rank int) int { return rank % 2 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memory := newStandInMemory()
			gpuOf := func(rank int) device.GPU {
				if numberOf(rank) == 0 {
					return nil
				}
				return standInGPU{memory, byte(numberOf(rank))}
			}
			for _, ranks := range []int{1, 2, 3, 5} {
				jobtest.Run(t, jobtest.InProcess, ranks, play(gpuOf, rearrangements(uint64(len(name)), ranks, 100_000)), jobtest.SmallFrames)
			}
			if err := memory.audit(); err != nil {
				t.Error(err)
			}
		})
	}
}

// Rules: MOVE-1.
func TestRearrangingOnTheGPU(t *testing.T) {
	for ranks := 1; ranks <= 9; ranks++ {
		stride, transport := 1+ranks/2%2, jobtest.Transports()[ranks%len(jobtest.Transports())]
		t.Run(fmt.Sprintf("every %d of %d/%s", stride, ranks, transport), func(t *testing.T) {
			t.Parallel()
			jobtest.Run(t, transport, ranks, play(onGPU(t, stride), rearrangements(31, ranks, 1<<20)))
		})
	}
}

func TestRearrangingOnAGPUThatProcessesShare(t *testing.T) {
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, 1), rearrangements(32, 3, 1<<20)))
}
