//go:build linux

package tcp

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

func (r *rank) borrower() lane.Borrower { return r.lane.(lane.Borrower) }

// lend is send for one frame that stays in memory of the test's own, which it returns.
func (r *rank) lend(t *testing.T, size int) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := r.waiter.Reserve(ctx, r.lane, size)
	must(t, err)
	src := make([]byte, size)
	_, _ = r.written.Read(src)
	r.borrower().CommitFrom(src)
	return src
}

func (r *rank) peek(t *testing.T) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	frame, err := r.waiter.Peek(ctx, r.lane)
	must(t, err)
	return frame
}

func startLinked(t *testing.T, frame int, settings env.Links) (a, b *rank) {
	a, b = startTwo(t, reliable.Config{Frame: frame}, settings, settings)
	awaitLink(t, a, b)
	swap(t, a, b, 1) // so that no later frame is early
	return a, b
}

func TestOnlyTheAimedFrameArrivesInPlace(t *testing.T) {
	eachCipher(t, func(t *testing.T, settings env.Links) {
		const size = tuning.LeastLent
		a, b := startLinked(t, size, settings)
		dst := make([]byte, size)
		b.borrower().Aim(dst)
		first := a.lend(t, size)
		a.lend(t, size)
		if frame := b.peek(t); &frame[0] != &dst[0] {
			t.Error("the frame arrived in the lane's buffer")
		}
		b.receive(t, size, size)
		a.lend(t, size)
		b.receive(t, size)
		if !bytes.Equal(dst, first) {
			t.Error("a later frame was written over the aimed one")
		}
	})
}

func TestWithdrawKeepsAFrameThatHasArrived(t *testing.T) {
	const size = tuning.LeastLent
	a, b := startLinked(t, size, plain)
	dst := make([]byte, size)
	b.borrower().Aim(dst)
	a.send(t, size)
	b.peek(t)
	b.borrower().Withdraw()
	clear(dst)
	b.receive(t, size)
}

func TestWithdrawKeepsAFrameThatIsArriving(t *testing.T) {
	data := make([]byte, stagingSize+tuning.LeastLent)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	packet := packetOf(reliable.Header{Kind: reliable.Frame}, data)
	for _, cut := range []int{reliable.HeaderSize, reliable.HeaderSize + 1, stagingSize, len(packet) - 1} {
		dst := make([]byte, len(data))
		var got []byte
		r := packetReader{
			frame: len(data), placeFor: func(reliable.Header) []byte { return dst },
			deliver: func(_ reliable.Header, buffer *reliable.Buffer, _ []byte) { got = buffer.Bytes() },
		}
		must(t, feed(&r, packet[:cut], len(packet)))
		r.withdraw()
		clear(dst)
		must(t, feed(&r, packet[cut:], len(packet)))
		if !bytes.Equal(got, data) || slices.Max(dst) != 0 {
			t.Errorf("withdrawn after %d bytes, the frame is wrong or went on in place", cut)
		}
	}
}

// The receiver reads nothing, so some frames are in the socket, one is half written and the rest wait.
func TestGiveBackLeavesNothingToRead(t *testing.T) {
	for name, breaks := range map[string]bool{"the link holds": false, "the link breaks": true} {
		t.Run(name, func(t *testing.T) {
			eachCipher(t, func(t *testing.T, settings env.Links) {
				const size = 2 << 20
				a, b := startLinked(t, size, settings)
				sizes := slices.Repeat([]int{size}, lane.Depth)
				deaf := b.streamTo(a)
				deaf.reading.Lock()
				var lent [][]byte
				for range sizes {
					lent = append(lent, a.lend(t, size))
				}
				a.borrower().GiveBack()
				for _, src := range lent {
					clear(src)
				}
				if breaks {
					a.streamTo(b).close(errClosed)
				}
				deaf.reading.Unlock()
				b.receive(t, sizes...)
			})
		})
	}
}

func TestBorrowingOverLinksThatComeAndGo(t *testing.T) {
	eachCipher(t, func(t *testing.T, settings env.Links) {
		const size = 4 * tuning.LeastLent
		a, b := startLinked(t, size, settings)
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 200 {
			dst := make([]byte, size)
			b.borrower().Aim(dst)
			src := a.lend(t, size)
			if round%50 == 25 {
				a.streamTo(b).Break(errClosed)
			}
			if random.IntN(2) == 0 {
				a.borrower().GiveBack()
				clear(src)
			}
			if random.IntN(2) == 0 {
				b.borrower().Withdraw()
				clear(dst)
			}
			b.receive(t, size)
			b.borrower().Withdraw()
		}
	})
}
