package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/spec/reference"
)

const (
	lateness = 5 * time.Second
	// period is that of the large inputs. As a power of two, it makes their sums cheap to check.
	period = 1 << 10
)

// peakDuring reports by how much call raises the process's peak memory.
func peakDuring(call func() error) error {
	before := measure()
	err := call()
	say("measured", report{Usage: usage{PeakKiB: measure().PeakKiB - before.ResidentKiB}})
	return err
}

// large sums TEST_MIB of each rank's, element by element.
func large(ctx context.Context, team *collective.Team) error { return sumLarge(ctx, team, 0) }

func lateEach(ctx context.Context, team *collective.Team) error { return sumLarge(ctx, team, lateness) }

func sumLarge(ctx context.Context, team *collective.Team, late time.Duration) error {
	// The data is off the heap, where it would let as much garbage pile up between collections.
	a, err := collective.NewArray[float64](ctx, team, team.Size()*setting("TEST_MIB")<<20/8)
	if err != nil {
		return err
	}
	data, pattern := a.Local(), values(team.Rank(), period)
	for piece := range slices.Chunk(data, period) {
		copy(piece, pattern)
	}
	if team.Rank() == 1 {
		time.Sleep(late)
	}
	if err := peakDuring(func() error { return collective.AllReduceEach(ctx, team, data, data, collective.Sum) }); err != nil {
		return err
	}
	want, column := make([]float64, period), make([]float64, team.Size())
	for i := range want {
		for rank := range column {
			column[rank] = value(rank, i)
		}
		want[i] = reference.Fold(column, add)
	}
	for piece := range slices.Chunk(view.Bytes(data), 8*period) {
		if !bytes.Equal(piece, view.Bytes(want)) {
			return errWrong
		}
	}
	return nil
}

// lateArray reduces and scans a cyclic array of TEST_MIB in all, to which rank 1 comes late.
func lateArray(ctx context.Context, team *collective.Team) error {
	n, pattern := setting("TEST_MIB")<<20/8, values(0, period)
	a, err := collective.NewArray[float64](ctx, team, n, collective.BlockSize(1))
	if err != nil {
		return err
	}
	if err := a.Fill(func(i int) float64 { return pattern[i%period] }); err != nil {
		return err
	}
	if team.Rank() == 1 {
		time.Sleep(lateness)
	}
	return peakDuring(func() error {
		want := reference.Fold(slices.Repeat([]float64{reference.Fold(pattern, add)}, n/period), add)
		sum, err := collective.AllReduce(ctx, a, collective.Sum)
		if err != nil {
			return err
		}
		var last [1]float64
		err = errors.Join(collective.PrefixReduce(ctx, a, a, collective.Sum), a.Get(ctx, last[:], n-1))
		return errors.Join(err, same("AllReduce", 0, sum, want), same("PrefixReduce", n-1, last[0], want))
	})
}

// The calls are larger than the 64 MiB that a NATS server or client holds for a slow reader.
//
// Rules: FAIL-2, WIRE-10.
func TestALateRankLosesNothingAndCostsBoundedMemory(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, program := range []string{"late-each", "late-array"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			size := "TEST_MIB=256"
			if isRaceBuild() {
				size = "TEST_MIB=32"
			}
			server := natstest.Start(t)
			ranks := plan{program: program, size: 3, nats: server.Address(), transport: "nats", env: []string{size}}.startAll(t)
			for _, r := range ranks.await("measured") {
				t.Logf("rank %d: the peak rose by %d MiB", r.Rank, r.Usage.PeakKiB>>10)
				if r.Usage.PeakKiB > 64<<10 && !isRaceBuild() {
					t.Errorf("rank %d: that is more than 64 MiB", r.Rank)
				}
			}
			ranks.finish()
			if dropped := server.NATS().NumSlowConsumers(); dropped > 0 {
				t.Errorf("the server dropped %d slow readers", dropped)
			}
		})
	}
}

