package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/device/cuda"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/launch"
)

// onGPU puts every stride-th rank on the GPU, and the others on the host.
func onGPU(t *testing.T, stride int) func(rank int) device.GPU {
	t.Helper()
	gpu := (*cuda.GPU)(gputest.Open(t))
	return func(rank int) device.GPU {
		if rank%stride != 0 {
			return nil
		}
		return gpu
	}
}

// Rules: LEVEL-5.
func TestEveryCallOnTheGPU(t *testing.T) {
	for _, stride := range []int{1, 2} {
		for i, ranks := range rankCounts() {
			transport := jobtest.Transports()[(i+stride-1)%len(jobtest.Transports())]
			t.Run(fmt.Sprintf("every %d of %d/%s", stride, ranks, transport), func(t *testing.T) {
				t.Parallel()
				jobtest.Run(t, transport, ranks, play(onGPU(t, stride), randomScenarios(21, ranks, 48/(ranks+3), 60_000)), jobtest.SmallFrames)
			})
		}
	}
}

// Only between processes does memory really go through CUDA IPC.
func TestEveryCallOnAGPUThatProcessesShare(t *testing.T) {
	for _, c := range []struct{ ranks, stride int }{{2, 1}, {3, 1}, {3, 2}} {
		t.Run(fmt.Sprintf("every %d of %d", c.stride, c.ranks), func(t *testing.T) {
			gpuOf, random := onGPU(t, c.stride), rand.New(rand.NewPCG(1, 2)) // it may skip, before the work below
			scenarios := append(randomScenarios(22, c.ranks, 8, 300_000), thresholdScenarios(c.ranks, tuning.SharedEager, tuning.SharedFrame)...)
			scenarios = append(scenarios, moveScenario(random, c.ranks, tuning.GPUSharedStage/40), moveScenario(random, c.ranks, tuning.GPUSharedStage/40))
			jobtest.Processes(t, launch.Config{Ranks: c.ranks}, play(gpuOf, scenarios))
		})
	}
}

// An alias is a GPU that passes for another, so that one card runs the code for several.
type alias struct {
	device.GPU
	number byte
}

func (a alias) UUID() [16]byte { return [16]byte{a.number} }

func TestSeveralLeadersPassTheProbeOnOneCard(t *testing.T) {
	gpu := onGPU(t, 1)(0)
	gpuOf := func(rank int) device.GPU { return alias{gpu, byte(rank%2 + 1)} }
	const size = 1 << 20
	shares := func(r *rank) error {
		b := r.junk(size)
		if err := r.AllReduceEach(r.ctx, float32Sum.Operator, &b, &b, 0); err != nil {
			return err
		}
		if sent := r.Traffic().Bytes; sent > size/8 {
			return fmt.Errorf("%d bytes went through the host", sent)
		}
		return nil
	}
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(gpuOf, append([]scenario{shares}, randomScenarios(24, 3, 3, 300_000)...)))
}

func TestEveryCallBetweenProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	for _, transport := range []string{"auto", "nats"} {
		t.Run(transport, func(t *testing.T) {
			jobtest.Processes(t, launch.Config{Ranks: 3, Transport: transport}, play(onHost, randomScenarios(23, 3, 6, 300_000)))
		})
	}
}
