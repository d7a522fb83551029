//go:build linux

package main_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/survey"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/transport"
)

// await repeats a command until it succeeds with an output that is ready, and returns that.
func (s shell) await(line string, ready func(output string) bool) string {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; {
		p := s.command(line)
		s.check(p.Start())
		if p.wait() == 0 && ready(p.stdout.String()) {
			return p.stdout.String()
		}
		if time.Now().After(deadline) {
			s.Fatalf("rankfold %s still says:\n%s%s", line, &p.stdout, &p.stderr)
		}
	}
}

// awaitText is await for an output that matches all patterns, in which a space stands for any number.
func (s shell) awaitText(line string, patterns ...string) {
	s.Helper()
	s.await(line, func(output string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			return !regexp.MustCompile("(?m)" + strings.ReplaceAll(pattern, " ", " +")).MatchString(output)
		})
	})
}

// awaitRuns is await for JSON.
func (s shell) awaitRuns(line string, ready func([]survey.Run) bool) []survey.Run {
	s.Helper()
	var parsed struct{ Runs []survey.Run }
	s.await(line+" --json", func(output string) bool {
		parsed.Runs = nil
		s.check(json.Unmarshal([]byte(output), &parsed))
		return ready(parsed.Runs)
	})
	return parsed.Runs
}

// at returns a shell whose commands use a server. A loaded machine loses them no rank.
func (s shell) at(server *natstest.Server) shell {
	a := server.Address()
	return s.with("RANKFOLD_NATS_URL="+server.URL(), "RANKFOLD_NATS_USER="+a.User, "RANKFOLD_NATS_PASSWORD="+a.Password, "RANKFOLD_SILENCE=5m")
}

// startReading starts a command that reads its standard input, which the test then holds open.
func (s shell) startReading(line string, args ...string) (*process, io.WriteCloser) {
	s.Helper()
	p := s.command(line, args...)
	p.Stdin = nil
	input, err := p.StdinPipe()
	s.check(err)
	s.check(p.Start())
	s.Cleanup(func() { p.wait() }) // the end of the test has killed it
	return p, input
}

// startRank starts a rank of a sum, whose rank 0 is busy for as long as its input is open.
func (s shell) startRank(job string, rank, size int) (*process, io.WriteCloser) {
	s.Helper()
	return s.with("RANKFOLD_JOB="+job, fmt.Sprint("RANKFOLD_RANK=", rank), fmt.Sprint("RANKFOLD_SIZE=", size)).startReading("reduce -")
}

// finishSum gives rank 0 its input, and requires the right sum.
func (s shell) finishSum(p *process, input io.WriteCloser) {
	s.Helper()
	_, err := io.WriteString(input, "1\n2\n")
	s.check(errors.Join(err, input.Close()))
	if p.wait() != 0 || !strings.HasPrefix(p.stdout.String(), "3\n") {
		s.Errorf("the job ended with:\n%s%s", &p.stdout, &p.stderr)
	}
}

func TestMembersThatWaitForATeamAreShown(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t, natstest.JetStream())
	s := newShell(t).at(server)
	conn, err := nats.Connect(server.URL())
	s.check(err)
	defer conn.Close()
	ctx, leave := context.WithCancel(t.Context())
	var members sync.WaitGroup
	defer members.Wait()
	defer leave()
	add := func() {
		members.Go(func() {
			_ = elastic.Run(ctx, func(ctx context.Context, _ *elastic.Group) error {
				<-ctx.Done()
				return nil
			}, elastic.Name("grow"), elastic.StartSize(2), elastic.Grace(0), elastic.Joining(collective.WithConn(conn)))
		})
	}
	add()
	s.awaitText("ps --timeout 300ms", "^grow next joining 1/2 ")
	add()
	s.awaitText("status grow", "^job grow, attempt epoch-1: running")
	add()
	s.awaitText("status grow", "attempt epoch-1: running, .* 2 of 2", "attempt next: joining, .* 1 of 1")
}

