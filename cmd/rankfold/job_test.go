package main_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// sameBits requires each job to give the results of one rank on the CPU.
func sameBits(s shell, jobs ...string) {
	s.run(0, "gen wide --count 100003 --type float32 --nans 0.001 -o in.npy")
	const reduce, prefix = "reduce in.npy --op sum-ignore-nan ", "prefix in.npy --op sum-ignore-nan -o "
	want := s.ask(reduce)
	if last := s.ask(prefix + "want.npy"); last != want || want.Missing == 0 {
		s.Errorf("the last prefix is %+v, and the reduction %+v", last, want)
	}
	for _, job := range jobs {
		if got := s.ask(reduce + job); got != want {
			s.Errorf("reduce %s: got %+v, want %+v", job, got, want)
		}
		if got := s.ask(prefix + "got.npy " + job); got != want || !bytes.Equal(s.read("got.npy"), s.read("want.npy")) {
			s.Errorf("prefix %s: other bits, ending in %+v", job, got)
		}
	}
	if got := s.given(s.read("in.npy")).ask("reduce - --op sum-ignore-nan " + jobs[0]); got != want {
		s.Errorf("standard input: got %+v, want %+v", got, want)
	}
}

func TestSameBitsInEveryJob(t *testing.T) {
	sameBits(newShell(t), "-n 3", "-n 2 --block 0", "-n 5 --block 1", "-n 3 --block 1000 --transport nats", "--block 7 --device auto")
}

func TestSameBitsOnTheGPU(t *testing.T) {
	device, s := gputest.Open(t), newShell(t)
	sameBits(s, "-n 3 --device gpu", "--device gpu", "-n 2 --block 1 --device gpu", "-n 2 --block 70000 --transport nats --device gpu")
	const toCSV = "prefix in.npy --op max-ignore-nan -o "
	s.run(0, toCSV+"want.csv")
	s.run(0, toCSV+"got.csv -n 2 --device gpu")
	if !bytes.Equal(s.read("got.csv"), s.read("want.csv")) {
		t.Error("another CSV file")
	}
	stdout, _ := s.run(0, "verify --quick --device gpu")
	s.contains(stdout, "1 on GPUs", "Every bit is right")
	stdout, _ = s.run(0, "info")
	s.contains(stdout, device.Name(), device.UUID())
}

func TestWithoutAGPU(t *testing.T) {
	s := newShell(t).with("CUDA_VISIBLE_DEVICES=", "RANKFOLD_DEVICE=", "RANKFOLD_CPU=go").given([]byte("1\n2\n"))
	s.fails(1, "no GPU", "reduce - --device gpu -n 3")
	if got := s.ask("reduce -"); got.Value != "3" {
		t.Errorf("got %+v", got)
	}
	stdout, _ := s.run(0, "info")
	s.contains(stdout, "CPU features", "CPU kernels   go\n", "no GPU")
}

func TestOwnServer(t *testing.T) {
	s, server := newShell(t).given([]byte("1\n2\n")), natstest.Start(t, natstest.Token("hunter2"))
	url := func(token string) string { return strings.Replace(server.URL(), "://", "://"+token+"@", 1) }
	got := s.ask("reduce - -n 2 --transport nats --nats " + url("hunter2"))
	statistics, err := server.NATS().Varz(nil)
	s.check(err)
	if got.Value != "3" || statistics.InMsgs == 0 {
		t.Errorf("got %+v, with %d messages through the server", got, statistics.InMsgs)
	}
	if _, stderr := s.run(1, "reduce - -n 3 --nats "+url("hunter3")); strings.Count(stderr, "rankfold: ") != 1 || strings.Contains(stderr, "hunter") {
		t.Errorf("want one error and no secret: %s", stderr)
	}
}

