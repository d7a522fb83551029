package collective_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// These are for profiling the hot path within one process. The figures that count come from
// the command in bench/, which runs real processes beside their peers.

func repeat(b *testing.B, transport jobtest.Transport, ranks int, prepare func(context.Context, *collective.Team) func() error) {
	b.Helper()
	b.ReportAllocs()
	jobtest.Run(b, transport, ranks, func(ctx context.Context, team *collective.Team) error {
		call := prepare(ctx, team)
		err := call()
		if team.Rank() == 0 {
			b.ResetTimer()
			defer b.StopTimer()
		}
		for i := 0; i < b.N && err == nil; i++ {
			err = call()
		}
		return err
	})
}

func BenchmarkAllReduceEach(b *testing.B) {
	for _, transport := range []jobtest.Transport{jobtest.InProcess, jobtest.NATS} {
		for _, ranks := range []int{1, 2} {
			for _, bytes := range []int{8, 1 << 10, 64 << 10, 1 << 20, 16 << 20} {
				b.Run(fmt.Sprintf("%s/ranks=%d/bytes=%d", transport, ranks, bytes), func(b *testing.B) {
					repeat(b, transport, ranks, func(ctx context.Context, team *collective.Team) func() error {
						dst, src := make([]float32, bytes/4), wideValues(bytes/4)
						return func() error { return collective.AllReduceEach(ctx, team, dst, src, collective.Sum) }
					})
				})
			}
		}
	}
}

func BenchmarkBarrier(b *testing.B) {
	repeat(b, jobtest.InProcess, 2, func(ctx context.Context, team *collective.Team) func() error {
		return func() error { return team.Barrier(ctx) }
	})
}

func BenchmarkAllReduce(b *testing.B) {
	repeat(b, jobtest.InProcess, 1, func(ctx context.Context, team *collective.Team) func() error {
		a, _ := arrayOf(ctx, team, wideValues(64))
		return func() error {
			return errorOf(collective.AllReduce(ctx, a, collective.Sum, collective.Require(collective.RunToRun)))
		}
	})
}
