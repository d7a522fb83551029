package launch

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/exitreport"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func TestRanksMeet(t *testing.T) {
	t.Parallel()
	stdout, stderr, err := run(t, Config{Ranks: 3, Command: rank("greet")})
	if err != nil || stderr != "" {
		t.Fatal(err, stderr)
	}
	expectLines(t, stdout, "0/3", "1/3", "2/3")
}

func TestRanksInheritTheEnvironment(t *testing.T) {
	t.Parallel()
	config := Config{
		Ranks: 2, Device: "cpu", Env: []string{"EXTRA=a b"},
		Command: shell(`echo "$RANKFOLD_RANK $RANKFOLD_DEVICE $RANKFOLD_TRANSPORT $EXTRA [${CUDA_VISIBLE_DEVICES-unset}]"`),
	}
	for _, visible := range []string{"2,3", "GPU-8932f937", ""} {
		p := start(t, config, "CUDA_VISIBLE_DEVICES="+visible, "RANKFOLD_DEVICE=gpu", "RANKFOLD_TRANSPORT=nats")
		p.expect(t, 0, "")
		expectLines(t, p.stdout.String(), "0 cpu nats a b ["+visible+"]", "1 cpu nats a b ["+visible+"]")
	}
}

// serverOf starts a job that waits, and returns how its rank reaches the server.
func serverOf(t *testing.T, config Config, environ ...string) bus.Address {
	t.Helper()
	config.Command = shell(`env | grep ^RANKFOLD_; echo end; exec sleep 60`)
	p := start(t, config, environ...)
	eventually(t, "the rank has started", func() bool { return strings.HasSuffix(p.stdout.String(), "\nend\n") })
	job, err := env.Read(func(name string) string {
		_, rest, _ := strings.Cut("\n"+p.stdout.String(), "\n"+name+"=")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	})
	if err != nil {
		t.Fatal(err)
	}
	return job.NATS
}

func expectRefused(t *testing.T, address bus.Address, why string) {
	t.Helper()
	if _, err := bus.Dial(t.Context(), address, "stranger", 10*time.Second); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want %q", err, why)
	}
}

func TestEmbeddedServerIsPrivate(t *testing.T) {
	t.Parallel()
	first, second := serverOf(t, Config{}), serverOf(t, Config{})
	if !strings.HasPrefix(first.String(), "nats://127.0.0.1:") {
		t.Errorf("the server is at %v", first)
	}
	for _, first.Token = range []string{"", second.Token} {
		expectRefused(t, first, "Authorization Violation")
	}
}

func TestUsersServers(t *testing.T) {
	t.Parallel()
	inProcess := func(options ...natstest.Option) func(*testing.T) bus.Address {
		return func(t *testing.T) bus.Address { return natstest.Start(t, options...).Address() }
	}
	for name, serve := range map[string]func(*testing.T) bus.Address{
		"client certificates": inProcess(natstest.TLS()),
		"credentials file":    inProcess(natstest.Credentials()),
		"one prefix":          inProcess(natstest.Permit("rankfold.mine.>"), natstest.MaxPayload(64<<10)),
		"cluster":             func(t *testing.T) bus.Address { return natstest.StartCluster(t).Address(1) },
		"installed": func(t *testing.T) bus.Address {
			url, _ := natstest.StartProgram(t, "--auth", "token")
			return bus.Address{URLs: []string{url}, Token: "token"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			environ := append(env.Job{Name: "mine", NATS: serve(t)}.Environ(), "RANKFOLD_RANK=", "RANKFOLD_SIZE=")
			p := start(t, Config{Ranks: 2, Command: rank("greet")}, environ...)
			p.expect(t, 0, "")
			expectLines(t, p.stdout.String(), "0/2", "1/2")
		})
	}
}

func TestRefusedLoginStartsNoRank(t *testing.T) {
	t.Parallel()
	url := strings.Replace(natstest.Start(t, natstest.Token("right")).URL(), "//", "//hunter2@", 1)
	stdout, _, err := run(t, Config{NATS: url, Command: shell("echo started")})
	if status(err) != 1 || !strings.Contains(err.Error(), "Authorization") || strings.Contains(err.Error(), "hunter2") || stdout != "" {
		t.Errorf("got %v and %q", err, stdout)
	}
}

func TestWrongConfigs(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]Config{
		"not -1":           {Ranks: -1},
		"not 65537":        {Ranks: 65537},
		"device":           {Device: "tpu"},
		"transport":        {Transport: "pigeon"},
		"job name":         {Job: "*"},
		"not a host name":  {Hosts: []string{"-V"}},
		"no node 2":        {Nodes: 2, Node: 2, Address: "127.0.0.1:1"},
		"HOST:PORT":        {Nodes: 2, Address: "127.0.0.1"},
		"either":           {Nodes: 2, Address: "127.0.0.1:1", Hosts: []string{"localhost"}},
		"need a job name":  {Nodes: 2, NATS: "127.0.0.1:1"},
		"NATS servers":     {NATS: "http://127.0.0.1"},
		"period, -1ns, is": {Grace: -1},
		"restarts, -1, is": {Restarts: -1},
	} {
		config.Command = []string{"true"}
		if _, _, err := run(t, config); status(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want status 2 and %q", err, want)
		}
	}
}

