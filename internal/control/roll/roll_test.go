package roll

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
)

func keep(t *testing.T, b bus.Bus, job string) *Keeper {
	k, err := Keep(b, job)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// watch returns a function that returns the exits heard since its last call.
func watch(t *testing.T, b bus.Bus, job string) func() []string {
	heard := make(chan string, 16)
	cancel, err := WatchExits(b, job, func(member string) { heard <- member })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cancel)
	return func() (members []string) {
		synctest.Wait()
		for len(heard) > 0 {
			members = append(members, <-heard)
		}
		return members
	}
}

func TestExitsAreHeardAtOnceAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := new(bus.Memory)
		k, early, stranger := keep(t, b, "job"), watch(t, b, "job"), watch(t, b, "other")
		members := []string{k.Enrol(), k.Enrol()}
		for _, member := range members {
			k.Exited(member)
			if got := early(); !slices.Equal(got, []string{member}) {
				t.Errorf("heard of %q, want %q", got, member)
			}
		}
		time.Sleep(time.Minute)
		late := watch(t, b, "job")
		time.Sleep(period)
		if got := late(); !slices.Equal(got, members) {
			t.Errorf("a late member heard of %q, want %q", got, members)
		}
		if got := append(early(), stranger()...); got != nil {
			t.Errorf("also heard of %q", got)
		}
	})
}

func TestKeeperFollowsItsOwnMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := new(bus.Memory)
		k := keep(t, b, "job")
		member := k.Enrol()
		for _, c := range []struct {
			member   string
			finished bool
			want     State
		}{{member, false, Unfinished}, {member, true, Finished}, {member, false, Unfinished}, {"stranger", true, Silent}} {
			Report(t.Context(), b, "job", Progress{Member: c.member, Finished: c.finished})
			if got := k.FinalState(c.member); got != c.want {
				t.Errorf("%+v: got %v", c, got)
			}
		}
	})
}