func TestRanksStartedByHand(t *testing.T) {
	s, server := newShell(t), natstest.Start(t)
	s.run(0, "gen keys --count 1000 -o in.npy")
	elsewhere := newShell(t)
	elsewhere.run(0, "gen keys --count 1000 --seed 1 -o in.npy")
	for name, test := range map[string]struct {
		line, lastDir  string
		status         int
		stdout, stderr string
	}{
		"sum":      {"reduce in.npy", s.dir, 0, "499500\n", ""},
		"missing":  {"reduce absent.npy", s.dir, 1, "", "no such file"},
		"usage":    {"reduce in.npy --column x", s.dir, 2, "", "no names"},
		"unshared": {"reduce in.npy", elsewhere.dir, 1, "", "rank 2: ranks disagree: in.npy is not the file that rank 0 sees"},
	} {
		var ranks [3]*process
		for rank := range ranks {
			ranks[rank] = s.with(fmt.Sprint("RANKFOLD_RANK=", rank), "RANKFOLD_SIZE=3", "RANKFOLD_JOB="+name, "RANKFOLD_NATS_URL="+server.URL()).command(test.line)
			if rank == 2 {
				ranks[rank].Dir = test.lastDir
			}
			s.check(ranks[rank].Start())
		}
		for rank, p := range ranks {
			if status := p.wait(); status != test.status || rank > 0 && p.stdout.Len()+p.stderr.Len() > 0 {
				t.Errorf("%s: rank %d exited with %d: %s%s", name, rank, status, &p.stdout, &p.stderr)
			}
		}
		s.contains(ranks[0].stdout.String(), test.stdout)
		s.contains(ranks[0].stderr.String(), test.stderr)
	}
	s.with("RANKFOLD_RANK=0", "RANKFOLD_SIZE=3", "RANKFOLD_JOB=j", "RANKFOLD_NATS_URL="+server.URL()).fails(2, "one of 3 ranks", "reduce in.npy -n 2")
}

func TestVerify(t *testing.T) {
	s := newShell(t)
	stdout, _ := s.run(0, "verify --quick -n 2")
	s.contains(stdout, "2 ranks", "\nexact-sum ", "Every bit is right")
}

func TestDiff(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen wide --count 1000 -o in.npy")
	s.with("RANKFOLD_TRACE=a").run(0, "prefix in.npy -o out.npy")
	s.with("RANKFOLD_TRACE=b").run(0, "prefix in.npy -o out.npy -n 3 --block 1")
	s.with("RANKFOLD_TRACE=c").run(0, "prefix out.npy -o out.npy -n 2")
	stdout, _ := s.run(0, "diff a b")
	s.contains(stdout, "the same. Calls compared: 1.")
	stdout, _ = s.run(1, "diff a c")
	s.contains(stdout, "prefix.go:", "PrefixReduce", "input already differed")
	s.fails(1, "d holds no trace", "diff a d")

	s.with("RANKFOLD_TRACE=a/job-2").run(0, "reduce in.npy")
	_, stderr := s.run(1, "diff a b")
	s.contains(stderr, "b/job-2 holds no trace")
	s.with("RANKFOLD_TRACE=b/job-2").run(0, "reduce out.npy")
	stdout, _ = s.run(1, "diff a b")
	s.contains(stdout, "the same.", "Job 2:", "input already differed")

	// A difference that has had no effect does not hide the next job's.
	s.run(0, "prefix in.npy --op max -o highs.npy")
	s.with("RANKFOLD_TRACE=a").run(0, "reduce in.npy --op max")
	s.with("RANKFOLD_TRACE=b").run(0, "reduce highs.npy --op max")
	stdout, _ = s.run(1, "diff a b")
	s.contains(stdout, "Its result was the same.", "Job 2:")
	s.with("RANKFOLD_TRACE=b/job-2").run(0, "reduce in.npy")
	stdout, _ = s.run(1, "diff a b")
	s.contains(stdout, "Job 2:\nThe runs are the same.")
}

func TestBenchCommitsOnTheLaunchersServer(t *testing.T) {
	s := newShell(t)
	stdout, _ := s.run(0, "bench commit -n 3 --sizes 8,100KiB --block 7 --json")
	if strings.Count(stdout, `"wrong":0`) != 2 {
		t.Errorf("got %s", stdout)
	}
}
