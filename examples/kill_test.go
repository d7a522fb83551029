package examples_test

import (
	"fmt"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func TestHeatResumesOnOtherRanks(t *testing.T) { killAndResumeHeat(t, "cpu") }

func TestHeatResumesOnGPU(t *testing.T) {
	gputest.Open(t)
	killAndResumeHeat(t, "gpu")
}

func killAndResumeHeat(t *testing.T, device string) {
	server, dir := natstest.Start(t), t.TempDir()
	picture := filepath.Join(t.TempDir(), "heat.png")
	flags := []string{"-device", device, "-checkpoints", dir, "-every", "10", "-o", picture}
	lastSaved := func() (step int) {
		entries, err := os.ReadDir(dir)
		must(t, err)
		for _, entry := range entries {
			if n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "heat-"), ".npy")); err == nil {
				step = max(step, n)
			}
		}
		return step
	}

	var ranks []*process
	for rank := range 5 {
		cmd := command(t, "heat", append(flags, "-steps", "100000", "-nats", server.URL())...)
		cmd.Env = append(os.Environ(), "RANKFOLD_JOB=heat", "RANKFOLD_SIZE=5", fmt.Sprint("RANKFOLD_RANK=", rank))
		ranks = append(ranks, start(t, cmd))
	}
	ranks[0].await("a few checkpoints", func() bool { return lastSaved() >= 30 })
	must(t, ranks[2].Process.Kill())
	for rank, p := range ranks {
		if err := p.Wait(); err == nil || rank != 2 && !strings.Contains(p.printed(), "rank 2") {
			t.Errorf("rank %d ended with %v, and did not name the killed rank:\n%s", rank, err, p.printed())
		}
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

func TestServiceJoinsAgain(t *testing.T) {
	server := natstest.Start(t)
	replica := func(n int) *process {
		return start(t, command(t, "service", "-nats", server.URL(), "-replica", strconv.Itoa(n), "-replicas", "3", "-rounds", "10000"))
	}
	replicas := []*process{replica(0), replica(1), replica(2)}

	// Rounds never go back. One may repeat, if replica 0 alone had finished it when it died.
	latest := -1
	awaitRounds := func() {
		p := replicas[0]
		from := len(p.printed())
		p.await("two more rounds", func() bool { return strings.Count(p.printed()[from:], "round ") >= 2 })
		for line := range strings.Lines(p.printed()[from:]) {
			var round int
			if _, err := fmt.Sscanf(line, "round %d:", &round); err == nil {
				equal(t, line, roundLine(round))
				if round < latest {
					t.Errorf("round %d came after round %d", round, latest)
				}
				latest = round
			}
		}
	}
	awaitRounds()
	for _, victim := range []int{2, 0} { // replica 0 is also where the others meet
		witness := replicas[1]
		from := len(witness.printed())
		must(t, replicas[victim].Process.Kill())
		_ = replicas[victim].Wait() // which reports the kill
		witness.await("the loss", func() bool { return strings.Contains(witness.printed()[from:], fmt.Sprint("rank ", victim)) })
		replicas[victim] = replica(victim)
		awaitRounds()
	}
	for n, p := range replicas {
		must(t, p.Process.Signal(syscall.SIGTERM))
		if err := p.Wait(); err != nil {
			t.Errorf("replica %d: %v\n%s", n, err, p.printed())
		}
	}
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