// Rules: WIRE-1, WIRE-33.
func TestStatusFollowsAJobWithinItsPermission(t *testing.T) {
	t.Parallel()
	s := newShell(t).at(natstest.Start(t, natstest.Permit("rankfold.sum.>")))
	host, err := os.Hostname()
	s.check(err)
	zero, input := s.startRank("sum", 0, 3)
	one, _ := s.with("RANKFOLD_TRANSPORT=nats").startRank("sum", 1, 3)
	const status = "status sum --timeout 300ms"
	s.awaitText(status, "^job sum, attempt 0: joining, .* 2 of 3 ranks", `^1 .* joining - Join \S+ 2 -$`, "^2 - - absent", "^not here to join: rank 2$")

	two, _ := s.startRank("sum", 2, 3)
	s.awaitText(status, `^0 .* running all after \d+ \(\w+\) [1-9]\S+ - shared memory: 2; nats: 1$`, `^call \d+ \(\w+\) of team all: ranks 1, 2 waiting for rank 0$`)
	s.check(two.Process.Signal(syscall.SIGSTOP))
	run := s.awaitRuns(status, func(runs []survey.Run) bool { return runs[0].Answered == 2 && runs[0].Ranks[2].PID != 0 })[0]
	for rank, p := range []*process{zero, one, two} {
		if r := run.Ranks[rank]; r.Rank != rank || r.Host != host || r.PID != p.Process.Pid {
			t.Errorf("process %d of %s shows as %+v", p.Process.Pid, host, r)
		}
	}
	s.check(two.Process.Signal(syscall.SIGCONT))
	if call := run.Ranks[1].Calls[0]; run.Ranks[2].State != "silent" || !slices.Equal(call.WaitsFor, []int{0, 2}) || call.Ended || call.Seconds < 1 {
		t.Errorf("with rank 2 stopped: %+v", run)
	}

	s.awaitText("ps sum", `^sum 0 running 3/3 \S+ `+regexp.QuoteMeta(host)+"$")
	s.with("RANKFOLD_JOB=sum").awaitText("ps", "^sum 0 running 3/3")
	s.fails(1, "name one", "ps")
	s.fails(1, "Permissions Violation", "status other")
	s.finishSum(zero, input)
}

func TestPsListsEveryJobAndAttempt(t *testing.T) {
	t.Parallel()
	s := newShell(t).at(natstest.Start(t))
	s.startRank("early", 1, 2) // whose rank 0 never comes
	for _, attempt := range []string{"blue", "green"} {
		for rank := range 2 {
			s.with("RANKFOLD_ATTEMPT="+attempt).startRank("twice", rank, 2)
		}
	}
	s.awaitText("ps --timeout 300ms", `\AJOB ATTEMPT STATE RANKS AGE HOSTS\nearly 0 joining 1/2 .*\n(twice .*\n){2}\z`, "^twice blue running 2/2", "^twice green running 2/2")
	s.awaitRuns("status twice", func(runs []survey.Run) bool { return len(runs) == 2 && runs[0].Ranks[1].PID != runs[1].Ranks[1].PID })
	s.awaitText("ps none --json --timeout 100ms", `\A{"runs":\[\]}$`)
	s.fails(1, "no rank of job none answered", "status none --timeout 100ms")
}

func TestStatusReachesTheLaunchersOwnServer(t *testing.T) {
	t.Parallel()
	s := newShell(t).with("RANKFOLD_SILENCE=5m")
	path, err := binary()
	s.check(err)
	launcher, input := s.startReading("run -n 2 --job private -- sh -c", `echo $$ > new$RANKFOLD_RANK; mv new$RANKFOLD_RANK pid$RANKFOLD_RANK; exec "$0" reduce -`, path)
	var pid int
	for deadline := time.Now().Add(time.Minute); pid == 0 && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		text, _ := os.ReadFile(filepath.Join(s.dir, "pid1"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	s.awaitText(fmt.Sprint("status --pid ", pid), "^job private, ", fmt.Sprintf(`^1 \S+ %d running all \d+ \(\w+\) \S+ 0 shared memory: 0$`, pid))
	s.fails(1, "not its launcher", fmt.Sprint("status --pid ", launcher.Process.Pid))
	s.finishSum(launcher, input)
}

// joinHere runs a job's ranks as goroutines, over NATS, until the test ends.
func (s shell) joinHere(server *natstest.Server, size int, f func(context.Context, *collective.Team) error) {
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			conn, err := nats.Connect(server.URL(), nats.Timeout(time.Minute))
			if err == nil {
				defer conn.Close()
				err = collective.Run(s.Context(), f, collective.WithJob("here", rank, size), collective.WithConn(conn),
					collective.WithTransport(transport.NATS()), collective.WithSilenceLimit(5*time.Minute))
			}
			if s.Context().Err() == nil {
				s.Errorf("rank %d ended with %v", rank, err)
			}
		})
	}
	s.Cleanup(ranks.Wait)
}

