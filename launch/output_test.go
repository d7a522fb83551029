package launch

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func testLinesStayWhole(t *testing.T, config Config) {
	config.Ranks, config.Tag = 8, true
	long := strings.Repeat("x", 100_000)
	// Each line is written in two parts. No rank fails before all have finished, lest it be stopped.
	config.Command = shell(`i=0
		while [ $i -lt 1000 ]; do
			tail=$i; [ $i = 500 ] && tail=$1
			printf "out $RANKFOLD_RANK "; printf "err $RANKFOLD_RANK " >&2; echo $tail; echo $tail >&2
			i=$((i + 1))
		done
		touch "$2/$RANKFOLD_RANK"; while [ $(ls "$2" | wc -l) -lt 8 ]; do sleep 0.05; done; exit 3`, long, t.TempDir())
	stdout, stderr, err := run(t, config)
	if status(err) != 3 {
		t.Errorf("got %v, want status 3", err)
	}
	for stream, text := range map[string]string{"out": stdout, "err": stderr} {
		var next [8]int
		for line := range strings.Lines(text) {
			rank := int(line[1]-'0') % 8
			tail := fmt.Sprint(next[rank])
			if next[rank] == 500 {
				tail = long
			}
			if want := fmt.Sprintf("[%d] %s %d %s\n", rank, stream, rank, tail); line != want {
				t.Fatalf("got %.60q, want %.60q", line, want)
			}
			next[rank]++
		}
		if next != [8]int{1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000} {
			t.Errorf("std%s has %v lines", stream, next)
		}
	}
}

func TestLinesStayWhole(t *testing.T) {
	t.Parallel()
	testLinesStayWhole(t, Config{})
}

func TestUnfinishedLinesStayApart(t *testing.T) {
	t.Parallel()
	stdout, _, err := run(t, Config{Ranks: 3, Command: shell(`printf $RANKFOLD_RANK`)})
	if err != nil {
		t.Fatal(err)
	}
	expectLines(t, stdout, "0", "1", "2")
}

func testInputReachesRank0(t *testing.T, config Config) {
	random := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, random, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	config.Ranks, config.Command = 2, shell(`if [ $RANKFOLD_RANK = 0 ]; then cat; else cat >&2; fi`)
	for _, config.Stdin = range []io.Reader{file, strings.NewReader(string(random))} {
		if stdout, stderr, err := run(t, config); err != nil || stdout != string(random) || stderr != "" {
			t.Errorf("from a %T, rank 0 got %d bytes and rank 1 %d: %v", config.Stdin, len(stdout), len(stderr), err)
		}
	}
}

func TestInputReachesRank0(t *testing.T) {
	t.Parallel()
	testInputReachesRank0(t, Config{})
}

func TestUnreadableInput(t *testing.T) {
	t.Parallel()
	for cause, want := range map[error]int{syscall.EBADF: 0, syscall.EIO: 137} {
		if _, _, err := run(t, Config{Command: []string{"cat"}, Stdin: iotest.ErrReader(cause)}); status(err) != want {
			t.Errorf("%v: got %v, want status %d", cause, err, want)
		}
	}
}

func TestEndlessLinePasses(t *testing.T) {
	t.Parallel()
	stdout, _, err := run(t, Config{Command: shell(`head -c 17000000 /dev/zero`)})
	if err != nil || len(stdout) != 17_000_000 {
		t.Errorf("got %d bytes and %v", len(stdout), err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestUnwritableOutputFailsTheJob(t *testing.T) {
	t.Parallel()
	full := writerFunc(func([]byte) (int, error) { return 0, errors.New("the disk is full") })
	if err := Run(t.Context(), Config{Command: shell("echo result"), Stdout: full}); status(err) != 1 || !strings.Contains(err.Error(), "full") {
		t.Errorf("got %v", err)
	}
}

func TestUnreadOutputDoesNotDelayTheStop(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "pid")
	stuck := writerFunc(func(p []byte) (int, error) {
		for {
			text, _ := os.ReadFile(path)
			var pid int
			if _, err := fmt.Sscanln(string(text), &pid); err == nil && syscall.Kill(pid, 0) != nil || t.Context().Err() != nil {
				return len(p), nil
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	// Nothing is read until rank 0 has been stopped for the failure of rank 1.
	command := shell(`[ $RANKFOLD_RANK = 0 ] && echo $$ >"$1" && exec yes; sleep 0.2; exit 3`, path)
	if err := Run(t.Context(), Config{Ranks: 2, Command: command, Stdout: stuck}); status(err) != 3 {
		t.Errorf("got %v, want status 3", err)
	}
}
