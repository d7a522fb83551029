package reliable

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
)

// A recorder is a hub that writes down its messages as the specification shows them.
type recorder struct {
	hub
	mu    sync.Mutex
	lines []string
}

func (r *recorder) Send(peer int, m []byte) {
	line := fmt.Sprintf("%d to %d: %x %x %x %x %x %x %x %x %x", 1-peer, peer, m[:4], m[4:5], m[5:6], m[6:8], m[8:16], m[16:24], m[24:32], m[32:40], m[40:])
	r.mu.Lock()
	r.lines = append(r.lines, strings.TrimSpace(line))
	r.mu.Unlock()
	r.hub.Send(peer, m)
}

// Rules: WIRE-8, WIRE-10.
func TestPacketsAreThoseOfTheSpecification(t *testing.T) {
	page, err := os.ReadFile("../../../spec/wire-lanes.md")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var relay recorder
		var ranks [2]*Transport
		var lanes [2]lane.Lane
		for rank := range ranks {
			ranks[rank] = New(&relay, Config{Rank: rank, Size: 2, Frame: lane.MinFrame, Patience: patience, Events: make(losses)})
			relay.ranks.Store(rank, ranks[rank])
			lanes[rank], _ = ranks[rank].Open(1-rank, 3, lane.NewBell())
		}
		for i, frame := range []string{"hi", "ok"} {
			copy(lanes[1-i].Reserve(len(frame)), frame)
			lanes[1-i].Commit()
			synctest.Wait()
			lanes[i].Release()
		}
		time.Sleep(2 * tickPeriod)
		ranks[1].Close(t.Context())
		if got := "```packets\n" + strings.Join(relay.lines, "\n") + "\n```"; !strings.Contains(string(page), got) {
			t.Errorf("the specification does not have:\n%s", got)
		}
		ranks[0].Close(t.Context())
	})
}
