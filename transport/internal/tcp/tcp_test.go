//go:build linux

package tcp

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/lane/lanetest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
	"github.com/rankfold/rankfold/transport/internal/backoff"
	"github.com/rankfold/rankfold/transport/internal/nats"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

const patience = time.Minute

var plain, encrypted = env.Links{Encrypt: "never"}, env.Links{}

// eachCipher runs a test with encryption and without.
func eachCipher(t *testing.T, test func(t *testing.T, settings env.Links)) {
	t.Run("plain", func(t *testing.T) { test(t, plain) })
	t.Run("encrypted", func(t *testing.T) { test(t, encrypted) })
}

// A rank is a transport with direct links over loopback.
type rank struct {
	*nats.Transport
	linker  *linker
	bus     *countingBus
	log     journal
	waiter  lane.Waiter
	lane    lane.Lane // to the other rank, in a job of two
	written *rand.ChaCha8
	read    *rand.ChaCha8
}

// A countingBus counts the bytes of frames that go through NATS.
type countingBus struct {
	bus.Bus
	frameBytes atomic.Int64
}

func (b *countingBus) Publish(subject string, data []byte) error {
	if kind := reliable.ParseHeader(data).Kind; kind == reliable.Frame || kind == reliable.Piece {
		b.frameBytes.Add(int64(len(data)))
	}
	return b.Bus.Publish(subject, data)
}

// A journal is a log that can be read while it is written.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) add(_ slog.Level, message string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintln(&j.text, message, args)
}

func (j *journal) has(words string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Contains(j.text.String(), words)
}

func startRank(t testing.TB, b bus.Bus, config reliable.Config, settings env.Links) *rank {
	t.Helper()
	r := &rank{bus: &countingBus{Bus: b}}
	config.Patience, config.Load = patience, backoff.Load{Crowded: true, InProcess: true}
	if config.StreamPatience == 0 {
		config.StreamPatience = patience
	}
	var err error
	r.Transport, err = nats.New(r.bus, func(rank int) string { return fmt.Sprint("test.", rank) }, config)
	must(t, err)
	must(t, b.Flush(t.Context()))
	yes := func(int) bool { return true }
	r.linker = newLinker(r.Transport.Transport, Config{
		Rank: config.Rank, Frame: config.Frame, Settings: settings, Accepts: yes, IsLocal: yes, Log: r.log.add,
	})
	r.SetLinker(r.linker)
	return r
}

// noDeaths fails its test if a rank is reported gone.
type noDeaths struct{ testing.TB }

func (noDeaths) Incoming(int, lane.Channel)  {}
func (n noDeaths) Gone(peer int, how string) { n.Errorf("rank %d %s", peer, how) }

// startTwo returns two ranks with a lane between them, which close with the test. They have not talked yet.
func startTwo(t testing.TB, config reliable.Config, first, second env.Links) (a, b *rank) {
	t.Helper()
	server := natstest.Start(t)
	var ranks [2]*rank
	for i, settings := range []env.Links{first, second} {
		config.Rank, config.Size, config.Events = i, 2, noDeaths{t}
		r := startRank(t, server.Dial(), config, settings)
		r.waiter.Bell = lane.NewBell()
		r.lane, _ = r.Open(1-i, 7, r.waiter.Bell)
		r.written, r.read = rand.NewChaCha8([32]byte{byte(i)}), rand.NewChaCha8([32]byte{byte(1 - i)})
		t.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			r.Close(ctx)
		})
		ranks[i] = r
	}
	return ranks[0], ranks[1]
}

// send commits frames of random bytes, which receive can tell again.
func (r *rank) send(t testing.TB, sizes ...int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, size := range sizes {
		frame, err := r.waiter.Reserve(ctx, r.lane, size)
		must(t, err)
		_, _ = r.written.Read(frame)
		r.lane.Commit()
	}
}

func (r *rank) receive(t testing.TB, sizes ...int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, size := range sizes {
		frame, err := r.waiter.Peek(ctx, r.lane)
		must(t, err)
		want := make([]byte, size)
		_, _ = r.read.Read(want)
		if !bytes.Equal(frame, want) {
			t.Fatalf("a frame of %d bytes came wrong, as %d", size, len(frame))
		}
		r.lane.Release()
	}
}

// swap has two ranks send each other frames, at most lane.Depth.
func swap(t testing.TB, a, b *rank, sizes ...int) {
	t.Helper()
	a.send(t, sizes...)
	b.send(t, sizes...)
	a.receive(t, sizes...)
	b.receive(t, sizes...)
}

// awaitLink has two ranks connect, and waits until neither misses anything.
func awaitLink(t testing.TB, a, b *rank) {
	t.Helper()
	a.linker.Connect(b.linker.Rank)
	b.linker.Connect(a.linker.Rank)
	eventually(t, "a link", func() bool { return a.pairWith(b).missing() == surplus && b.pairWith(a).missing() == surplus })
}

func (r *rank) pairWith(other *rank) *pair { return r.linker.pair(other.linker.Rank) }

// streamTo returns the last stream to another rank, or nil.
func (r *rank) streamTo(other *rank) *stream {
	p := r.pairWith(other)
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stream
}

func (r *rank) address() netip.AddrPort { return r.linker.local().listening[0] }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func startAll(t *testing.T, frame int, events []lane.Events, settings env.Links) (ranks []*rank, transports []lane.Transport) {
	server := natstest.Start(t)
	for i, e := range events {
		r := startRank(t, server.Dial(), reliable.Config{Rank: i, Size: len(events), Frame: frame, Events: e}, settings)
		ranks, transports = append(ranks, r), append(transports, r)
	}
	return ranks, transports
}

// Rules: WIRE-10.
func TestOverLinks(t *testing.T) {
	eachCipher(t, func(t *testing.T, settings env.Links) {
		lanetest.Run(t, func(t *testing.T, frame int, events []lane.Events) []lane.Transport {
			ranks, transports := startAll(t, frame, events, settings)
			for i, a := range ranks {
				for _, b := range ranks[:i] {
					awaitLink(t, a, b)
				}
			}
			t.Cleanup(func() {
				for i, r := range ranks {
					if n := r.bus.frameBytes.Load(); n > 0 {
						t.Errorf("rank %d sent %d bytes of frames through NATS", i, n)
					}
				}
			})
			return transports
		})
	})
}

// Rules: WIRE-8, WIRE-10.
func TestOverLinksThatComeAndGo(t *testing.T) {
	lanetest.Run(t, func(t *testing.T, frame int, events []lane.Events) []lane.Transport {
		ranks, transports := startAll(t, frame, events, plain)
		var breaker sync.WaitGroup
		t.Cleanup(breaker.Wait)
		breaker.Go(func() {
			for random := rand.New(rand.NewPCG(1, 2)); t.Context().Err() == nil; time.Sleep(time.Millisecond) {
				if s := ranks[random.IntN(len(ranks))].streamTo(ranks[random.IntN(len(ranks))]); s != nil {
					s.Break(errClosed)
				}
			}
		})
		return transports
	})
}
