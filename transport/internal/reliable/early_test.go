package reliable

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
)

// crowd is the size of a job in which a peer's allowance is 8 KiB.
const crowd = 4097

// sendOnEach commits a frame on each channel from first up to end, and drops the channel.
func sendOnEach(from *Transport, first, end lane.Channel) {
	for channel := first; channel < end; channel++ {
		l, _ := from.Open(1, channel, lane.NewBell())
		l.Reserve(1 << 10)
		l.Commit()
		from.Drop(channel)
	}
	synctest.Wait()
}

// waiting returns how many lanes a transport has from rank 0.
func waiting(t *Transport) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.peerAt(0).lanes)
}

// Rules: WIRE-10, WIRE-16.
func TestAnAllowanceIsKeptToAndComesBack(t *testing.T) {
	const fit, batch = 4, 20
	synctest.Test(t, func(t *testing.T) {
		shared := new(hub)
		from, to := shared.start(0, crowd, lane.MinFrame, make(losses)), shared.start(1, crowd, lane.MinFrame, make(losses))
		for first := lane.Channel(0); first < 3*batch; first += batch {
			sendOnEach(from, first, first+batch)
			time.Sleep(2 * patience)
			if got := waiting(to); got != fit {
				t.Errorf("%d frames came early, want %d", got, fit)
			}
			for channel := first; channel < first+batch; channel += 2 {
				l, _ := to.Open(0, channel, lane.NewBell())
				if time.Sleep(time.Second); l.Peek() == nil {
					t.Errorf("channel %d has no frame", channel)
				}
				to.Drop(channel)
				to.Drop(channel + 1)
			}
			time.Sleep(time.Second)
		}
		from.Close(t.Context())
		to.Close(t.Context())
	})
}

// Rules: WIRE-10.
func TestCloseWaitsForHeldFramesOnlyWhileTheirReaderStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, began := new(hub), time.Now()
		from, to := shared.start(0, crowd, lane.MinFrame, make(losses)), shared.start(1, crowd, lane.MinFrame, make(losses))
		sendOnEach(from, 0, 20)
		time.AfterFunc(time.Hour, func() { to.Close(t.Context()) })
		if from.Close(t.Context()); time.Since(began).Round(time.Second) != time.Hour {
			t.Errorf("Close took %v", time.Since(began))
		}
	})
}
