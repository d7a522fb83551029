package job

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
)

const silence = time.Second

// A recorder is a listener that keeps the teams of the notices that it hears.
type recorder struct {
	noTeams
	before func() // if set, is called before each notice is kept

	mu    sync.Mutex
	teams []uint64 // 0 for a departure
}

func (r *recorder) Hear(n Notice) {
	if r.before != nil {
		r.before()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.teams = append(r.teams, n.Team)
}

func (r *recorder) expect(t *testing.T, teams ...uint64) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.teams, teams) {
		t.Errorf("heard of teams %v, want %v", r.teams, teams)
	}
}

// A logFunc is a log's destination, which is called for each line.
type logFunc func()

func (f logFunc) Write(line []byte) (int, error) {
	f()
	return len(line), nil
}

// twoRanks returns ranks that have met, and their listeners. Rank 0 calls log for each line that it logs.
func twoRanks(t *testing.T, log logFunc) (jobs [2]*Job, heard [2]*recorder) {
	shared := new(bus.Memory)
	var joining sync.WaitGroup
	for rank, handler := range []slog.Handler{slog.NewTextHandler(log, nil), slog.DiscardHandler} {
		j, err := Open(shared, Config{Name: "test", Rank: rank, Size: 2, Silence: silence, Log: slog.New(handler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { j.Close(context.Background(), true) })
		jobs[rank], heard[rank] = j, new(recorder)
		j.Listen(heard[rank])
		joining.Go(func() {
			if _, err := j.Meet(t.Context(), 0, nil); err != nil {
				t.Error(err)
			}
		})
	}
	joining.Wait()
	return jobs, heard
}

func abortion(team uint64) Notice { return Notice{Failure: Aborted, Ranks: []int{1}, Team: team} }

// Rules: FAIL-2.
func TestALoggerThatBlocksStopsNeitherHeartbeatsNorNoticesNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines, release := 0, make(chan struct{})
		jobs, heard := twoRanks(t, func() {
			<-release
			lines++
		})
		jobs[0].Announce(abortion(7))
		jobs[0].Announce(abortion(8))
		time.Sleep(10 * silence)
		heard[0].expect(t, 7, 8)
		heard[1].expect(t, 7, 8)

		ctx, cancel := context.WithTimeout(t.Context(), silence/2)
		defer cancel()
		jobs[0].Close(ctx, true)
		close(release)
		synctest.Wait()
		if lines != 2 {
			t.Errorf("%d lines were logged in the end", lines)
		}
	})
}

// Rules: FAIL-2.
func TestALoggerMayCallTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var jobs [2]*Job
		var heard [2]*recorder
		jobs, heard = twoRanks(t, func() { jobs[0].Announce(abortion(8)) })
		jobs[1].Announce(abortion(7))
		time.Sleep(10 * silence)
		heard[0].expect(t, 7, 8)
		heard[1].expect(t, 7, 8)
	})
}

func TestCloseWaitsForTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged := false
		jobs, _ := twoRanks(t, func() {
			time.Sleep(time.Millisecond)
			logged = true
		})
		jobs[0].Announce(abortion(7))
		jobs[0].Close(t.Context(), true)
		if !logged {
			t.Error("the line is still on its way")
		}
	})
}

// Rules: FAIL-2.
func TestASlowListenerHearsNoticesInOrderAndStopsNoHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs, heard := twoRanks(t, func() {})
		heard[0].before = func() {
			jobs[0].Session() // which takes the job's lock
			time.Sleep(2 * silence)
		}
		var teams []uint64
		for team := range uint64(20) {
			teams = append(teams, 10+team)
			jobs[1].Announce(abortion(10 + team))
		}
		synctest.Wait()
		jobs[0].Announce(abortion(7))
		teams = append(teams, 7)
		heard[0].expect(t, teams...)
		heard[1].expect(t, teams...)

		jobs[0].Recall(12)
		heard[0].expect(t, append(teams, 12)...)
	})
}

func (*recorder) AllClosing() {}
