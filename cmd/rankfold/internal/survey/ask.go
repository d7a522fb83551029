// Package survey finds the live jobs on a NATS server, and asks their ranks what they are doing.
// ask.go gathers the reports, run.go works out what they mean, and table.go prints that.
package survey

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/membership"
	"github.com/rankfold/rankfold/internal/control/status"
)

const (
	// listenTime lets every live job show itself.
	listenTime = 1250 * time.Millisecond
	// firstRepeat is also the least time that a survey takes, since nothing tells how many runs a job has.
	firstRepeat = 250 * time.Millisecond
	// pollPeriod is how often a survey looks whether it is complete.
	pollPeriod = 25 * time.Millisecond

	// These bound what nonsense on the subjects can make a survey hold.
	maxJobs  = 4096
	maxRanks = 4 * env.MaxRanks // see reports.ranks
)

// Discover returns the names of the jobs that are heard within listenTime, in order. It sends nothing.
func Discover(ctx context.Context, b bus.Overhearer) ([]string, error) {
	var mu sync.Mutex
	names := make(map[string]bool)
	for _, pattern := range membership.SignsOfLife() {
		cancel, err := b.Overhear(pattern, func(subject string) {
			mu.Lock()
			defer mu.Unlock()
			if name := membership.JobOf(subject); !names[name] && len(names) < maxJobs && env.CheckName(name) == nil {
				names[name] = true
			}
		})
		if err != nil {
			return nil, err
		}
		defer cancel()
	}
	err := cmp.Or(pause(ctx, b, listenTime), confirm(ctx, b))
	mu.Lock()
	defer mu.Unlock()
	return slices.Sorted(maps.Keys(names)), err
}

// pause waits, unless ctx or the bus ends first.
func pause(ctx context.Context, b bus.Bus, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-b.Usable().Done():
		return context.Cause(b.Usable())
	}
}

var errNoServer = errors.New("the NATS server has stopped answering")

// confirm makes sure that the server is still there, lest its silence pass for that of the ranks.
func confirm(ctx context.Context, b bus.Bus) error {
	ctx, cancel := context.WithTimeout(ctx, env.DefaultSilence)
	defer cancel()
	if err := b.Trouble(); err != nil || b.Flush(ctx) == nil {
		return cmp.Or(err, b.Trouble())
	}
	return errNoServer
}

// AskAll is [Ask] for several jobs at once.
func AskAll(ctx context.Context, b bus.Bus, jobs []string, timeout time.Duration) ([]Run, error) {
	found := make([][]Run, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	for i, job := range jobs {
		group.Go(func() (err error) {
			found[i], err = Ask(ctx, b, job, timeout)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// Ask returns the runs of a job, the oldest first. It waits until all their ranks have answered, or
// for timeout. A job of which no rank answers has no runs.
func Ask(ctx context.Context, b bus.Bus, job string, timeout time.Duration) ([]Run, error) {
	asker := rand.Uint64() | 1
	heard := newReports()
	cancel, err := b.Subscribe(status.ReportSubject(job, asker), heard.add)
	if err != nil {
		return nil, err
	}
	defer cancel()

	began, repeat := time.Now(), time.Duration(0)
	for elapsed := time.Duration(0); elapsed < timeout; elapsed = time.Since(began) {
		queries, complete := heard.nextQueries()
		if complete && elapsed >= firstRepeat {
			break
		}
		if elapsed >= repeat {
			for _, query := range queries {
				query.Asker = asker
				_ = b.Publish(status.QuerySubject(job), flatmap.Encode(&query)) // confirm reports a lost connection
			}
			repeat = max(2*elapsed, min(firstRepeat, timeout/2))
		}
		if err := pause(ctx, b, pollPeriod); err != nil {
			return nil, err
		}
	}
	if err := confirm(ctx, b); err != nil {
		return nil, err
	}
	return heard.runs(job), nil
}

// A runKey tells apart the runs of one job. Ranks that have not met yet have no session.
type runKey struct {
	attempt string
	session uint64
	size    int
}

func keyOf(r *status.Report) runKey { return runKey{r.Attempt, r.Session, r.Size} }

// A speaker is whom a report is about. Two processes may claim one rank, and what a witness
// says has no instance.
type speaker struct {
	rank     int
	instance uint64
}

// reports holds the latest report about each speaker, by run.
type reports struct {
	mu    sync.Mutex
	byRun map[runKey]map[speaker]*status.Report
	ranks int // the sizes of all runs, and one for each report
}

func newReports() *reports { return &reports{byRun: make(map[runKey]map[speaker]*status.Report)} }

func (rs *reports) add(data []byte) {
	r, err := status.DecodeReport(data)
	if err != nil {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	key, who := keyOf(r), speaker{r.Rank, r.Instance}
	run := rs.byRun[key]
	if run[who] == nil {
		cost := 1
		if run == nil {
			cost += r.Size
			run = make(map[speaker]*status.Report)
		}
		if rs.ranks+cost > maxRanks {
			return
		}
		rs.ranks += cost
	}
	unmet := runKey{attempt: key.attempt, size: key.size} // where it was, if it has met the others meanwhile
	if delete(rs.byRun[unmet], who); len(rs.byRun[unmet]) == 0 {
		delete(rs.byRun, unmet)
	}
	run[who] = r
	rs.byRun[key] = run
}

// nextQueries returns what is still to be asked, and whether some run and all ranks of each have answered.
func (rs *reports) nextQueries() (queries []status.Query, complete bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	complete = len(rs.byRun) > 0
	for key, run := range rs.byRun {
		var query status.Query
		var answered status.Set
		for who := range run { // in random order, so that a witness that has fallen silent is replaced
			if who.instance != 0 {
				answered.Add(who.rank)
				query.Witness = who.instance
			}
		}
		for rank := range key.size {
			if answered.Has(rank) {
				continue
			}
			complete = false
			if key.session != 0 && run[speaker{rank: rank}] == nil {
				query.Silent.Add(rank)
			}
		}
		if query.Silent != nil {
			queries = append(queries, query)
		}
	}
	if queries == nil {
		queries = []status.Query{{}}
	}
	return queries, complete
}

func (rs *reports) runs(job string) (runs []Run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for key, run := range rs.byRun {
		runs = append(runs, runOf(job, key, slices.Collect(maps.Values(run))))
	}
	slices.SortFunc(runs, func(a, b Run) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Size, b.Size))
	})
	return runs
}