func TestStatusShowsADeadlockBetweenTeams(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	s := newShell(t).at(server)
	s.joinHere(server, 4, func(ctx context.Context, team *collective.Team) error {
		odd, err := team.Split(ctx, team.Rank()%2, -team.Rank())
		if err != nil {
			return err
		}
		if team.Rank() == 0 {
			odd.Abort(errors.New("bad \x1b[2J\u009bnews"))
		}
		if team.Rank() == 3 {
			return odd.Barrier(ctx)
		}
		return team.Barrier(ctx)
	})
	s.awaitText("status here",
		`^call 2 \(Barrier\) of team all: ranks 0, 1, 2 waiting for rank 3$`,
		`^call 1 \(Barrier\) of team [0-9a-f]{8}: rank 3 waiting for rank 1$`,
		`^team [0-9a-f]{8} is broken: .*bad \\x1b\[2J\\u009bnews`)
}

func TestStatusFindsTheLateOneOfManyRanks(t *testing.T) {
	t.Parallel()
	size, late := 40, 17
	if os.Getenv("RANKFOLD_TEST_LONG") != "" {
		size = 512
	}
	server := natstest.Start(t)
	s := newShell(t).at(server)
	s.joinHere(server, size, func(ctx context.Context, team *collective.Team) error {
		if team.Rank() == late {
			<-ctx.Done()
		}
		return team.Barrier(ctx)
	})
	s.awaitRuns("status here", func(runs []survey.Run) bool {
		return runs[0].Answered == size && !slices.ContainsFunc(runs[0].Ranks, func(r survey.Rank) bool {
			return len(r.Calls) != 1 || r.Rank != late && !reflect.DeepEqual(r.Calls[0].WaitsFor, []int{late})
		})
	})
	s.awaitText("status here", fmt.Sprintf("ranks 0-16, 18-%d waiting for rank 17$", size-1))
}

func TestAnOperatorNeedsNoAccessToAJobsData(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t, natstest.Config(`authorization { users: [
		{user: rank, password: a, permissions: {publish: "rankfold.sum.>", subscribe: "rankfold.sum.>"}}
		{user: operator, password: b, permissions: {
			publish: "rankfold.*.status", subscribe: ["rankfold.*.status.*", "rankfold.*.hello", "rankfold.*.members", "rankfold.*.*.beat.*"]
		}}
	]}`))
	s := newShell(t).at(server)
	for rank := range 2 {
		s.with("RANKFOLD_NATS_USER=rank", "RANKFOLD_NATS_PASSWORD=a").startRank("sum", rank, 2)
	}
	s.with("RANKFOLD_NATS_USER=operator", "RANKFOLD_NATS_PASSWORD=b").awaitText("ps", "^sum 0 running 2/2")
}

func TestStatusRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t, natstest.Token("right"))
	s := newShell(t).with("RANKFOLD_NATS_URL=", "RANKFOLD_JOB=")
	at := " --nats " + server.URL()
	for line, want := range map[string]string{
		"ps":                         "--nats",
		"status" + at:                "name of a job",
		"status a.>" + at:            "1 to 64",
		"ps a *" + at:                "1 to 64",
		"status a b" + at:            "1 arg",
		"status a --pid 1" + at:      "[nats pid]",
		"status a --timeout 0s" + at: "--timeout",
		"status a --nats http://a":   "nats://",
	} {
		s.fails(2, want, line)
	}
	s.fails(1, "--pid needs a live process", "status --pid -1")
	_, stderr := s.run(1, "ps --nats "+strings.Replace(server.URL(), "//", "//wrong-token@", 1))
	if !strings.Contains(stderr, "Authorization Violation") || strings.Contains(stderr, "wrong-token") {
		t.Errorf("a wrong token gave %q", stderr)
	}
}
