package shm

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
)

func open(t *testing.T, from *Transport, peer int, channel lane.Channel) (lane.Lane, *lane.Waiter) {
	t.Helper()
	waiter := &lane.Waiter{Bell: lane.NewBell()}
	l, err := from.Open(peer, channel, waiter.Bell)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { from.Drop(channel) })
	return l, waiter
}

func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// Rules: WIRE-10.
func TestWhatIsCommittedToAStoppedPeerArrivesAfterClose(t *testing.T) {
	a, b, _ := pair(t)
	if err := a.Verify(patience(t), 1, testSession); err != nil {
		t.Fatal(err)
	}
	b.mu.Lock() // stops its reader at the next note
	const channels = 1000
	var committed []lane.Channel
	for channel := range lane.Channel(channels) {
		l, _ := open(t, a, 1, channel)
		if frame := l.Reserve(1); frame != nil {
			frame[0] = byte(channel)
			l.Commit()
			committed = append(committed, channel)
		}
		a.Drop(channel)
	}
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, _, err := a.Import(brief, 1, proofID)
	a.Close(t.Context())
	b.mu.Unlock()

	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an import returned %v", err)
	}
	if len(committed) == 0 || len(committed) > 16 {
		t.Fatalf("%d descriptors were in flight", len(committed))
	}
	for _, channel := range committed {
		l, waiter := open(t, b, 0, channel)
		if frame, err := waiter.Peek(patience(t), l); err != nil || frame[0] != byte(channel) {
			t.Fatalf("channel %d: got %v, %v", channel, frame, err)
		}
	}
}

func TestAClosingPeerWakesTheReadersThatItHadNoRoomToWake(t *testing.T) {
	a, b, _ := pair(t)
	var writers []lane.Lane
	var bells []lane.Bell
	for channel := range lane.Channel(50) {
		writer, reader, bell := connect(t, a, b, channel)
		reader.Watch()
		writers, bells = append(writers, writer), append(bells, bell)
	}
	b.mu.Lock() // stops its reader at the next note
	for i, writer := range writers {
		if len(bells[i]) > 0 {
			<-bells[i]
		}
		writer.Reserve(1)
		writer.Commit()
	}
	a.Close(t.Context())
	b.mu.Unlock()
	ctx := patience(t)
	for i, bell := range bells {
		select {
		case <-bell:
		case <-ctx.Done():
			t.Fatalf("reader %d still sleeps", i)
		}
	}
}

// connect returns a lane from a to b that has carried a frame, and the bell of its reader.
func connect(t *testing.T, a, b *Transport, channel lane.Channel) (writer, reader lane.Lane, bell lane.Bell) {
	t.Helper()
	writer, writing := open(t, a, 1, channel)
	reader, reading := open(t, b, 0, channel)
	if _, err := writing.Reserve(patience(t), writer, 1); err != nil {
		t.Fatal(err)
	}
	writer.Commit()
	if _, err := reading.Peek(patience(t), reader); err != nil {
		t.Fatal(err)
	}
	reader.Release()
	return writer, reader, reading.Bell
}

func TestAWakeUpAllocatesNothing(t *testing.T) {
	a, b, _ := pair(t)
	writer, reader, bell := connect(t, a, b, 7)
	allocations := testing.AllocsPerRun(200, func() {
		reader.Peek()
		reader.Watch()
		writer.Reserve(1)
		writer.Commit()
		<-bell
		reader.Release()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
