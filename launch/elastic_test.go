package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/roll"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// memberProgram does with the launcher what package elastic does, one word at a time.
func memberProgram(words []string) {
	e, err := env.Read(os.Getenv)
	check(err)
	ctx := context.Background()
	b, err := bus.Dial(ctx, e.NATS, "member", e.Silence)
	check(err)
	exits := make(chan string, 16)
	_, err = roll.WatchExits(b, e.Name, func(member string) { exits <- member })
	check(err)
	for _, word := range words {
		switch word {
		case "begin", "finish":
			roll.Report(ctx, b, e.Name, roll.Progress{Member: e.Member, Finished: word == "finish"})
		case "need-two":
			roll.Report(ctx, b, e.Name, roll.Progress{Member: e.Member, MinSize: 2})
		case "await":
			fmt.Println("gone", <-exits)
		case "store":
			conn, err := nats.Connect(e.NATS.String(), nats.Token(e.NATS.Token))
			check(err)
			js, err := jetstream.New(conn)
			check(err)
			_, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "test"})
			check(err)
		}
	}
}

// members returns a command in which each rank runs its own script. There, "act WORDS" runs
// memberProgram, and "first" succeeds only in a rank's first process.
func members(t *testing.T, scripts ...string) []string {
	script := `self=$1 dir=$2; act() { "$self" "$@" member; }; first() { mkdir "$dir/$RANKFOLD_RANK" 2>/dev/null; }
		case $RANKFOLD_RANK in`
	for rank, own := range scripts {
		script += fmt.Sprintf("\n%d) %s;;", rank, own)
	}
	return shell(script+"\nesac", self(), t.TempDir())
}

func TestElasticOutcomes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		restarts int
		scripts  []string
		want     *Error
		said     string
	}{
		{"outlives rank 0", 0, []string{"kill -KILL $$", "act await"}, nil, "rank 0 was killed by SIGKILL\n"},
		{"a late failure", 0, []string{"true", "act await; exit 3"}, nil, "rank 1 exited with status 3\n"},
		{"none is left", 0, []string{"exit 3", "act await; exit 4"}, &Error{"no rank is left: rank 1 exited with status 4", 1, 4, 0}, "status 3"},
		{"a leaver is no success", 0, []string{"act begin", "act await; exit 4"}, &Error{"no rank is left: rank 1 exited with status 4", 1, 4, 0}, ""},
		{"a bystander is no success", 0, []string{"true", "act begin await; exit 4"}, &Error{"no rank is left: rank 1 exited with status 4", 1, 4, 0}, ""},
		{"255 is no signal", 0, []string{"act begin await finish; exit 255", "act begin finish"}, &Error{"rank 0 exited with status 255", 0, 255, 0}, ""},
		{"not found", 1, []string{"exit 127"}, &Error{"no rank is left: rank 0 exited with status 127", 0, 127, 0}, ""},
		{"all leave", 1, []string{"act begin", "act begin await"}, nil, ""},
		{"told of the finish", 1, []string{"act begin finish", "act begin await; exit 1"}, nil, "rank 1 exited with status 1\n"},
		{"fails after the finish", 1, []string{"act begin await finish; exit 5", "act begin finish"}, &Error{"rank 0 exited with status 5", 0, 5, 0}, ""},
		{"killed after the finish", 1, []string{"act begin await finish; kill -KILL $$", "act begin finish"}, nil, "rank 0 was killed by SIGKILL\n"},
		{"restarts run out", 2, []string{"exit 3"}, &Error{"no rank is left: rank 0 exited with status 3", 0, 3, 0}, "(restart 2 of 2)\nrank 0 exited with status 3\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			_, stderr, err := run(t, Config{Elastic: true, Restarts: c.restarts, Ranks: len(c.scripts), Command: members(t, c.scripts...)})
			got, _ := errors.AsType[*Error](err)
			if (err == nil) != (c.want == nil) || got != nil && *got != *c.want || !strings.Contains(stderr, c.said) {
				t.Errorf("got %#v and %q, want %#v and %q", err, stderr, c.want, c.said)
			}
			if replaced := strings.Contains(stderr, "replac"); replaced != (c.restarts == 2) {
				t.Errorf("it said %q", stderr)
			}
		})
	}
}

