package launch

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestNodesMustAgreeOnRestarts(t *testing.T) {
	t.Parallel()
	config := Config{Nodes: 2, Address: freeAddress(t), Command: []string{"true"}}
	first := start(t, config, withSecret)
	config.Node, config.Restarts = 1, 1
	start(t, config, withSecret).expect(t, 1, "restarts")
	first.expect(t, 1, "restarts")
}

// failingAttempts is a job whose ranks meet, and fail until attempt 2.
const failingAttempts = `"$1" greet rank >/dev/null; echo $RANKFOLD_ATTEMPT; [ $RANKFOLD_ATTEMPT = 2 ] || exit 3`

func TestRestartsAreAttempts(t *testing.T) {
	t.Parallel()
	config := Config{Ranks: 2, Restarts: 5, Command: shell(failingAttempts, self())}
	if stdout, stderr, err := run(t, config); err != nil || stdout != "0\n0\n1\n1\n2\n2\n" || strings.Count(stderr, "starting the job again") != 2 {
		t.Errorf("got %q, %q and %v", stdout, stderr, err)
	}

	config.Nodes, config.Address = 2, freeAddress(t)
	for _, p := range startNodes(t, config, withSecret) {
		p.expect(t, 0, "(restart 2 of 5)")
		expectLines(t, p.stdout.String(), "0", "1", "2")
	}

	config = Config{Restarts: 1, Command: config.Command}
	p := start(t, config, "RANKFOLD_ATTEMPT=night")
	p.expect(t, 3, "(restart 1 of 1)\nrank 0 exited with status 3")
	expectLines(t, p.stdout.String(), "night", "night-1")
	start(t, config, "RANKFOLD_ATTEMPT="+strings.Repeat("a", 64)).expect(t, 2, "RANKFOLD_ATTEMPT")
}

func TestRestartsFollowALostHostButNoSignal(t *testing.T) {
	t.Parallel()
	p := start(t, Config{Restarts: 5, Command: shell(`[ $RANKFOLD_ATTEMPT = 0 ] && kill -KILL $PPID || echo $$; exec sleep 5`)})
	p.pids(t, 1)
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.expect(t, 143, "(restart 1 of 5)\nthe launcher got SIGTERM")
}

func testRestartsNeverReadHalfTheInput(t *testing.T, config Config) {
	config.Ranks, config.Restarts = 1, 1
	config.Command = shell(`[ $RANKFOLD_ATTEMPT = 0 ] && { read line; exit 3; }; cat`)
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte("-one\ntwo\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for _, input := range []io.Reader{file, strings.NewReader("-one\ntwo\n")} {
		if _, err := input.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		config.Stdin = input
		if stdout, stderr, err := run(t, config); err != nil || stdout != "one\ntwo\n" {
			t.Errorf("%T: got %q, %q and %v", input, stdout, stderr, err)
		}
	}
	config.Stdin = io.MultiReader(strings.NewReader("one\ntwo\n")) // which cannot seek
	if stdout, stderr, err := run(t, config); status(err) != 1 || stdout != "" {
		t.Errorf("a pipe: got %q, %q and %v", stdout, stderr, err)
	}
}

func TestRestartsNeverReadHalfTheInput(t *testing.T) {
	t.Parallel()
	testRestartsNeverReadHalfTheInput(t, Config{})
}
