package elastictest_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/elastic/elastictest"
)

// A test as a user would write it: the program gives the same result whether or not a member is killed.
func TestAKillChangesNoBit(t *testing.T) {
	results := make(chan float64, 8)
	var strike func(ctx context.Context)
	simulate := func(ctx context.Context, g *elastic.Group) error {
		u, err := collective.Generate(ctx, g.Team(), 1000, func(i int) float64 { return 1 / float64(i+1) })
		if err != nil {
			return err
		}
		step := 0
		err = g.Keep(ctx, elastic.Value("step", &step), elastic.Array("u", u))
		for err == nil && step < 10 {
			err = collective.PrefixReduce(ctx, u, u, collective.Sum)
			step++
			if step == 5 {
				strike(ctx)
			}
			err = errors.Join(err, g.Commit(ctx))
		}
		if err != nil {
			return err
		}
		sum, err := collective.AllReduce(ctx, u, collective.Sum)
		results <- sum
		return err
	}

	strike = func(context.Context) {}
	if err := elastictest.New(t, simulate).Add().Wait(); err != nil {
		t.Fatal(err)
	}
	want := <-results

	var once sync.Once
	strike = func(ctx context.Context) { once.Do(elastictest.Self(ctx).Kill) }
	job, killed := elastictest.New(t, simulate, elastic.StartSize(3)), 0
	for _, m := range []*elastictest.Member{job.Add(), job.Add(), job.Add()} {
		if err := m.Wait(); errors.Is(err, elastictest.ErrKilled) {
			killed++
		} else if err != nil {
			t.Fatal(err)
		} else if got := <-results; got != want {
			t.Errorf("got %x, want %x", got, want)
		}
	}
	if killed != 1 {
		t.Errorf("%d members were killed", killed)
	}
}
