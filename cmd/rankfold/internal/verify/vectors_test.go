package verify_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/verify"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
	"github.com/rankfold/rankfold/internal/testing/vectors"
	"github.com/rankfold/rankfold/kernels/cpu"
	"github.com/rankfold/rankfold/launch"
)

func verifying(config verify.Config) jobtest.Func {
	return func(ctx context.Context, team *collective.Team) error {
		report, err := verify.Run(ctx, team, config)
		if err != nil {
			return err
		}
		return report.Err()
	}
}

// sampled gives each rank count one layout and leaves out the largest cases, unless all is asked for.
func sampled(config verify.Config, ranks int) verify.Config {
	if layouts := verify.Layouts(); os.Getenv("RANKFOLD_TEST_LONG") != "1" {
		config.Layouts, config.MaxCount = layouts[ranks%len(layouts):][:1], 5000
	}
	return config
}

func TestVectorsOnEveryRankCount(t *testing.T) {
	for _, transport := range jobtest.Transports() {
		for ranks := 1; ranks <= 9; ranks++ {
			quick := transport == jobtest.InProcess && (!testing.Short() || ranks == 3) || !testing.Short() && ranks == 2
			if quick || os.Getenv("RANKFOLD_TEST_LONG") == "1" {
				t.Run(fmt.Sprint(transport, "/", ranks), func(t *testing.T) {
					t.Parallel()
					jobtest.Run(t, transport, ranks, verifying(sampled(verify.Config{}, ranks)))
				})
			}
		}
	}
}

func TestVectorsOnEveryKernelPath(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	paths := []string{"go", "avx2", "avx512"}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			if slices.Index(paths, path) > slices.Index(paths, cpu.Path()) {
				t.Skipf("this processor, build or RANKFOLD_CPU allows only %s, not %s", cpu.Path(), path)
			}
			config := verify.Config{Layouts: []verify.Layout{verify.Even().View(3)}}
			jobtest.Processes(t, launch.Config{Ranks: 2, Env: []string{"RANKFOLD_CPU=" + path}}, func(ctx context.Context, team *collective.Team) error {
				if cpu.Path() != path {
					return fmt.Errorf("the kernels are %s, not %s", cpu.Path(), path)
				}
				return verifying(config)(ctx, team)
			})
		})
	}
}

func TestPublicVectors(t *testing.T) {
	config := verify.Config{Cases: shareddata.Vectors(t), Layouts: []verify.Layout{verify.Even(), verify.Blocks(0)}}
	jobtest.Run(t, jobtest.InProcess, 3, verifying(config))
}

func TestVectorsOnTheGPU(t *testing.T) { verifyOnTheGPU(t, gputest.Open(t), nil) }

func TestPublicVectorsOnTheGPU(t *testing.T) {
	verifyOnTheGPU(t, gputest.Open(t), shareddata.Vectors(t))
}

// verifyOnTheGPU runs the cases, or if they are nil those of the specification.
func verifyOnTheGPU(t *testing.T, dev *gpu.Device, cases []vectors.Case) {
	for _, ranks := range []int{1, 2, 3, 9} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			t.Parallel()
			config := verify.Config{Cases: cases, Layouts: verify.Layouts()[ranks%len(verify.Layouts()):][:1]}
			jobtest.Run(t, jobtest.InProcess, ranks, func(ctx context.Context, team *collective.Team) error {
				config := config
				if ranks <= 2 || team.Rank()%2 == 0 {
					config.Device = dev
				}
				return verifying(config)(ctx, team)
			})
		})
	}
}
