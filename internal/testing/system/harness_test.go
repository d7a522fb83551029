package system

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
)

const (
	watchdog = 2 * time.Minute // ends a test that hangs

	// Silence limits: one for tests that wait it out, and one that no test reaches.
	shortSilence = 4 * time.Second
	longSilence  = time.Hour
)

// The test binary is also the ranks, launchers and servers, by TEST_PROGRAM.
func TestMain(m *testing.M) {
	if name := os.Getenv("TEST_PROGRAM"); name != "" {
		syscall.Exit(runProgram(name)) // os.Exit would sleep for a second under the race detector
	}
	if err := flag.Set("test.parallel", "4"); err != nil { // the parallel tests mostly wait
		panic(err)
	}
	os.Exit(m.Run())
}

func isLong() bool { return os.Getenv("RANKFOLD_TEST_LONG") == "1" }

func isRaceBuild() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// slow marks a test that takes seconds.
func slow(t testing.TB) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
}

func needLinux(t testing.TB) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
}

// A report is a line of a program's output.
type report struct {
	Event     string
	Rank, PID int
	At        time.Time
	CPU       time.Duration // used so far

	Error, Kind string
	Blamed      []int
	Usage       usage
	Commit      commit
}

var kinds = []error{
	collective.ErrInvalid, collective.ErrMismatch, collective.ErrRankLost, collective.ErrAborted, context.DeadlineExceeded,
}

func reportOf(err error) (r report) {
	if err == nil {
		return r
	}
	r.Error = err.Error()
	if i := slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }); i >= 0 {
		r.Kind = kinds[i].Error()
	}
	if blame, ok := errors.AsType[*collective.RankError](err); ok {
		r.Blamed = blame.Ranks
	}
	return r
}

// expect requires an error of a kind that blames just those ranks, and has those words.
func (r report) expect(t testing.TB, kind error, blamed []int, words string) {
	t.Helper()
	if r.Kind != kind.Error() || !slices.Equal(r.Blamed, blamed) || !strings.Contains(r.Error, words) {
		t.Errorf("rank %d got %q, blaming %v; want %q with %q, blaming %v", r.Rank, r.Error, r.Blamed, kind, words, blamed)
	}
}

// A plan says how to start processes.
type plan struct {
	program   string
	size      int
	nats      bus.Address
	transport string        // by default auto
	silence   time.Duration // by default longSilence
	attempt   string
	host      *host // by default this one
	env       []string
}

// A process is killed when its test ends.
type process struct {
	*os.Process
	t       testing.TB
	name    string
	stdin   io.Closer
	reports chan report  // closed once the process has ended
	stderr  bytes.Buffer // complete by then
}

func (p plan) start(t testing.TB, rank int) *process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := p.host.command(self)
	job := env.Job{
		Name: "test", Attempt: p.attempt, Rank: rank, Size: p.size, NATS: p.nats,
		Transport: p.transport, Silence: cmp.Or(p.silence, longSilence),
	}
	cmd.Env = slices.Concat(os.Environ(), job.Environ(), p.env, []string{"TEST_PROGRAM=" + p.program})
	return startProcess(t, fmt.Sprintf("%s %d", p.program, rank), cmd)
}

func (p plan) startAll(t testing.TB) (ranks group) {
	t.Helper()
	for rank := range p.size {
		ranks = append(ranks, p.start(t, rank))
	}
	return ranks
}

func startProcess(t testing.TB, name string, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, name: name, reports: make(chan report, 256)}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	p.stdin, err = cmd.StdinPipe()
	must(t, err)
	cmd.Stderr = &p.stderr
	must(t, cmd.Start())
	p.Process = cmd.Process
	go func() {
		defer close(p.reports)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			var r report
			if json.Unmarshal(lines.Bytes(), &r) == nil {
				p.reports <- r
			}
		}
		_ = cmd.Wait() // the reports say more than the status
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.stderr.String(); strings.Contains(text, "DATA RACE") || t.Failed() && text != "" {
			t.Errorf("%s wrote:\n%s", name, text)
		}
	})
	return p
}

// await returns the next report of an event.
func (p *process) await(event string) report {
	p.t.Helper()
	var last report
	for {
		select {
		case r, ok := <-p.reports:
			if !ok {
				p.t.Fatalf("%s ended before it was %s; its last error was %q", p.name, event, last.Error)
			}
			last = r
			if r.Event == event {
				return r
			}
		case <-time.After(watchdog):
			p.signal(syscall.SIGQUIT) // for its stacks
			time.Sleep(time.Second)
			p.t.Fatalf("%s is still not %s", p.name, event)
		}
	}
}

func (p *process) signal(s syscall.Signal) {
	p.t.Helper()
	must(p.t, p.Signal(s))
}

// kill returns once the process is gone.
func (p *process) kill() {
	_ = p.Kill() // it may have ended
	p.wait()
}

func (p *process) wait() {
	for open := true; open; {
		_, open = <-p.reports
	}
}

// A group is the processes of a job.
type group []*process

func (g group) await(event string) (reports []report) {
	g[0].t.Helper()
	for _, p := range g {
		reports = append(reports, p.await(event))
	}
	return reports
}

func (g group) without(ranks ...int) (rest group) {
	for rank, p := range g {
		if !slices.Contains(ranks, rank) {
			rest = append(rest, p)
		}
	}
	return rest
}

// finish asks the ranks to stop looping, and requires that they succeed.
func (g group) finish() []report {
	t := g[0].t
	t.Helper()
	for _, p := range g {
		_ = p.stdin.Close() // it may have ended
	}
	reports := g.await("done")
	for _, r := range reports {
		if r.Error != "" {
			t.Errorf("rank %d: %s", r.Rank, r.Error)
		}
	}
	return reports
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(watchdog); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
