package launch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/exitreport"
	"github.com/rankfold/rankfold/internal/control/job"
)

// The test binary is also the launchers and the ranks, by its last argument.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "launcher":
		var config Config
		check(json.Unmarshal([]byte(os.Getenv("TEST_CONFIG")), &config))
		check(Run(context.Background(), config))
	case "main":
		mainProgram()
	case "reporter":
		reporterProgram()
	case "member":
		memberProgram(os.Args[1:])
	case "rank":
		rankProgram(os.Args[1])
	default:
		check(flag.Set("test.parallel", "6")) // the tests mostly wait for time limits
		os.Exit(m.Run())
	}
	syscall.Exit(0) // os.Exit would sleep for a second under the race detector
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(status(err))
	}
}

func status(err error) int {
	if err == nil {
		return 0
	}
	var exit interface{ ExitCode() int }
	if errors.As(err, &exit) {
		return exit.ExitCode()
	}
	return 1
}

// meet joins the job of the environment and waits for all its ranks.
func meet(listener job.Listener) (*job.Job, env.Job) {
	e, err := env.Read(os.Getenv)
	check(err)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	b, err := bus.Dial(ctx, e.NATS, "rank", e.Silence)
	check(err)
	j, err := job.Open(b, job.Config{Name: e.Name, Attempt: e.Attempt, Rank: e.Rank, Size: e.Size, Silence: e.Silence, Log: slog.New(slog.DiscardHandler)})
	check(err)
	j.Listen(listener)
	_, err = j.Meet(ctx, 0, nil)
	check(err)
	return j, e
}

// notices is a job.Listener.
type notices chan job.Notice

func (n notices) Hear(notice job.Notice) {
	select {
	case n <- notice:
	default:
	}
}

func (notices) Arrived(_, _ uint64) bool { return true }
func (notices) AllClosing()              {}
func (notices) Members(uint64) []int     { return nil }

// rank returns the command of a rank that meets the others and then acts as rankProgram says.
func rank(act string) []string { return []string{self(), act, "rank"} }

func rankProgram(act string) {
	heard := make(notices, 1)
	j, e := meet(heard)
	last := e.Rank == e.Size-1
	switch {
	case act == "greet":
		fmt.Printf("%d/%d\n", e.Rank, e.Size)
		_, err := j.Meet(context.Background(), 1, nil)
		check(err)
		j.Close(context.Background(), true)
	case act == "fail":
		syscall.Exit(3)
	case act == "abort" && last: // and is slow to exit
		j.Announce(job.Notice{Failure: job.Left, Ranks: []int{e.Rank}, Text: "gave up"})
		time.Sleep(300 * time.Millisecond)
		syscall.Exit(3)
	case act == "freeze" && last:
		fmt.Println(os.Getpid())
		check(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		time.Sleep(time.Minute)
	case act == "vanish" && last:
	default:
		notice := <-heard
		j.Close(context.Background(), false)
		check(notice.Err())
	}
}

// reporterProgram fails with a report. The last rank's is the cause, and comes last.
func reporterProgram() {
	e, err := env.Read(os.Getenv)
	check(err)
	report := exitreport.Report{Text: "another rank has failed", Status: 1, Secondary: true}
	if e.Rank == e.Size-1 {
		time.Sleep(100 * time.Millisecond)
		report = exitreport.Report{Text: longCause, Status: 2}
	}
	fmt.Print("no line end")
	check(exitreport.Send(report))
	syscall.Exit(report.Status)
}

// longCause is more than a pipe holds.
var longCause = strings.Repeat("the cause\n", 20_000)

func mainProgram() {
	word := flag.String(cmp.Or(os.Getenv("TEST_FLAG"), "word"), "", "the program's own flag")
	Main()
	e, err := env.Read(os.Getenv)
	check(err)
	fmt.Println(e.Rank, e.Size, e.Device, *word, e.NATS.Token == "hunter2", strings.Contains(strings.Join(os.Args, " "), "hunter2"))
	if *word == "fail" {
		syscall.Exit(e.Rank * 5)
	}
}

func self() string {
	path, err := os.Executable()
	check(err)
	return path
}

func shell(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

// A buffer may be read while it is written.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// run runs a job from this process.
func run(t *testing.T, config Config) (stdout, stderr string, err error) {
	t.Helper()
	var out, log buffer
	config.Stdout, config.Stderr = &out, &log
	if config.Stdin == nil {
		config.Stdin = strings.NewReader("")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err = Run(ctx, config)
	return out.String(), log.String(), err
}

// A process is a launcher that a test can signal.
type process struct {
	*exec.Cmd
	stdout, stderr buffer
}

func start(t *testing.T, config Config, environ ...string) *process {
	t.Helper()
	text, err := json.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	return startCommand(t, []string{self(), "launcher"}, append(environ, "TEST_CONFIG="+string(text))...)
}

func startCommand(t *testing.T, command []string, environ ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	p := &process{Cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), environ...), &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	return p
}

// expect waits for the process, and checks its status and that its standard error has text.
func (p *process) expect(t *testing.T, want int, text string) {
	t.Helper()
	if got := status(p.Wait()); got != want || !strings.Contains(p.stderr.String(), text) {
		t.Errorf("got status %d and %q, want %d and %q", got, p.stderr.String(), want, text)
	}
}

// pids waits until the ranks have printed count process ids.
func (p *process) pids(t *testing.T, count int) []int {
	t.Helper()
	eventually(t, "the ranks have started", func() bool { return len(strings.Fields(p.stdout.String())) >= count })
	return numbers(t, p.stdout.String())
}

func numbers(t *testing.T, text string) []int {
	t.Helper()
	var all []int
	for field := range strings.FieldsSeq(text) {
		n, err := strconv.Atoi(field)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, n)
	}
	return all
}

func expectGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprintf("process %d is gone", pid), func() bool { return syscall.Kill(pid, 0) != nil })
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// expectLines checks that text has these lines, in any order.
func expectLines(t *testing.T, text string, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got lines %q, want %q", got, want)
	}
}
