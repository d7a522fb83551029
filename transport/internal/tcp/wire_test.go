//go:build linux

package tcp

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// A wire is a connection with the test in the middle. It passes on what its second end sends, and
// what its first end sends until a budget is spent.
type wire struct {
	ends  [2]*net.TCPConn // for the ranks
	inner [2]*net.TCPConn

	mu      sync.Mutex
	budget  int
	whenOut func() // called when the budget is spent
	carried []byte
}

func connectedPair(t testing.TB) (dialled, accepted *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	dialled, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	accepted, err = listener.AcceptTCP()
	must(t, errors.Join(err, listener.Close()))
	return dialled, accepted
}

func newWire(t testing.TB) *wire {
	w := &wire{budget: math.MaxInt}
	for i := range w.ends {
		w.ends[i], w.inner[i] = connectedPair(t)
	}
	go func() { _, _ = io.Copy(w.inner[0], struct{ io.Reader }{w.inner[1]}) }()
	go func() { _, _ = io.Copy(w, w.inner[0]) }()
	t.Cleanup(w.reset)
	return w
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	passed := p[:min(len(p), w.budget)]
	w.budget -= len(passed)
	w.carried = append(w.carried, passed...)
	_, err := w.inner[1].Write(passed)
	if len(passed) < len(p) {
		w.whenOut()
	}
	return len(p), err
}

// after has the wire pass on just so many more bytes.
func (w *wire) after(bytes int, then func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.budget, w.whenOut = bytes, then
}

func (w *wire) reset() {
	reset(w.inner[0])
	reset(w.inner[1])
}

// startUnlinked returns two ranks that know each other's keys, but do not dial.
func startUnlinked(t testing.TB, config reliable.Config, first, second env.Links) (a, b *rank) {
	a, b = startTwo(t, config, first, second)
	for r, other := range map[*rank]*rank{a: b, b: a} {
		theirs, err := other.linker.resources()
		must(t, err)
		p := newPair(r.linker, other.linker.Rank)
		p.takeOffer(offer{key: theirs.identity.key, plain: other.linker.Settings.AllowsPlain()}.encode())
		r.linker.pairs[p.rank] = p
	}
	return a, b
}

// connect gives two ranks of startUnlinked the connection that they miss.
func connect(t testing.TB, a, b *rank) *wire {
	t.Helper()
	w, result := newWire(t), make(chan error)
	go func() { result <- b.pairWith(a).establish(w.ends[1]) }()
	must(t, errors.Join(a.pairWith(b).establish(w.ends[0]), <-result))
	return w
}

func awaitRelay(t testing.TB, a, b *rank) {
	t.Helper()
	eventually(t, "both ranks to use NATS", func() bool {
		return a.pairWith(b).missing() == asStream && b.pairWith(a).missing() == asStream
	})
}

// Rules: LINK-5, LINK-6.
func TestAResetAtAnyPointOfAFrameLosesNothing(t *testing.T) {
	const small, large = 30, stagingSize + 4000 // the latter has two pieces, and two TLS records
	eachCipher(t, func(t *testing.T, settings env.Links) {
		a, b := startUnlinked(t, reliable.Config{Frame: 32 << 10}, settings, settings)
		points := []int{stagingSize - 1, stagingSize, stagingSize + 1, 16 << 10, 16<<10 + 200, large}
		for point := range 2*reliable.HeaderSize + 2*small {
			points = append(points, point)
		}
		for _, point := range points {
			w := connect(t, a, b)
			swap(t, a, b, 1) // which leaves nothing earlier on the wire
			w.after(point, w.reset)
			swap(t, a, b, small, large, small)
			awaitRelay(t, a, b)
		}
		if a.lane.Peek() != nil || b.lane.Peek() != nil {
			t.Error("a frame came twice")
		}
		if !a.log.has("a direct link broke") || !b.log.has("connection reset by peer") {
			t.Error("the cause was not logged")
		}
	})
}

