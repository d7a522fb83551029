package system

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

func connect(t *testing.T, s *natstest.Server) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(s.URL())
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// A controlMessage is the fields of a control message that the tests look at.
type controlMessage struct {
	Kind string `msgpack:"kind"`
	Rank int    `msgpack:"rank"`
	Text string `msgpack:"text"`
}

// overhear returns a function that waits for the next message on subject for which wanted is true.
func overhear(t *testing.T, conn *nats.Conn, subject string) func(wanted func(controlMessage) bool) controlMessage {
	t.Helper()
	subscription, err := conn.SubscribeSync(subject)
	must(t, errors.Join(err, conn.Flush()))
	return func(wanted func(controlMessage) bool) controlMessage {
		t.Helper()
		for {
			var c controlMessage
			m, err := subscription.NextMsg(watchdog)
			must(t, err)
			must(t, msgpack.Unmarshal(m.Data, &c))
			if wanted(c) {
				return c
			}
		}
	}
}

func helloOf(rank int) func(controlMessage) bool {
	return func(c controlMessage) bool { return c.Kind == "hello" && c.Rank == rank }
}

// Rules: WIRE-5.
func TestStrangersAreRefusedByNameAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	p := plan{program: "idle", size: 3, nats: natstest.Start(t).Address()}
	ranks := p.startAll(t)
	ranks.await("running")
	for _, rank := range []int{2, 0} {
		p.start(t, rank).await("done").expect(t, collective.ErrMismatch, []int{rank},
			fmt.Sprintf("duplicate rank: another process has joined job test as rank %d", rank))
	}
	p.size = 5
	p.start(t, 4).await("done").expect(t, collective.ErrMismatch, []int{4}, "rank 4 has a job of size 5, and rank 0 of size 3")
	ranks.finish()
}

// Rules: WIRE-5.
func TestADuplicateIsRefusedWhileTheRanksAreJoining(t *testing.T) {
	s := natstest.Start(t)
	next := overhear(t, connect(t, s), "rankfold.test.hello")
	p := plan{program: "once", size: 3, nats: s.Address()}
	first := p.start(t, 0)
	for range 4 { // by now it is clearly the elder
		next(helloOf(0))
	}
	p.start(t, 0).await("done").expect(t, collective.ErrMismatch, []int{0}, "duplicate rank")
	group{first, p.start(t, 1), p.start(t, 2)}.finish()
}

// Rules: WIRE-3, WIRE-5.
func TestOtherProtocolVersionsAreRefusedByName(t *testing.T) {
	s := natstest.Start(t)
	conn := connect(t, s)
	hellos, replies := overhear(t, conn, "rankfold.test.hello"), overhear(t, conn, "rankfold.test.to.ab")
	p := plan{program: "once", size: 2, nats: s.Address()}
	first := p.start(t, 0)
	hellos(helloOf(0))
	for _, version := range []int{1, 2, 4} {
		hello, err := msgpack.Marshal(map[string]any{
			"version": version, "kind": "hello", "attempt": "0", "rank": 1, "size": 2, "instance": 0xab, "novelty": true,
		})
		must(t, errors.Join(err, conn.Publish("rankfold.test.hello", hello)))
		want := controlMessage{Kind: "refused", Text: fmt.Sprintf("rank 1 speaks protocol version %d, and rank 0 version 3", version)}
		if got := replies(func(controlMessage) bool { return true }); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	group{first, p.start(t, 1)}.finish()
}

// Rules: WIRE-6.
func TestARankOfAnEarlierAttemptIsRefused(t *testing.T) {
	slow(t)
	t.Parallel()
	s := natstest.Start(t)
	next := overhear(t, connect(t, s), "rankfold.test.hello")
	p := plan{program: "idle", size: 3, nats: s.Address(), attempt: "1"}
	old := group{p.start(t, 0), p.start(t, 1)}
	next(helloOf(0))
	next(helloOf(1))
	old[0].kill()

	p.attempt = "2"
	ranks := p.startAll(t)
	old[1].await("done").expect(t, collective.ErrMismatch, []int{1}, "it belongs to attempt 1, and attempt 2 has started")
	ranks.finish()
}

// together runs f for each of n numbers at once, and returns the errors.
func together(n int, f func(i int) error) []error {
	errs := make([]error, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { errs[i] = f(i) })
	}
	running.Wait()
	return errs
}

