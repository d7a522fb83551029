package reliable

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

const patience = time.Minute

// A hub is a relay that loses only what is for ranks that it does not have.
type hub struct {
	ranks   sync.Map // of *Transport
	trouble error
}

func (h *hub) start(rank, size, frame int, events lane.Events) *Transport {
	t := New(h, Config{Rank: rank, Size: size, Frame: frame, Patience: patience, StreamPatience: patience / 4, Events: events})
	h.ranks.Store(rank, t)
	return t
}

func (h *hub) Send(peer int, message []byte) {
	if to, ok := h.ranks.Load(peer); ok {
		to.(*Transport).ReceiveMessage(exactCopy(message))
	}
}

func (h *hub) Flush(context.Context) error { return nil }
func (h *hub) Trouble() error              { return h.trouble }
func (h *hub) Usable() context.Context     { return context.Background() }

// Rules: WIRE-16.
func TestEndlessPiecesStayWithinAFrame(t *testing.T) {
	const frame, pieces = 32 << 10, 100
	transport := new(hub).start(0, 2, frame, make(losses))
	defer transport.Close(t.Context())
	l, _ := transport.Open(1, 7, lane.NewBell())
	for i, kind := range append(slices.Repeat([]Kind{Piece}, pieces), Frame) {
		packet := make([]byte, HeaderSize+pieceSize)
		(&Header{Prefix: 1, Kind: kind, Seq: uint64(i), Channel: 7}).Put(packet)
		transport.ReceiveMessage(packet)
	}
	if got := len(l.Peek()); got != frame {
		t.Errorf("the frame has %d bytes", got)
	}
}

type losses chan string

func (losses) Incoming(int, lane.Channel)  {}
func (l losses) Gone(peer int, how string) { l <- fmt.Sprint("rank ", peer, " ", how) }

// Rules: FAIL-3.
func TestAPeerThatAcknowledgesNothingIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, began := make(losses, 1), time.Now()
		transport := new(hub).start(0, 2, lane.MinFrame, lost)
		l, _ := transport.Open(1, 7, lane.NewBell())
		l.Reserve(1)
		l.Commit()
		transport.Close(t.Context())
		if how := <-lost; !strings.HasPrefix(how, "rank 1 acknowledged no data") || time.Since(began).Round(time.Second) != patience {
			t.Errorf("after %v: %s", time.Since(began), how)
		}
	})
}

func heap() int {
	runtime.GC()
	runtime.GC() // the first only ages the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Rules: WIRE-16.
func TestFramesThatNobodyAskedForTakeBoundedMemory(t *testing.T) {
	const frame = 32 << 10
	for name, flood := range map[string]struct{ packets, size, channels int }{
		"beyond a lane's credit": {4096, frame, 1},
		"large, on new channels": {4096, frame, 4096},
		"odd, on new channels":   {20_000, 4<<10 + 1, 20_000},
		"small, on new channels": {200_000, 1, 200_000},
	} {
		t.Run(name, func(t *testing.T) {
			transport, before := new(hub).start(0, 2, frame, make(losses)), heap()
			for i := range flood.packets {
				h := Header{Kind: Frame, Early: true, Seq: uint64(i) * span(flood.size), Channel: uint64(i % flood.channels)}
				transport.ReceivePacket(1, h, NewBuffer(flood.size), nil)
			}
			if grown := heap() - before; grown > tuning.NATSEarly*3/2 {
				t.Errorf("the heap grew by %d MiB", grown>>20)
			}
			transport.Close(t.Context())
		})
	}
}

// Rules: FAIL-4.
func TestARankThatCannotSendReportsItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, offline := make(losses, 1), &hub{trouble: errors.New("offline")}
		transport := offline.start(0, 2, lane.MinFrame, lost)
		l, _ := transport.Open(1, 7, lane.NewBell())
		l.Reserve(1)
		l.Commit()
		transport.Close(t.Context())
		if how := <-lost; how != "rank 0 could send no data for 1m0s (offline)" {
			t.Error(how)
		}
	})
}

// Rules: FAIL-3.
func TestASuspectIsReportedOnlyIfItDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, shared := make(losses, 2), new(hub)
		transport, alive := shared.start(0, 3, lane.MinFrame, lost), shared.start(1, 3, lane.MinFrame, lost)
		transport.Suspect(1)
		transport.Suspect(2)
		time.Sleep(2 * answerTime)
		if len(lost) != 1 || <-lost != "rank 2 ended without leaving the job" {
			t.Error("rank 2, and no other, should have been reported")
		}
		transport.Abandon(2)
		transport.Close(t.Context())
		alive.Close(t.Context())
	})
}