// Only one direction fails, and the rank that sees nothing wrong has nothing to be acknowledged.
//
// Rules: LINK-6, LINK-7.
func TestALinkThatSwallowsPacketsIsGivenUpByBothRanks(t *testing.T) {
	a, b := startUnlinked(t, reliable.Config{Frame: lane.MinFrame, StreamPatience: 100 * time.Millisecond}, plain, plain)
	w := connect(t, a, b)
	w.after(10, func() {})
	a.send(t, 100, 200)
	b.receive(t, 100, 200)
	awaitRelay(t, a, b)
	eventually(t, "both causes", func() bool {
		return a.log.has("nothing was acknowledged for 100ms") && b.log.has("the other rank has given it up")
	})
	if a.Path(1) != lane.NATS {
		t.Errorf("the path is %q", a.Path(1))
	}
}

// Rules: LINK-6.
func TestAPairWhoseLinksKeepStallingRestsEverLonger(t *testing.T) {
	a, b := startUnlinked(t, reliable.Config{Frame: lane.MinFrame}, plain, plain)
	p, now := a.pairWith(b), time.Now()
	for i, rest := range []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second} {
		p.stalls.note(now.Add(-3*time.Second), now)
		if p.stalls.isResting(now.Add(rest)) || !p.stalls.isResting(now.Add(rest-1)) {
			t.Errorf("the rest after stall %d is not %v", i+1, rest)
		}
	}
	p.stalls.note(now.Add(patience), now.Add(patience))
	if err := p.establish(newWire(t).ends[0]); !errors.Is(err, errResting) {
		t.Errorf("a resting pair answered %v", err)
	}
	p.stalls.note(now.Add(-time.Hour), now)
	if p.stalls.isResting(now) {
		t.Error("a stream that lasted did not clear the record")
	}
}

// Rules: LINK-4.
func TestALinkIsEncryptedUnlessBothRanksDecline(t *testing.T) {
	for _, test := range []struct {
		first, second env.Links
		want          lane.Path
	}{{plain, plain, lane.TCP}, {plain, encrypted, lane.TLS}, {encrypted, plain, lane.TLS}, {encrypted, encrypted, lane.TLS}} {
		a, b := startUnlinked(t, reliable.Config{Frame: lane.MinFrame}, test.first, test.second)
		w, secret := connect(t, a, b), []byte("what the ranks compute")
		copy(a.lane.Reserve(len(secret)), secret)
		a.lane.Commit()
		eventually(t, "the frame", func() bool { return bytes.Equal(b.lane.Peek(), secret) })
		w.mu.Lock()
		readable := bytes.Contains(w.carried, secret)
		w.mu.Unlock()
		if a.Path(1) != test.want || b.Path(0) != test.want || readable != (test.want == lane.TCP) {
			t.Errorf("%+v: the paths are %s and %s, and readable is %v", test, a.Path(1), b.Path(0), readable)
		}
	}
}

// Rules: LINK-3.
func TestARankWithAnotherKeyGetsNoLink(t *testing.T) {
	eachCipher(t, func(t *testing.T, settings env.Links) {
		for wary := range 2 { // as the server of TLS, and as its client
			a, b := startUnlinked(t, reliable.Config{Frame: lane.MinFrame}, settings, settings)
			pairs := [2]*pair{a.pairWith(b), b.pairWith(a)}
			expected, err := newIdentity()
			must(t, err)
			pairs[wary].theirs.key = expected.key
			w, result := newWire(t), make(chan error)
			go func() { result <- pairs[1-wary].establish(w.ends[1-wary]) }()
			refusal := pairs[wary].establish(w.ends[wary])
			if other := <-result; !errors.Is(refusal, errWrongKey) || other == nil || a.streamTo(b) != nil || b.streamTo(a) != nil {
				t.Errorf("rank %d got %v, and the other %v", wary, refusal, other)
			}
		}
	})
}

// The wire ends in an orderly way, as a proxy may, while both ranks live.
//
// Rules: LINK-8.
func TestALifelineThatEndsIsNoDeathIfTheRankAnswers(t *testing.T) {
	a, b := startUnlinked(t, reliable.Config{Frame: lane.MinFrame}, plain, plain)
	connect(t, a, b)
	lifeline := connect(t, a, b)
	must(t, lifeline.inner[0].CloseWrite())
	eventually(t, "the lifeline to end", func() bool { return a.pairWith(b).missing() == asLifeline })
	time.Sleep(400 * time.Millisecond) // for a report, which would fail the test
	swap(t, a, b, 100)
}
