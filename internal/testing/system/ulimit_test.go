package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func init() {
	programs["all-to-all"] = allToAll
	programs["churn"] = churn
	programs["hoard"] = hoard
	for name, resource := range map[string]int{"TEST_ULIMIT_N": syscall.RLIMIT_NOFILE, "TEST_ULIMIT_F": syscall.RLIMIT_FSIZE} {
		if most := setting(name); most > 0 {
			if err := setLimit(resource, most); err != nil {
				panic(err)
			}
		}
	}
}

func setLimit(resource, most int) error {
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: uint64(most), Max: uint64(most)})
}

// startLimited starts ranks as a user other than root, who is exempt from some limits.
func startLimited(t *testing.T, program string, size int, env ...string) (group, *natstest.Server) {
	needLinux(t)
	if os.Geteuid() == 0 {
		env = append(env, "TEST_USER=65533") // nobody's other processes would count against the limits
	}
	server := natstest.Start(t)
	return plan{program: program, size: size, nats: server.Address(), env: env}.startAll(t), server
}

// allToAll has every rank open a lane to every other, on TEST_TEAMS teams at once.
func allToAll(ctx context.Context, team *collective.Team) (err error) {
	teams := make([]*collective.Team, setting("TEST_TEAMS"))
	for i := range teams {
		if teams[i], err = team.Dup(ctx); err != nil {
			return err
		}
	}
	const each = 1024
	return inParallel(len(teams), func(i int) error {
		n := each * team.Size()
		got := make([]float64, n)
		if err := collective.AllToAll(ctx, teams[i], got, values(team.Rank(), n)); err != nil {
			return err
		}
		for j := range got {
			if err := same("element", j, got[j], value(j/each, team.Rank()*each+j%each)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestRanksOpenMoreLanesAtOnceThanTheyHaveDescriptors(t *testing.T) {
	size, env := 12, []string{"TEST_ULIMIT_N=48", "TEST_TEAMS=8"}
	if isLong() {
		size, env = 128, []string{"TEST_ULIMIT_N=1024", "TEST_TEAMS=1"}
	}
	ranks, server := startLimited(t, "all-to-all", size, env...)
	ranks.finish()
	if carried := bytesThrough(t, server); carried > size*size*8<<10/2 {
		t.Errorf("NATS carried %d bytes", carried)
	}
}

func TestArraysMayOutnumberDescriptors(t *testing.T) {
	ranks, _ := startLimited(t, "first-gets", 2, "TEST_ULIMIT_N=128", "TEST_ARRAYS=300")
	ranks.finish()
}

func TestALimitOnFileSizesFailsNoJob(t *testing.T) {
	for name, most := range map[string]int{"below a lane": 100 << 10, "below an array": 2 << 20} {
		t.Run(name, func(t *testing.T) {
			for _, program := range []string{"once", "arrays"} {
				ranks, _ := startLimited(t, program, 2, fmt.Sprint("TEST_ULIMIT_F=", most), "TEST_MIB=8")
				ranks.finish()
			}
		})
	}
}

// limitAddresses leaves this process room for so many more bytes.
func limitAddresses(room int) error { return setLimit(syscall.RLIMIT_AS, status("VmSize")<<10+room) }

// churn makes and frees arrays that add up to many times what ulimit -v allows: of one
// size, of growing sizes, and then some that each need most of it.
func churn(ctx context.Context, team *collective.Team) error {
	const mib = 1 << 20
	if err := limitAddresses(2048 * mib); err != nil {
		return err
	}
	var sizes []int
	for turn := range 100 {
		sizes = append(sizes, (64+max(turn-50, 0)*4)*mib)
	}
	for turn, size := range append(sizes, 1300*mib, 1400*mib, 1300*mib) {
		array, err := collective.NewArray[byte](ctx, team, size)
		if err != nil {
			return fmt.Errorf("turn %d: %w", turn, err)
		}
		if err := array.Free(ctx); err != nil {
			return err
		}
	}
	return nil
}

func TestFreedArraysDoNotUseUpALimitedAddressSpace(t *testing.T) {
	ranks, _ := startLimited(t, "churn", 1)
	ranks.finish()
}

func hoard(ctx context.Context, team *collective.Team) error {
	if err := limitAddresses(1 << 30); err != nil {
		return err
	}
	_, err := collective.NewArray[byte](ctx, team, 2<<30)
	if err == nil {
		return errors.New("the array was granted")
	}
	return err
}

func TestAnArrayBeyondTheAddressSpaceNamesTheLimit(t *testing.T) {
	ranks, _ := startLimited(t, "hoard", 1)
	if r := ranks[0].await("done"); !strings.Contains(r.Error, "ulimit -v") {
		t.Errorf("got %q", r.Error)
	}
}