// serveOn runs a rank in this process, on a borrowed connection.
func serveOn(t *testing.T, conn *nats.Conn, name string, rank, size int, f rankFunc) error {
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	defer cancel()
	return collective.Run(ctx, f, collective.WithConn(conn), collective.WithJob(name, rank, size), collective.WithSilenceLimit(longSilence))
}

// Rules: WIRE-1.
func TestManyJobsShareAServerAndAConnection(t *testing.T) {
	const jobs, size = 12, 3
	for _, transport := range []string{"auto", "nats"} {
		t.Setenv("RANKFOLD_TRANSPORT", transport)
		conn := connect(t, natstest.Start(t))
		must(t, errors.Join(together(jobs*size, func(i int) error {
			return serveOn(t, conn, fmt.Sprint("job", i/size), i%size, size, func(ctx context.Context, team *collective.Team) error {
				return mixed(ctx, team, i/size, 1000)
			})
		})...))
	}
}

// Rules: FAIL-8.
func TestAServiceJoinsAgainAfterAFailure(t *testing.T) {
	const size, runs = 3, 10
	for _, transport := range []string{"auto", "nats"} {
		t.Setenv("RANKFOLD_TRANSPORT", transport)
		s := natstest.Start(t)
		conns := []*nats.Conn{connect(t, s), connect(t, s), connect(t, s)}
		must(t, errors.Join(together(size, func(rank int) error {
			for run := range runs { // with no pause, so that one run's end overlaps the next one's start
				fails := run%3 != 0
				err := serveOn(t, conns[rank], "service", rank, size, func(ctx context.Context, team *collective.Team) error {
					if fails && rank == run/3 {
						return errors.New("out of luck")
					}
					return mixed(ctx, team, run, 100)
				})
				if fails != (err != nil) || fails && !strings.Contains(err.Error(), "out of luck") {
					t.Errorf("%s, run %d, rank %d: %v", transport, run, rank, err)
					return err
				}
			}
			return nil
		})...))
		for _, conn := range conns {
			eventually(t, "the subscriptions to end", func() bool { return conn.NumSubscriptions() == 0 })
			must(t, conn.Flush()) // it is still open
		}
	}
}

// Rules: FAIL-8.
func TestARankMayJoinAgainBeforeRankZeroKnowsOfTheFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		n.tap = func(from int, subject string, data []byte) []byte {
			if from == 1 && strings.HasSuffix(subject, ".all") { // its notices are overtaken by its next hello
				time.AfterFunc(300*time.Millisecond, func() { _ = n.connect(-1).Publish(subject, data) })
				return nil
			}
			return data
		}
		must(t, errors.Join(together(2, func(rank int) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			m, err := n.join(ctx, rank, 2)
			if err != nil {
				return err
			}
			_ = jobtest.Serve(ctx, m, func(_ context.Context, _ *collective.Team) error {
				time.Sleep(time.Second)
				if rank == 0 {
					time.Sleep(5 * time.Second)
				}
				return errors.New("out of luck")
			})
			if m, err = n.join(ctx, rank, 2); err != nil {
				return err
			}
			return jobtest.Serve(ctx, m, once)
		})...))
	})
}

// Rules: WIRE-4, FAIL-2.
func TestAJoinsDeadlineNamesTheAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		absent := func(present ...int) (errs []error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return together(len(present), func(i int) error {
				_, err := n.join(ctx, present[i], 5)
				return err
			})
		}
		for _, err := range absent(0, 1, 3) {
			reportOf(err).expect(t, context.DeadlineExceeded, []int{2, 4}, "waiting for ranks 2, 4 to join")
		}
		for _, err := range absent(1, 2, 3, 4) {
			reportOf(err).expect(t, context.DeadlineExceeded, []int{0}, "waiting for rank 0 to join")
		}
	})
}

// Rules: WIRE-5, FAIL-8.
func TestARankThatStoppedWaitingMayJoinAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(0)
		must(t, errors.Join(together(3, func(rank int) error {
			switch rank {
			case 1:
				impatient, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := n.join(impatient, rank, 3)
				reportOf(err).expect(t, context.DeadlineExceeded, []int{2}, "")
			case 2:
				time.Sleep(2 * time.Second)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			m, err := n.join(ctx, rank, 3)
			if err != nil {
				return err
			}
			return jobtest.Serve(ctx, m, once)
		})...))
	})
}
