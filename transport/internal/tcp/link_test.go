//go:build linux

package tcp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// Rules: LINK-1, LINK-6.
func TestALinkOpensOnFirstUseAndAgainAfterItBreaks(t *testing.T) {
	a, b := startTwo(t, reliable.Config{Frame: lane.MinFrame}, encrypted, encrypted)
	if a.pairWith(b) != nil || a.Path(1) != lane.Unused {
		t.Error("ranks that have sent nothing are linking")
	}
	var last *stream
	for range 3 {
		a.send(t, 100)
		b.receive(t, 100)
		eventually(t, "a new stream", func() bool { return a.streamTo(b) != last && a.Path(1) == lane.TLS && b.Path(0) == lane.TLS })
		last = a.streamTo(b)
		last.Break(errClosed)
	}
}

// The frames are more than the sockets hold, and neither program polls or sleeps on a lane.
//
// Rules: LINK-5.
func TestFramesAndAcknowledgementsMoveWithoutEitherProgram(t *testing.T) {
	eachCipher(t, func(t *testing.T, settings env.Links) {
		const frame = 2 << 20
		a, b := startTwo(t, reliable.Config{Frame: frame}, settings, settings)
		awaitLink(t, a, b)
		if b.lane.Peek() != nil { // a poll, after which nobody watches the socket for a while
			t.Fatal("there is a frame that nobody sent")
		}
		sizes := slices.Repeat([]int{frame}, lane.Slots)
		a.send(t, sizes...)
		ctx, cancel := context.WithTimeout(t.Context(), patience/2)
		defer cancel()
		a.Close(ctx)
		if ctx.Err() != nil || a.bus.frameBytes.Load() > 0 {
			t.Errorf("Close ended with %v, after %d bytes through NATS", ctx.Err(), a.bus.frameBytes.Load())
		}
		b.receive(t, sizes...)
	})
}

// Rules: LINK-2.
func TestStrangersGetNothingAndHoldUpNobody(t *testing.T) {
	a, b := startTwo(t, reliable.Config{Frame: lane.MinFrame}, plain, plain)
	other, err := newIdentity()
	must(t, err)
	mine, err := a.linker.resources()
	must(t, err)
	sayings := [][]byte{
		nil, []byte("GET / HTTP/1.0\r\n\r\n"), bytes.Repeat([]byte{0xff}, 1000),
		greeting(other.key, 1), greeting(mine.identity.key, 77),
	}
	var strangers []net.Conn
	for i := range 4 * maxStrangers {
		conn, err := net.Dial("tcp", a.address().String())
		if err == nil { // it may be reset that soon
			_, _ = conn.Write(sayings[i%len(sayings)])
			strangers = append(strangers, conn)
		}
	}
	_ = strangers[0].SetDeadline(time.Now().Add(patience))
	if heard, _ := io.ReadAll(strangers[0]); len(heard) > 0 {
		t.Errorf("the oldest stranger heard %q", heard)
	}
	a.linker.strangers.mu.Lock()
	waiting := len(a.linker.strangers.conns)
	a.linker.strangers.mu.Unlock()
	if waiting > maxStrangers {
		t.Errorf("%d strangers hold a descriptor", waiting)
	}

	b.linker.local = func() endpoint { return endpoint{sources: a.linker.local().sources} } // so b must dial
	awaitLink(t, a, b)
	swap(t, a, b, 100)
	a.Close(t.Context())
	for _, conn := range strangers {
		if heard, _ := io.ReadAll(conn); len(heard) > 0 {
			t.Errorf("a stranger heard %q", heard)
		}
		must(t, conn.Close())
	}
}

// Rules: LINK-1.
func TestARankWithNoFreePortSaysSo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	settings := env.Links{Ports: fmt.Sprint(taken.Addr().(*net.TCPAddr).Port)}
	a, b := startTwo(t, reliable.Config{Frame: lane.MinFrame}, settings, settings)
	swap(t, a, b, 100)
	eventually(t, "the cause", func() bool { return a.log.has("no port of RANKFOLD_PORTS=" + settings.Ports + " is free") })
	if a.Path(1) != lane.NATS {
		t.Errorf("the path is %q", a.Path(1))
	}
}

func TestAWarmPlainLinkAllocatesNothing(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	const frame = 64 << 10
	a, b := startTwo(t, reliable.Config{Frame: frame}, plain, plain)
	awaitLink(t, a, b)
	pass := func(from, to *rank, size int) {
		_, err := from.waiter.Reserve(t.Context(), from.lane, size)
		must(t, err)
		from.lane.Commit()
		_, err = to.waiter.Peek(t.Context(), to.lane)
		must(t, err)
		to.lane.Release()
	}
	if allocs := testing.AllocsPerRun(1000, func() { pass(a, b, 8); pass(b, a, frame) }); allocs > 0 {
		t.Errorf("%v allocations for each round trip", allocs)
	}
}