func testReplacement(t *testing.T, config Config) {
	config.Elastic, config.Restarts, config.Ranks = true, 1, 2
	config.Stdin = strings.NewReader("one\ntwo\n")
	config.Command = members(t, `read line; echo "member $RANKFOLD_MEMBER $line"; if first; then exit 3; fi`, "act await await")
	stdout, stderr, err := run(t, config)
	var started, gone, input []string
	for line := range strings.Lines(stdout) {
		if words := strings.Fields(line); words[0] == "gone" {
			gone = append(gone, words[1])
		} else {
			started, input = append(started, words[1]), append(input, words[2:]...)
		}
	}
	slices.Sort(started)
	slices.Sort(gone)
	if err != nil || len(started) != 2 || !slices.Equal(started, gone) || !slices.Equal(input, []string{"one"}) {
		t.Errorf("got %q, %q and %v", stdout, stderr, err)
	}
}

func TestReplacement(t *testing.T) {
	t.Parallel()
	testReplacement(t, Config{})
	testReplacement(t, Config{NATS: natstest.Start(t).URL()})
}

func testLostHostIsOutlived(t *testing.T, config Config) {
	config.Elastic, config.Restarts = true, 1
	config.Command = members(t, "act await await", "if first; then kill -KILL $PPID; sleep 60; fi")
	_, stderr, err := run(t, config)
	if err != nil || !strings.Contains(stderr, "lost the ranks on b") || !strings.Contains(stderr, "replacing rank 1 on a") {
		t.Errorf("got %v and %q", err, stderr)
	}
}

func TestElasticProgramThatCannotStart(t *testing.T) {
	t.Parallel()
	for _, elastic := range []bool{false, true} {
		_, stderr, err := run(t, Config{Elastic: elastic, Restarts: 5, Command: []string{"no-such-program"}})
		if status(err) != 127 || strings.Contains(stderr, "restart") {
			t.Errorf("got %v and %q", err, stderr)
		}
	}
}

func TestLatecomersAreStoppedButNotFinishers(t *testing.T) {
	t.Parallel()
	command := members(t, "act finish; first; sleep 1.5; echo written", "until [ -d $dir/0 ]; do sleep 0.01; done; act finish", "exec sleep 600")
	p := start(t, Config{Elastic: true, Ranks: 3, Command: command, Env: []string{"RANKFOLD_SILENCE=1m"}}, "RANKFOLD_SILENCE=1s")
	p.expect(t, 0, "the group has finished")
	expectLines(t, p.stdout.String(), "written")
}

func TestAGroupThatCanNeverBeLargeEnoughFails(t *testing.T) {
	t.Parallel()
	command := members(t, "act need-two; exec sleep 600", "exit 3")
	start(t, Config{Elastic: true, Ranks: 2, Command: command, Env: []string{"RANKFOLD_SILENCE=1m"}}, "RANKFOLD_SILENCE=1s").expect(t, 1, "needs 2 members, and only 1")
}

func TestAReplacementThatMissesTheFinishNeverBegins(t *testing.T) {
	t.Parallel()
	command := members(t, "until [ -d $dir/again ]; do sleep 0.01; done; act begin finish", "first && exit 3; mkdir $dir/again; exec sleep 600")
	p := start(t, Config{Elastic: true, Restarts: 2, Ranks: 2, Command: command}, "RANKFOLD_SILENCE=1h")
	p.expect(t, 0, "stopping the replacement of rank 1")
}

