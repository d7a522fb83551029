package launch

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/natstest"
)

const withSecret = "RANKFOLD_SECRET=a secret that is long enough"

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// startNodes starts a launcher for each node, node 0 last.
func startNodes(t *testing.T, config Config, environ ...string) []*process {
	launchers := make([]*process, config.Nodes)
	for config.Node = config.Nodes - 1; config.Node >= 0; config.Node-- {
		launchers[config.Node] = start(t, config, environ...)
	}
	return launchers
}

func TestNodesMeet(t *testing.T) {
	t.Parallel()
	for _, config := range []Config{
		{Address: freeAddress(t)},
		{NATS: natstest.Start(t).URL(), Job: "mine"},
	} {
		config.Nodes, config.Ranks, config.Command = 3, 4, rank("greet")
		for node, p := range startNodes(t, config, withSecret) {
			p.expect(t, 0, "")
			expectLines(t, p.stdout.String(), [][]string{{"0/4", "1/4"}, {"2/4"}, {"3/4"}}[node]...)
		}
	}
}

func TestNodesFailAlike(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"beside sleepers":       shell(`[ $RANKFOLD_RANK = 2 ] && exit 3; exec sleep 600`),
		"after the others":      shell(`[ $RANKFOLD_RANK = 2 ] || exit 0; sleep 0.3; exit 3`),
		"slower than survivors": rank("abort"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, p := range startNodes(t, Config{Nodes: 3, Address: freeAddress(t), Command: command}, withSecret) {
				p.expect(t, 3, "rank 2 on node 2 exited with status 3")
			}
		})
	}
}

func TestNodesOutliveNoLauncher(t *testing.T) {
	t.Parallel()
	for victim := range 2 {
		t.Run(fmt.Sprint("node ", victim), func(t *testing.T) {
			t.Parallel()
			config := Config{Nodes: 2, Address: freeAddress(t), Command: shell(`echo $$; exec sleep 600`)}
			launchers := startNodes(t, config, withSecret, "RANKFOLD_SILENCE=2s")
			pids := append(launchers[0].pids(t, 1), launchers[1].pids(t, 1)...)
			if err := launchers[victim].Process.Signal(syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			launchers[1-victim].expect(t, 1, fmt.Sprintf("node %d has been silent", victim))
			expectGone(t, pids)
		})
	}
}

func TestNodesRefuseStrangers(t *testing.T) {
	t.Parallel()
	config := Config{Nodes: 2, Address: freeAddress(t), Command: shell(`echo $$; exec sleep 600`)}
	launchers := startNodes(t, config, withSecret)
	launchers[1].pids(t, 1)

	start(t, config, withSecret).expect(t, 1, "address already in use")
	config.Node = 1
	start(t, config, withSecret+" but another").expect(t, 1, "RANKFOLD_SECRET")
	start(t, config, "RANKFOLD_SECRET=short").expect(t, 1, "fewer than 16")
	twin := start(t, config, withSecret)
	twin.expect(t, 1, "two launchers claim to be node 1")
	config.Ranks = 4
	start(t, config, withSecret).expect(t, 1, "node 1 expects 4 ranks on 2 nodes")

	// None of that has ended the job.
	if err := launchers[1].Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	for _, p := range launchers {
		p.expect(t, 143, "SIGTERM")
	}
}

func TestNodesThatDisagreeAllFailBeforeAnyRankStarts(t *testing.T) {
	t.Parallel()
	config := Config{Nodes: 2, NATS: natstest.Start(t).URL(), Job: "mine", Command: shell("echo started")}
	first := start(t, config)
	config.Node, config.Ranks = 1, 4
	for _, p := range []*process{first, start(t, config)} {
		p.expect(t, 1, "node 1 expects 4 ranks on 2 nodes, but node 0 expects 2 on 2")
		if p.stdout.String() != "" {
			t.Error("a rank was started")
		}
	}
}

func TestMissingNodeIsNamed(t *testing.T) {
	t.Parallel()
	for node, want := range []string{"node 1 did not show up", "node 0 did not answer"} {
		config := Config{Nodes: 2, Node: node, Address: freeAddress(t), Command: shell("echo started")}
		p := start(t, config, withSecret, "RANKFOLD_SILENCE=100ms")
		p.expect(t, 1, want)
		if p.stdout.String() != "" {
			t.Error("a rank was started")
		}
	}
}

func TestServerNeverListensEverywhere(t *testing.T) {
	t.Parallel()
	start(t, Config{Nodes: 2, Address: "0.0.0.0:7400", Command: []string{"true"}}, withSecret).expect(t, 1, "every address")
}

func TestSlurmTasksFindEachOther(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	task := func(number int) *process {
		return start(t, Config{Ranks: 3, Command: rank("greet")}, "HOME="+home, "XDG_CONFIG_HOME=",
			fmt.Sprint("SLURM_JOB_ID=", os.Getpid()), "SLURM_STEP_ID=0", "SLURM_STEP_NODELIST=127.0.0.[1-2]",
			"SLURM_STEP_NUM_TASKS=2", fmt.Sprint("SLURM_PROCID=", number))
	}
	first, second := task(0), task(1)
	first.expect(t, 0, "")
	second.expect(t, 0, "")
	expectLines(t, first.stdout.String()+second.stdout.String(), "0/3", "1/3", "2/3")

	if secret := filepath.Join(home, ".config/rankfold/secret"); runtime.GOOS == "linux" {
		if err := os.Chmod(secret, 0o644); err != nil {
			t.Fatal(err)
		}
		task(0).expect(t, 1, "other users have access")
	}
}

func TestFirstSlurmHost(t *testing.T) {
	for list, want := range map[string]string{"a": "a", "a,b": "a", "gpu[07-09,12],cpu1": "gpu07", "r[1,3]n[01-04]-ib": "r1n01-ib"} {
		if got := firstSlurmHost(list); got != want {
			t.Errorf("%s: got %s, want %s", list, got, want)
		}
	}
}

func TestRanksByHost(t *testing.T) {
	for ranks, want := range map[int]map[string][]int{
		0: {"a": {0, 1}, "b": {2}},
		1: {"a": {0}},
		7: {"a": {0, 1, 2, 3, 4}, "b": {5, 6}},
	} {
		p, err := newPlan(Config{Ranks: ranks, Hosts: []string{"a", "a", "b"}})
		if err != nil {
			t.Fatal(err)
		}
		if got := p.ranksByHost(); !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%d ranks: got %v, want %v", ranks, got, want)
		}
	}
}
