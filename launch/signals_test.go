package launch

import (
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// wrapper prints the ids of itself and two descendants, and waits. The second descendant
// ignores polite signals, and on Linux is an orphan in another session.
func wrapper() []string {
	escape := ""
	if runtime.GOOS == "linux" {
		escape = "setsid"
	}
	return shell(`sleep 600 & echo $$ $!; (` + escape + ` sh -c 'trap "" INT TERM; echo $$; exec sleep 600' &); wait`)
}

func testNothingIsLeft(t *testing.T, config Config) {
	config.Ranks, config.Command, config.Grace = 2, wrapper(), 200*time.Millisecond
	for sig, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signalName(sig), func(t *testing.T) {
			t.Parallel()
			p := start(t, config)
			pids := p.pids(t, 6)
			// To the whole group, as a terminal or a scheduler sends it.
			if err := syscall.Kill(-p.Process.Pid, sig); err != nil {
				t.Fatal(err)
			}
			p.expect(t, want, "")
			expectGone(t, pids)
		})
	}
}

func TestNothingIsLeft(t *testing.T) {
	t.Parallel()
	testNothingIsLeft(t, Config{})
}

func TestSuccessLeavesNothing(t *testing.T) {
	t.Parallel()
	stdout, _, err := run(t, Config{Ranks: 2, Command: shell(`sleep 600 & echo $!`)})
	if pids := numbers(t, stdout); err != nil || len(pids) != 2 {
		t.Fatal(err, stdout)
	}
	expectGone(t, numbers(t, stdout))
}

func TestFrozenRankIsReaped(t *testing.T) {
	t.Parallel()
	p := start(t, Config{Ranks: 2, Command: rank("freeze")}, "RANKFOLD_SILENCE=1s")
	p.expect(t, 1, "after a failure of rank 1")
	expectGone(t, p.pids(t, 1))
}

func TestLostAgentFailsTheJob(t *testing.T) {
	t.Parallel()
	p := start(t, Config{Command: shell(`echo $PPID; exec sleep 5`)})
	if err := syscall.Kill(p.pids(t, 1)[0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	p.expect(t, 1, "lost the ranks on this host")
}

func testSignalsAreForwarded(t *testing.T, config Config) {
	config.Ranks = 2
	config.Command = shell(`trap "echo USR1 >&2" USR1; trap "echo INT >&2; exit" INT; echo $$; while :; do sleep 0.05; done`)
	p := start(t, config)
	p.pids(t, 2)
	for _, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGINT} {
		if err := p.Process.Signal(sig); err != nil {
			t.Fatal(err)
		}
		line := strings.TrimPrefix(signalName(sig), "SIG") + "\n"
		eventually(t, "both ranks print "+line, func() bool { return strings.Count(p.stderr.String(), line) >= 2 })
	}
	p.expect(t, 130, "SIGINT")
}

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	testSignalsAreForwarded(t, Config{})
}
