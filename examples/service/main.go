// Service is a long-running program whose replicas total their measurements in rounds. Replicas may
// come, go and die at any time, and the totals stay the same. Each has a NATS connection of its own,
// which it lends to the runtime.
//
// Start "nats-server -js", and then this as often as you like:
//
//	go run ./examples/service -nats nats://localhost:4222 -rounds 1000
package main

import (
	"context"
	"errors"
	"expvar"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/elastic"
)

const (
	measurements = 100_000 // in each round, on all replicas together
	interval     = 100 * time.Millisecond
)

var (
	server   = flag.String("nats", nats.DefaultURL, "`URL` of the NATS server")
	job      = flag.String("job", "totals", "`name` that the replicas share")
	replica  = flag.Int("replica", 0, "this replica's `number`, for the server's monitoring")
	replicas = flag.Int("replicas", 1, "`count` of replicas to begin with")
	rounds   = flag.Int("rounds", 5, "`count` of rounds after which to stop")
	metrics  = flag.String("metrics", "", "`address` on which to serve /debug/vars")

	current atomic.Pointer[collective.Team]
)

func main() {
	flag.Parse()
	expvar.Publish("rankfold", expvar.Func(func() any { return current.Load().Stats() }))
	if *metrics != "" {
		go func() { log.Fatal(http.ListenAndServe(*metrics, nil)) }()
	}
	conn, err := nats.Connect(*server, nats.Token(os.Getenv("RANKFOLD_NATS_TOKEN")), nats.Name(fmt.Sprint("replica ", *replica)), nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // a signal makes this member leave
	for again := true; again; again = errors.Is(err, elastic.ErrStateLost) {            // if all replicas were gone, from round 0
		err = elastic.Run(ctx, work, elastic.Name(*job), elastic.StartSize(*replicas), elastic.Joining(collective.WithConn(conn)))
	}
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, elastic.ErrFinished) {
		log.Fatal(err)
	}
}

// work is called again whenever the replicas change.
func work(ctx context.Context, g *elastic.Group) error {
	current.Store(g.Team())
	window, err := collective.NewArray[float64](ctx, g.Team(), measurements)
	if err != nil {
		return err
	}
	round := 0
	if err := g.Keep(ctx, elastic.Value("round", &round)); err != nil {
		return err
	}
	for round < *rounds {
		time.Sleep(interval)
		if err := window.Fill(datagen.Wide[float64](uint64(round))); err != nil {
			return err
		}
		total, err := collective.AllReduce(ctx, window, collective.Sum)
		if err != nil {
			return err
		}
		if g.Team().Rank() == 0 {
			fmt.Printf("round %d: %v\n", round, total)
		}
		if err := g.Team().Barrier(ctx); err != nil { // or the others could commit a round that was never printed
			return err
		}
		round++
		if err := g.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}
