package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

const (
	joinLimit = time.Minute
	hangLimit = time.Hour // of the fake clock
)

// run runs f on each rank over the network, and returns their errors.
func (n *network) run(t testing.TB, size int, f rankFunc) []error {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	errs := make([]error, size)
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			joining, cancel := context.WithTimeout(ctx, joinLimit)
			defer cancel()
			m, err := n.join(joining, rank, size)
			if err == nil {
				err = jobtest.Serve(ctx, m, f)
			}
			errs[rank] = err
		})
	}
	ranks.Wait()
	if ctx.Err() != nil {
		t.Errorf("the job hung: %v", errs)
	}
	return errs
}

type mishap string

const (
	noMishap    mishap = "none"
	shortOutage mishap = "short outage"
	longOutage  mishap = "long outage"
	partition   mishap = "partition"
	crash       mishap = "crash" // to the others, an outage for good
)

// A schedule is what a seed decides. The order of goroutines is left to chance.
type schedule struct {
	size, elements int
	weather
	mishap  mishap
	victims []int
	at      int // messages before the mishap
	lasts   time.Duration
}

func scheduleOf(seed uint64) schedule {
	random := rand.New(rand.NewPCG(seed, 1))
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	s := schedule{size: 2 + random.IntN(6), elements: 1 + random.IntN(1<<random.IntN(13))}
	if random.IntN(16) == 0 {
		s.size, s.elements = 2+random.IntN(2), 20_000+random.IntN(40_000) // beyond a lane's credit
	}
	s.delay = upTo(20 * time.Millisecond)
	if random.IntN(4) > 0 {
		s.loss, s.duplication, s.overtaking = random.Float64()*0.15, random.Float64()*0.1, random.Float64()*0.2
	}
	s.victims, s.at = []int{random.IntN(s.size)}, random.IntN(1+random.IntN(150*s.size))
	s.mishap = []mishap{noMishap, shortOutage, shortOutage, longOutage, partition, crash, crash}[random.IntN(7)]
	switch s.mishap {
	case shortOutage:
		s.victims, s.lasts = random.Perm(s.size)[:1+random.IntN(s.size)], upTo(env.DefaultSilence/2)
	case longOutage, partition:
		s.lasts = env.DefaultSilence*9/10 + upTo(env.DefaultSilence/2)
	case crash:
		s.lasts = 2 * hangLimit
	}
	return s
}

// play returns each rank's error, and the first cause of its root team's failure.
func (s *schedule) play(t *testing.T, seed uint64) (errs, causes []error) {
	n := newNetwork(seed)
	n.weather = s.weather
	n.tap = func(_ int, _ string, data []byte) []byte {
		if n.published == s.at+1 && s.mishap != noMishap {
			for _, victim := range s.victims {
				n.sides[victim] = offline
				if s.mishap == partition {
					n.sides[victim] = island
				}
			}
			time.AfterFunc(s.lasts, func() { n.move(mainland, s.victims...) })
		}
		return data
	}
	causes = make([]error, s.size)
	errs = n.run(t, s.size, func(ctx context.Context, team *collective.Team) error {
		err := mixed(ctx, team, int(seed), s.elements)
		if err != nil && !errors.Is(err, errWrong) {
			select {
			case <-team.Done():
			case <-ctx.Done():
			}
			causes[team.Rank()] = team.Err()
		}
		return err
	})
	for rank, err := range errs {
		causes[rank] = cmp.Or(causes[rank], err) // of joining, or of closing
	}
	return errs, causes
}

// The real rendezvous, heartbeats, transport and engine, over a network that loses, repeats,
// delays and reorders messages. synctest fails a schedule that leaves a goroutine behind.
//
// Rules: FAIL-1, FAIL-3, FAIL-6, WIRE-8.
func TestEveryScheduleEndsInTheRightBitsOrANamedError(t *testing.T) {
	seeds := uint64(300)
	if isLong() {
		seeds = 10_000
	} else if testing.Short() {
		seeds = 30
	} else if isRaceBuild() {
		seeds = 100
	}
	outcomes := make(map[string]int)
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := scheduleOf(seed)
				errs, causes := s.play(t, seed)
				for rank, err := range errs {
					if errors.Is(err, errWrong) || err != nil && len(reportOf(err).Blamed) == 0 || !s.allows(rank, causes) {
						t.Errorf("%+v: rank %d: %v (first cause: %v)", s, rank, err, causes[rank])
					}
				}
				outcomes[fmt.Sprintf("%s, failed=%t", s.mishap, errors.Join(errs...) != nil)]++
			})
		})
	}
	t.Log(outcomes)
}

// allows reports whether a rank may fail first with its cause, given the causes of all.
func (s *schedule) allows(rank int, causes []error) bool {
	cause, victim := causes[rank], s.victims[0]
	blamed := reportOf(cause).Blamed
	switch {
	case cause == nil:
		return true
	case s.mishap == noMishap, s.mishap == shortOutage, len(blamed) == 0:
		return false
	case errors.Is(cause, collective.ErrAborted):
		// Having missed the notice, it heard of a rank that left because of it.
		left := blamed[0]
		mayMiss := s.loss > 0 || s.overtaking > 0 || rank == victim || left == victim
		return mayMiss && len(blamed) == 1 && causes[left] != nil && strings.Contains(cause.Error(), causes[left].Error())
	case !errors.Is(cause, collective.ErrRankLost) && !errors.Is(cause, context.DeadlineExceeded):
		return false
	case slices.Equal(blamed, s.victims):
		return true
	case s.mishap != partition || slices.Contains(blamed, victim):
		return false
	}
	// To an island it is the others that are lost. Lost heartbeats can make it the first to say so.
	return rank == victim || s.loss > 0 && slices.Equal(blamed, reportOf(causes[victim]).Blamed)
}