func TestTheStoreIsPrivateAndGoesWithTheLauncher(t *testing.T) {
	t.Parallel()
	for sig, want := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		temp := t.TempDir()
		p := start(t, Config{Elastic: true, Restarts: 1, Command: members(t, "act store && echo $$ && exec sleep 600")}, "TMPDIR="+temp)
		pids := p.pids(t, 1)
		stores, _ := filepath.Glob(temp + "/*/jetstream")
		if len(stores) != 1 {
			t.Fatalf("the stores are %q", stores)
		}
		if info, err := os.Stat(filepath.Dir(stores[0])); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the store is %v: %v", info, err)
		}
		if err := syscall.Kill(-p.Process.Pid, sig); err != nil {
			t.Fatal(err)
		}
		p.expect(t, want, "")
		expectGone(t, pids)
		eventually(t, "the store is gone", func() bool {
			left, err := os.ReadDir(temp)
			return err == nil && len(left) == 0
		})
	}
	start(t, Config{Command: []string{"true"}}, "TMPDIR=/no/such/folder").expect(t, 0, "")
	start(t, Config{Command: members(t, "act store || exit 3")}, "TMPDIR=/no/such/folder").expect(t, 3, "cannot start JetStream on the job's NATS server: stat /no/such/folder")
}

func TestLeaversHaveTheServerUntilASecondInterrupt(t *testing.T) {
	t.Parallel()
	const leave = `trap 'act begin && echo left >&2' INT; echo $$; while :; do sleep 0.05; done`
	p := start(t, Config{Elastic: true, Restarts: 1, Grace: time.Hour, Command: members(t, leave)})
	pids := p.pids(t, 1)
	for range 2 {
		if err := p.Process.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the rank has left", func() bool { return strings.Contains(p.stderr.String(), "left") })
	}
	p.expect(t, 130, "SIGINT")
	expectGone(t, pids)
}

func TestElasticNodesEndAlike(t *testing.T) {
	t.Parallel()
	for want, scripts := range map[int][]string{
		0: {"exit 3", "act await finish", "exit 3"},
		4: {"exit 3", "act await await; sleep 0.5; exit 4", "act begin"},
	} {
		for _, p := range startNodes(t, Config{Elastic: true, Nodes: 3, Address: freeAddress(t), Command: members(t, scripts...)}, withSecret) {
			p.expect(t, want, "")
		}
	}
}

func TestElasticNodesOutliveAllButTheServer(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		victim    int
		sig       syscall.Signal
		ownServer bool
		want      int
	}{
		{1, syscall.SIGKILL, false, 0}, {1, syscall.SIGTERM, false, 0}, {0, syscall.SIGKILL, true, 0}, {0, syscall.SIGTERM, true, 0},
		{0, syscall.SIGKILL, false, 1}, {0, syscall.SIGTERM, false, 143},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			end := filepath.Join(t.TempDir(), "end")
			config := Config{Elastic: true, Nodes: 2, Address: freeAddress(t), Command: shell(`echo $$; until [ -d "$1" ]; do sleep 0.05; done`, end)}
			if c.ownServer {
				config.NATS, config.Job = natstest.Start(t).URL(), "mine"
			}
			launchers := startNodes(t, config, withSecret, "RANKFOLD_SILENCE=2s")
			victim, survivor := launchers[c.victim], launchers[1-c.victim]
			victim.pids(t, 1)
			survivor.pids(t, 1)
			if err := victim.Process.Signal(c.sig); err != nil {
				t.Fatal(err)
			}
			victim.expect(t, map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 143}[c.sig], "")
			if c.want == 0 {
				if c.sig == syscall.SIGKILL {
					eventually(t, "the loss is noticed", func() bool { return strings.Contains(survivor.stderr.String(), "goes on") })
				}
				if err := os.Mkdir(end, 0o700); err != nil {
					t.Fatal(err)
				}
			}
			survivor.expect(t, c.want, "")
		})
	}
}
