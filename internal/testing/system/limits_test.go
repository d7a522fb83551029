package system

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// These tests have a silence limit that they never reach, so whatever is named is named promptly.

const limitsWatchdog = 30 * time.Second

// overNATS runs f on ranks of this process, each with a connection from lend if that is not nil.
func overNATS(t *testing.T, s *natstest.Server, size int, lend func() *nats.Conn, f rankFunc) []error {
	t.Setenv("RANKFOLD_TRANSPORT", "nats")
	t.Setenv("RANKFOLD_NATS_URL", s.URL())
	t.Setenv("RANKFOLD_NATS_CA", s.Address().CA)
	ctx, cancel := context.WithTimeout(t.Context(), limitsWatchdog)
	defer cancel()
	options := make([][]collective.JoinOption, size)
	for rank := range options {
		options[rank] = []collective.JoinOption{collective.WithJob("test", rank, size), collective.WithSilenceLimit(longSilence)}
		if lend != nil {
			options[rank] = append(options[rank], collective.WithConn(lend()))
		}
	}
	return together(size, func(rank int) error { return collective.Run(ctx, f, options[rank]...) })
}

func connectQuietly(t *testing.T, s *natstest.Server) *nats.Conn {
	t.Helper()
	conn := connect(t, s)
	conn.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	return conn
}

func untilBroken(ctx context.Context, team *collective.Team) error {
	select {
	case <-team.Done():
		return team.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Rules: FAIL-6, WIRE-11.
func TestAServersLimitIsNamed(t *testing.T) {
	const smallAccount = `accounts { A { users: [{user: a, password: a}], limits { max_payload: 8192 } } }, no_auth_user: a`
	for name, c := range map[string]struct{ config, words string }{
		"subscriptions":        {"max_subscriptions: 5", "maximum subscriptions exceeded"},
		"an account's payload": {smallAccount, "max_payload is 8192 bytes"},
	} {
		for _, how := range []string{"dialled", "lent"} {
			t.Run(name+", "+how, func(t *testing.T) {
				s := natstest.Start(t, natstest.Config(c.config))
				var lend func() *nats.Conn
				if how == "lent" {
					lend = func() *nats.Conn { return connectQuietly(t, s) }
				}
				for rank, err := range overNATS(t, s, 4, lend, untilBroken) {
					if err == nil || errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), c.words) {
						t.Errorf("rank %d: got %v, want %q", rank, err, c.words)
					}
				}
			})
		}
	}
}

// Rules: FAIL-6.
func TestAnOldRefusalOnALentConnectionFailsNobody(t *testing.T) {
	const most = 10
	s := natstest.Start(t, natstest.Config("max_subscriptions: 10"))
	must(t, errors.Join(overNATS(t, s, 2, func() *nats.Conn {
		conn := connectQuietly(t, s)
		var subscriptions []*nats.Subscription
		for range most + 1 {
			subscription, err := conn.Subscribe("owner", func(*nats.Msg) {})
			must(t, err)
			subscriptions = append(subscriptions, subscription)
		}
		for _, subscription := range subscriptions {
			must(t, subscription.Unsubscribe())
		}
		must(t, conn.Flush())
		if conn.LastError() == nil {
			t.Fatal("the server refused nothing")
		}
		return conn
	}, once)...))
}

// Rules: FAIL-6.
func TestRanksJoinThroughAServerThatIsParticularAboutConnections(t *testing.T) {
	for name, option := range map[string]natstest.Option{
		"two a second": natstest.TLSWith("connection_rate_limit: 2"),
		"TLS first":    natstest.TLSWith("handshake_first: true"),
	} {
		t.Run(name, func(t *testing.T) {
			must(t, errors.Join(overNATS(t, natstest.Start(t, option), 2, nil, once)...))
		})
	}
}

// Rules: FAIL-4.
func TestARankWhoseLentConnectionEndsFailsAtOnce(t *testing.T) {
	for name, end := range map[string]func(*nats.Conn){
		"closed":  (*nats.Conn).Close,
		"drained": func(conn *nats.Conn) { _ = conn.Drain() },
	} {
		t.Run(name, func(t *testing.T) {
			s := natstest.Start(t)
			conn := connect(t, s)
			errs := overNATS(t, s, 2, func() *nats.Conn { return conn }, func(ctx context.Context, team *collective.Team) error {
				if err := team.Barrier(ctx); err != nil {
					return err
				}
				end(conn)
				return untilBroken(ctx, team)
			})
			for rank, err := range errs {
				if name == "closed" {
					reportOf(err).expect(t, collective.ErrRankLost, []int{rank}, "the NATS connection is closed")
				} else if !errors.Is(err, collective.ErrRankLost) { // its last words may reach the other
					t.Errorf("rank %d: %v", rank, err)
				}
			}
		})
	}
}
