package bus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

const natsSubject = "rankfold.job.test"

func dialNATS(t testing.TB, address bus.Address, silence time.Duration) bus.Bus {
	t.Helper()
	b, err := bus.Dial(t.Context(), address, "test", silence)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func connectNATS(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// natsInbox subscribes, and waits until the server knows.
func natsInbox(t testing.TB, b bus.Bus) <-chan []byte {
	t.Helper()
	inbox := make(chan []byte, 4096)
	if _, err := b.Subscribe(natsSubject, func(data []byte) { inbox <- data }); err != nil {
		t.Fatal(err)
	}
	if err := b.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	return inbox
}

func natsEventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// natsReaches repeats a message until it arrives.
func natsReaches(t *testing.T, from bus.Bus, inbox <-chan []byte, text string) {
	t.Helper()
	natsEventually(t, text+" arrives", func() bool {
		_ = from.Publish(natsSubject, []byte(text))
		for len(inbox) > 0 {
			if string(<-inbox) == text {
				return true
			}
		}
		return false
	})
}

func TestNATSDeliversAlignedMessages(t *testing.T) {
	server := natstest.Start(t, natstest.MaxPayload(64<<10))
	conn := connectNATS(t, server.URL())
	for name, open := range map[string]func() bus.Bus{"dialed": server.Dial, "borrowed": func() bus.Bus { return bus.Borrow(conn) }} {
		b := open()
		inbox := natsInbox(t, b)
		expect := func(want []byte) {
			if got := <-inbox; !bytes.Equal(got, want) || reflect.ValueOf(got).Pointer()%8 != 0 {
				t.Errorf("%s: %d bytes became %d at %p", name, len(want), len(got), got)
			}
		}
		for _, size := range []int{1, 3, 3, 9, 12, 1000, 64 << 10} {
			data := bytes.Repeat([]byte{byte(size)}, size)
			if err := b.Publish(natsSubject, data); err != nil {
				t.Fatal(err)
			}
			expect(data)
		}
		shifted := &nats.Msg{Subject: natsSubject, Header: nats.Header{"a": {"bc"}}, Data: []byte("after a header")}
		if err := conn.PublishMsg(shifted); err != nil {
			t.Fatal(err)
		}
		expect(shifted.Data)
		if b.MaxPayload() != 64<<10 || b.Publish(natsSubject, make([]byte, 64<<10+1)) == nil || b.Trouble() != nil {
			t.Errorf("%s: the limit is %d, the trouble %v", name, b.MaxPayload(), b.Trouble())
		}
		b.Close()
		if b.Publish(natsSubject, nil) == nil || b.Trouble() == nil {
			t.Errorf("%s works after Close", name)
		}
	}
	natsEventually(t, "the borrowed connection has no subscription", func() bool { return conn.NumSubscriptions() == 0 })
	if err := conn.Flush(); err != nil {
		t.Errorf("the borrowed connection no longer works: %v", err)
	}
}

func TestNATSCredentials(t *testing.T) {
	otherCert, otherKey := natstest.Certificate(t)
	otherCreds := natstest.Start(t, natstest.Credentials()).Address().Creds
	for name, c := range map[string]struct {
		demand natstest.Option
		spoil  func(*bus.Address)
	}{
		"token":          {natstest.Token("right"), func(a *bus.Address) { a.Token = "hunter2" }},
		"password":       {natstest.Permit(">"), func(a *bus.Address) { a.Password = "hunter2" }},
		"file":           {natstest.Credentials(), func(a *bus.Address) { a.Creds = otherCreds }},
		"missing file":   {natstest.Credentials(), func(a *bus.Address) { a.Creds += ".gone" }},
		"authority":      {natstest.TLS(), func(a *bus.Address) { a.CA = otherCert }},
		"certificate":    {natstest.TLS(), func(a *bus.Address) { a.Cert, a.Key = otherCert, otherKey }},
		"no certificate": {natstest.TLS(), func(a *bus.Address) { a.Cert, a.Key = "", "" }},
		"pin":            {natstest.TLS(), func(a *bus.Address) { a.Pin = "00" }},
		"no TLS":         {natstest.Token("hunter2"), func(a *bus.Address) { a.Pin = "00" }},
	} {
		t.Run(name, func(t *testing.T) {
			server := natstest.Start(t, c.demand)
			b := server.Dial()
			natsReaches(t, b, natsInbox(t, b), "hello")

			// An absent server, listed last, must not hide the refusal.
			absent := natstest.Start(t)
			absent.Stop()
			address := server.Address()
			address.URLs = append(address.URLs, absent.URL())
			c.spoil(&address)
			_, err := bus.Dial(t.Context(), address, "test", 10*time.Second)
			if err == nil || errors.Is(err, bus.ErrNoServer) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want a refusal with no secret", err)
			}
		})
	}
}

func TestNATSPermissionIsTrouble(t *testing.T) {
	server := natstest.Start(t, natstest.Permit("rankfold.other.>"))
	login := nats.UserInfo(server.Address().User, server.Address().Password)
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	for _, b := range []bus.Bus{server.Dial(), bus.Borrow(connectNATS(t, server.URL(), login, quiet))} {
		natsInbox(t, b)
		natsEventually(t, "the bus is unusable", func() bool { return b.Usable().Err() != nil })
		if err := b.Trouble(); err == nil || !strings.Contains(err.Error(), natsSubject) {
			t.Errorf("got %v, want the refused subject", err)
		}
		b.Close()
	}
}

func TestNATSDialWaitsForItsServer(t *testing.T) {
	server := natstest.Start(t)
	address := server.Address()
	server.Stop()
	if _, err := bus.Dial(t.Context(), address, "test", 100*time.Millisecond); !errors.Is(err, bus.ErrNoServer) {
		t.Errorf("got %v, want no server", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := bus.Dial(ctx, address, "test", time.Hour); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	restarted := make(chan struct{})
	time.AfterFunc(100*time.Millisecond, func() {
		defer close(restarted)
		server.Restart()
	})
	dialNATS(t, address, time.Minute)
	<-restarted
}

func TestNATSOutlivesARestart(t *testing.T) {
	server := natstest.Start(t, natstest.TLS())
	b := server.Dial()
	inbox := natsInbox(t, b)
	server.Stop()
	natsEventually(t, "the outage shows", func() bool { return b.Trouble() != nil })
	server.Restart()
	natsReaches(t, b, inbox, "again")
	natsEventually(t, "the outage is over", func() bool { return b.Trouble() == nil })
}

func TestNATSMovesWithinACluster(t *testing.T) {
	cluster := natstest.StartCluster(t)
	from, to := dialNATS(t, cluster.Address(0), time.Minute), dialNATS(t, cluster.Address(2), time.Minute)
	inbox := natsInbox(t, to)
	natsReaches(t, from, inbox, "across")
	for i, want := range []int{1, 0, 1} {
		if got := cluster[i].NATS().NumClients(); got != want {
			t.Errorf("server %d has %d clients, want %d", i, got, want)
		}
	}
	cluster[0].Stop()
	natsReaches(t, from, inbox, "around")
}

// natsFlood publishes until stopped, which soon blocks on a server that does not read.
func natsFlood(ctx context.Context, b bus.Bus) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for frame := make([]byte, 256<<10); ctx.Err() == nil; {
			if b.Publish("rankfold.job.flood", frame) != nil {
				time.Sleep(time.Millisecond)
			}
		}
	}()
	return done
}

func TestNATSLeavesAFrozenServer(t *testing.T) {
	url, process := natstest.StartProgram(t)
	spare := natstest.Start(t)
	inbox := natsInbox(t, spare.Dial())
	address := bus.Address{URLs: []string{url, spare.URL()}}
	idle, busy := dialNATS(t, address, 2*time.Second), dialNATS(t, address, 2*time.Second)
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	natsFlood(t.Context(), busy)
	natsReaches(t, idle, inbox, "idle")
	natsReaches(t, busy, inbox, "busy")
}

func TestNATSCloseUnblocksPublish(t *testing.T) {
	url, process := natstest.StartProgram(t)
	conn := connectNATS(t, url, nats.FlusherTimeout(time.Hour), nats.NoReconnect())
	buses := []bus.Bus{dialNATS(t, bus.Address{URLs: []string{url}}, 24*time.Hour), bus.Borrow(conn)}
	defer func() { _ = process.Kill() }() // lets conn close
	for _, b := range buses {
		natsInbox(t, b)
	}
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	for i, b := range buses {
		ctx, cancel := context.WithCancel(t.Context())
		flooded := natsFlood(ctx, b)
		natsEventually(t, "a Flush times out", func() bool {
			ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
			defer cancel()
			return errors.Is(b.Flush(ctx), context.DeadlineExceeded)
		})
		cancel()
		go b.Close()
		select {
		case <-flooded:
		case <-time.After(20 * time.Second):
			t.Fatalf("bus %d: Publish is still blocked", i)
		}
	}
}

// BenchmarkNATSStream sends frames from one connection to another, 8 MiB at most in flight.
func BenchmarkNATSStream(b *testing.B) {
	for _, size := range []int{4 << 10, 64 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			server := natstest.Start(b)
			from, inbox, frame := server.Dial(), natsInbox(b, server.Dial()), make([]byte, size)
			b.SetBytes(int64(size))
			for sent := 0; b.Loop(); sent++ {
				if err := from.Publish(natsSubject, frame); err != nil {
					b.Fatal(err)
				}
				if sent >= 8<<20/size {
					<-inbox
				}
			}
		})
	}
}