// bytesThrough returns how much the ranks have published.
func bytesThrough(t testing.TB, server *natstest.Server) int {
	t.Helper()
	stats, err := server.NATS().Varz(nil)
	must(t, err)
	return int(stats.InBytes)
}

// Rules: WIRE-12.
func TestSharedMemoryIsForOneUserAndFallsBackToNATS(t *testing.T) {
	needLinux(t)
	const nobody, mib = "TEST_USER=65534", "TEST_MIB=4"
	for name, test := range map[string]struct {
		env    []string // of rank 1
		shared bool
	}{
		"one user":          {nil, true},
		"another user":      {[]string{nobody}, false},
		"one rank declines": {[]string{"RANKFOLD_TRANSPORT=nats"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if slices.Contains(test.env, nobody) && os.Geteuid() != 0 {
				t.Skip("needs root, to become another user")
			}
			server := natstest.Start(t)
			noLinks := fmt.Sprint("RANKFOLD_PORTS=", server.NATS().Addr().(*net.TCPAddr).Port) // which is taken
			p := plan{program: "large", size: 2, nats: server.Address(), env: []string{mib, noLinks}}
			first := p.start(t, 0)
			p.env = append(p.env, test.env...)
			group{first, p.start(t, 1)}.finish()
			if carried := bytesThrough(t, server); carried < 1<<20 != test.shared {
				t.Errorf("NATS carried %d bytes", carried)
			}
		})
	}
}

// Rules: WIRE-13.
func TestA64MiBDevShmIsEnough(t *testing.T) {
	slow(t)
	h := newHosts(t, 1)[0]
	_, address := startCluster(t, []*host{h})
	for _, program := range []string{"large", "arrays"} {
		plan{program: program, size: 2, nats: address, host: h, env: []string{"TEST_MIB=128"}}.startAll(t).finish()
	}
	var carried int
	_, counters, _ := strings.Cut(h.shell("cat /proc/net/dev"), "lo:")
	if _, err := fmt.Sscan(counters, &carried); err != nil || carried > 8<<20 {
		t.Errorf("the network carried %d bytes (%v)", carried, err)
	}
}

// arrays fills an array of TEST_MIB on each rank, and reads the far end of its neighbour's part.
func arrays(ctx context.Context, team *collective.Team) error {
	each := setting("TEST_MIB") << 20 / 8
	a, err := collective.NewArray[int](ctx, team, each*team.Size())
	if err != nil {
		return err
	}
	copy(a.Local(), slices.Repeat([]int{1}, each))
	sum, err := collective.AllReduce(ctx, a, collective.Sum)
	if err != nil {
		return err
	}
	theirs := make([]int, each)
	if err := a.Get(ctx, theirs, (team.Rank()+1)%team.Size()*each); err != nil {
		return err
	}
	if sum != a.Len() || slices.Contains(theirs, 0) {
		return errWrong
	}
	return nil
}

// Rules: WIRE-13.
func TestAnInterruptedOrKilledJobLeavesNothingBehind(t *testing.T) {
	slow(t)
	h, temporary := newHost(t, "host"), t.TempDir()
	leftovers := func() string { return h.shell("ls -A /dev/shm; ls -A %q; tail -n +2 /proc/net/unix", temporary) }
	p := plan{program: "launcher", size: 2, host: h, env: []string{"TEST_LAUNCH=busy", "TMPDIR=" + temporary}}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		launcher := p.start(t, 0)
		ranks := launcher.awaitRanks(2)
		if !strings.Contains(leftovers(), "@rankfold-") {
			t.Fatal("the ranks share no memory")
		}
		if signal == syscall.SIGKILL {
			must(t, errors.Join(syscall.Kill(ranks[0], signal), syscall.Kill(ranks[1], signal)))
		}
		launcher.signal(signal)
		eventually(t, "everything to be gone", func() bool { return leftovers() == "" })
	}
	p.env[0] = "TEST_LAUNCH=once"
	if r := p.start(t, 0).await("launched"); r.Error != "" {
		t.Errorf("the next run: %s", r.Error)
	}
}
