package examples_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"image/png"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func TestHeatResumesOnOtherRanks(t *testing.T) { killAndResumeHeat(t, "cpu") }

func TestHeatResumesOnGPU(t *testing.T) {
	gputest.Open(t)
	killAndResumeHeat(t, "gpu")
}

// killAndResumeHeat kills a member, which the others outlive, and then all of them.
func killAndResumeHeat(t *testing.T, device string) {
	server, dir := natstest.Start(t, natstest.JetStream()), t.TempDir()
	picture := filepath.Join(t.TempDir(), "heat.png")
	flags := []string{"-device", device, "-checkpoints", dir, "-every", "10", "-o", picture}
	lastSaved := func() (step int) {
		commits, err := filepath.Glob(filepath.Join(dir, "*", "commit-*"))
		must(t, err)
		for _, path := range commits {
			n, err := strconv.Atoi(strings.TrimPrefix(filepath.Base(path), "commit-"))
			must(t, err)
			step = max(step, 10*n)
		}
		return step
	}

	var members []*process
	for rank := range 5 {
		cmd := command(t, "heat", append(flags, "-steps", "100000", "-nats", server.URL())...)
		cmd.Env = append(os.Environ(), "RANKFOLD_JOB=heat", "RANKFOLD_SIZE=5", fmt.Sprint("RANKFOLD_RANK=", rank))
		members = append(members, start(t, cmd))
	}
	members[0].await("a few checkpoints", func() bool { return lastSaved() >= 30 })
	members[2].kill()
	before := lastSaved()
	members[0].await("more checkpoints", func() bool { return lastSaved() >= before+30 })
	for _, p := range members {
		p.kill()
	}

	saved := lastSaved()
	steps := saved + 25
	resumed := start(t, command(t, "heat", append(flags, "-n", "3", "-steps", strconv.Itoa(steps))...))
	if err := resumed.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, resumed.printed())
	}
	notice := fmt.Sprintf("resuming after step %d\n", saved)
	if !strings.Contains(resumed.printed(), notice) {
		t.Errorf("no %q in:\n%s", notice, resumed.printed())
	}
	checkHeat(t, strings.Replace(resumed.printed(), notice, "", 1), steps)

	file, err := os.Open(picture)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	img, err := png.Decode(file)
	must(t, err)
	hot, _, _, _ := img.At(0, 100).RGBA()
	cold, _, _, _ := img.At(319, 100).RGBA()
	if hot != 0xffff || cold != 0 {
		t.Errorf("the picture's left and right edges have the reds %#x and %#x", hot, cold)
	}
}

func TestTrainOutlivesItsRanks(t *testing.T) {
	const steps = "5000"
	_, want, _ := strings.Cut(output(t, "train", "-steps", steps), "weights")
	launcher := start(t, command(t, "train", "-n", "3", "-elastic", "-restarts", "1", "-steps", steps))
	launcher.await("a step", func() bool { return strings.Contains(launcher.printed(), "step 100") })
	ranks := childrenOf(t, childrenOf(t, launcher.Process.Pid)...) // below the launcher's agent
	must(t, syscall.Kill(ranks[0], syscall.SIGKILL))
	err := launcher.Wait()
	if err != nil || !strings.Contains(launcher.printed(), "replacing rank") || !strings.Contains(launcher.printed(), "weights"+want) {
		t.Errorf("got %v and:\n%s\nwant the weights%s", err, launcher.printed(), want)
	}
}

func childrenOf(t *testing.T, parents ...int) (children []int) {
	for _, parent := range parents {
		out, _ := exec.Command("pgrep", "-P", strconv.Itoa(parent)).Output() // it fails if there is none
		for field := range strings.FieldsSeq(string(out)) {
			pid, err := strconv.Atoi(field)
			must(t, err)
			children = append(children, pid)
		}
	}
	return children
}

func TestServiceGrowsAndOutlivesItsReplicas(t *testing.T) {
	server := natstest.Start(t, natstest.JetStream())
	var replicas []*process
	add := func(flags ...string) {
		replicas = append(replicas, start(t, command(t, "service", append(flags, "-nats", server.URL(), "-rounds", "10000")...)))
	}

	// The eldest replica prints. A round may repeat after a kill, but none is skipped or goes back.
	latest := -1
	awaitRounds := func(p *process) {
		p.await("two rounds", func() bool { return strings.Count(p.printed(), "round ") >= 2 })
	}
	checkRounds := func(p *process) {
		for line := range strings.Lines(p.printed()) {
			var round int
			_, err := fmt.Sscanf(line, "round %d:", &round)
			must(t, err)
			equal(t, line, roundLine(round))
			if round != latest && round != latest+1 {
				t.Errorf("round %d came after round %d", round, latest)
			}
			latest = round
		}
	}
	add()
	awaitRounds(replicas[0])
	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		metrics := freeAddress(t)
		add("-metrics", metrics)
		replicas[i].await("the newcomer's calls", func() bool { return statsAt(t, metrics).Calls > 30 })
		must(t, replicas[i].Process.Signal(signal))
		if err := replicas[i].Wait(); (err == nil) != (signal == syscall.SIGTERM) {
			t.Errorf("after %v: %v\n%s", signal, err, replicas[i].printed())
		}
		checkRounds(replicas[i])
		awaitRounds(replicas[i+1])
	}
	checkRounds(replicas[2])
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

// statsAt returns what a replica publishes with expvar, or nothing while it starts.
func statsAt(t *testing.T, address string) collective.Stats {
	var vars struct{ Rankfold collective.Stats }
	if response, err := http.Get("http://" + address + "/debug/vars"); err == nil {
		must(t, errors.Join(json.NewDecoder(response.Body).Decode(&vars), response.Body.Close()))
	}
	return vars.Rankfold
}

// A process is a running example, whose output and errors go to one file.
type process struct {
	*exec.Cmd
	t   *testing.T
	log string
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	must(t, log.Close())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	return &process{Cmd: cmd, t: t, log: log.Name()}
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may be dead already
	_ = p.Wait()         // which reports the kill
}

// printed returns the whole lines so far.
func (p *process) printed() string {
	text, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(text[:strings.LastIndexByte(string(text), '\n')+1])
}

func (p *process) await(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience / 2); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s:\n%s", what, p.printed())
		}
	}
}