func TestFirstFailure(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		command []string
		want    Error
		said    string // by the survivor
	}{
		{"beside a sleeper", shell(`[ $RANKFOLD_RANK = 1 ] && exit 3; exec sleep 600`), Error{"rank 1 exited with status 3", 1, 3, 0}, ""},
		{"beside a stubborn one", shell(`trap "" TERM; [ $RANKFOLD_RANK = 1 ] && exit 3; sleep 600`), Error{"rank 1 exited with status 3", 1, 3, 0}, ""},
		{"well after a success", shell(`[ $RANKFOLD_RANK = 0 ] || { sleep 0.5; exit 3; }`), Error{"rank 1 exited with status 3", 1, 3, 0}, ""},
		{"killed", shell(`[ $RANKFOLD_RANK = 0 ] || kill -KILL $$`), Error{"rank 1 was killed by SIGKILL", 1, 137, 9}, ""},
		{"slower than its survivor", rank("abort"), Error{"rank 1 exited with status 3", 1, 3, 0}, "gave up"},
		{"early success", rank("vanish"), Error{"rank 0 exited with status 1", 0, 1, 0}, "exited with status 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			config := Config{Ranks: 2, Command: c.command, Grace: 100 * time.Millisecond, Env: []string{"RANKFOLD_SILENCE=1h"}}
			_, stderr, err := run(t, config)
			if got, ok := errors.AsType[*Error](err); !ok || *got != c.want || !strings.Contains(stderr, c.said) {
				t.Errorf("got %#v and %q, want %#v and %q", err, stderr, c.want, c.said)
			}
		})
	}
}

func TestTheReportOfTheCauseBecomesTheError(t *testing.T) {
	t.Parallel()
	config := Config{Ranks: 3, Command: []string{self(), "reporter"}, Env: []string{exitreport.Request}}
	stdout, stderr, err := run(t, config)
	if got, ok := errors.AsType[*Error](err); !ok || *got != (Error{Message: longCause, Rank: 2, Status: 2}) || stderr != "" {
		t.Errorf("got %.80v, and %.80q on standard error", err, stderr)
	}
	expectLines(t, stdout, "no line end", "no line end", "no line end")

	config.Env = nil
	if _, stderr, _ := run(t, config); !strings.Contains(stderr, "names no pipe") {
		t.Errorf("ranks that were offered no pipe printed %q", stderr)
	}
}

func TestQuickFailuresAreNeverMissed(t *testing.T) {
	t.Parallel()
	runs := 10
	if os.Getenv("RANKFOLD_TEST_LONG") == "1" {
		runs = 200
	}
	for range runs {
		if _, stderr, err := run(t, Config{Ranks: 2, Command: rank("fail")}); status(err) != 3 {
			t.Fatalf("got %v and %q, want status 3", err, stderr)
		}
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	t.Parallel()
	for program, want := range map[string]int{"no-such-program": 127, "/no/such/program": 127, os.DevNull: 126} {
		if _, _, err := run(t, Config{Ranks: 2, Command: []string{program}}); status(err) != want || !strings.Contains(err.Error(), program) {
			t.Errorf("%s: got %v, want status %d", program, err, want)
		}
	}
}

func TestCancellingStopsTheJob(t *testing.T) {
	t.Parallel()
	var stdout buffer
	ctx, cancel := context.WithCancelCause(t.Context())
	result, cause := make(chan error), errors.New("enough")
	go func() {
		result <- Run(ctx, Config{Ranks: 2, Command: shell(`echo $$; exec sleep 600`), Stdout: &stdout})
	}()
	eventually(t, "the ranks have started", func() bool { return len(numbers(t, stdout.String())) == 2 })
	cancel(cause)
	if err := <-result; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	expectGone(t, numbers(t, stdout.String()))
}

func TestMainLaunchesItself(t *testing.T) {
	t.Parallel()
	program := func(args string, environ ...string) *process {
		return startCommand(t, append([]string{self()}, strings.Fields(args+" main")...), environ...)
	}
	url := strings.Replace(natstest.Start(t, natstest.Token("hunter2")).URL(), "//", "//hunter2@", 1)
	p := program("-n 2 -word hi -device cpu -nats " + url)
	p.expect(t, 0, "")
	expectLines(t, p.stdout.String(), "0 2 cpu hi true false", "1 2 cpu hi true false")

	p = program("-word alone -device cpu")
	p.expect(t, 0, "")
	expectLines(t, p.stdout.String(), "0 1 cpu alone false false")

	p = program("-n 2 -device mine", "TEST_FLAG=device")
	p.expect(t, 0, "")
	expectLines(t, p.stdout.String(), "0 2 auto mine false false", "1 2 auto mine false false")

	started := []string{"PMI_RANK=2", "PMI_SIZE=3", "RANKFOLD_JOB=j"}
	p = program("-word joined", started...)
	p.expect(t, 0, "")
	expectLines(t, p.stdout.String(), "2 3 auto joined false false")

	program("-n 2", started...).expect(t, 2, "one of 3 ranks")
	program("-n 2 -word fail -elastic").expect(t, 0, "rank 1 exited with status 5")
	program("-n 2 -word fail -restarts 1").expect(t, 5, "restart 1 of 1")
	program("-restarts -1").expect(t, 2, "negative")
	program("-device tpu").expect(t, 2, "tpu")
	program("-n 2 -word fail").expect(t, 5, "rank 1 exited with status 5")
}
