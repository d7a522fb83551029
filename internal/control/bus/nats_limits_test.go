package bus_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// Rules: FAIL-6.
func TestNATSDialGetsPastAFullServer(t *testing.T) {
	const oneAccount = `accounts { A { users: [{user: a, password: a}], limits { max_connections: 1 } } }, no_auth_user: a`
	for name, options := range map[string][]natstest.Option{
		"plain":      {natstest.Config("max_connections: 1")},
		"TLS":        {natstest.Config("max_connections: 1"), natstest.TLS()},
		"an account": {natstest.Config(oneAccount)},
	} {
		t.Run(name, func(t *testing.T) {
			full := natstest.Start(t, options...)
			occupant, address := full.Dial(), full.Address()
			_, err := bus.Dial(t.Context(), address, "test", 500*time.Millisecond)
			if !errors.Is(err, bus.ErrNoServer) || !strings.Contains(err.Error(), "max_connections") {
				t.Errorf("got %v, want the limit named", err)
			}
			if name != "TLS" { // each server has its own certificate
				dialNATS(t, bus.Address{URLs: []string{full.URL(), natstest.Start(t).URL()}}, time.Minute)
			}
			time.AfterFunc(100*time.Millisecond, occupant.Close)
			dialNATS(t, address, time.Minute)
		})
	}
}

func TestNATSReconnectsToAServerThatWantsTLSFirst(t *testing.T) {
	server := natstest.Start(t, natstest.TLSWith("handshake_first: true"))
	b := server.Dial()
	inbox := natsInbox(t, b)
	server.Restart()
	natsReaches(t, b, inbox, "again")
}

func TestNATSDialWaitsForASlowGreeting(t *testing.T) {
	url, process := natstest.StartProgram(t)
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(time.Second, func() { _ = process.Signal(syscall.SIGCONT) })
	dialNATS(t, bus.Address{URLs: []string{url}}, time.Minute)
}

func TestNATSNothingWaitsForABlockedLentConnection(t *testing.T) {
	url, process := natstest.StartProgram(t)
	conn := connectNATS(t, url, nats.FlusherTimeout(time.Hour), nats.NoReconnect())
	defer func() { _ = process.Kill() }() // lets conn close
	owner := bus.Borrow(conn)
	defer owner.Close()
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	natsFlood(t.Context(), owner)
	natsEventually(t, "the connection is blocked", func() bool { return owner.Trouble() != nil })
	ctx, done := context.WithTimeout(t.Context(), 20*time.Second)
	go func() {
		defer done()
		b := bus.Borrow(conn)
		_, _ = b.Subscribe(natsSubject, func([]byte) {})
		b.Close()
	}()
	if <-ctx.Done(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Error("borrowing, subscribing or closing is still blocked")
	}
}

// Rules: WIRE-11.
func TestNATSNamesAPayloadLimitThatAMessageMeets(t *testing.T) {
	b := natstest.Start(t, natstest.MaxPayload(8<<10)).Dial()
	_ = b.Publish(natsSubject, make([]byte, 16<<10))
	if err := context.Cause(b.Usable()); err == nil || !strings.Contains(err.Error(), "max_payload is 8192 bytes") {
		t.Errorf("got %v, want the limit named", err)
	}
}
