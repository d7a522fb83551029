// Service is a long-running program whose replicas total their measurements in rounds. It has
// a NATS connection of its own, which it lends to the runtime, and it outlives its job: when a
// replica dies, the others join again and wait for the one that replaces it.
//
// Start a NATS server and one process for each replica, then kill any replica and start it again:
//
//	go run ./examples/service -nats nats://localhost:4222 -replica 0 -replicas 2 -rounds 1000
//	go run ./examples/service -nats nats://localhost:4222 -replica 1 -replicas 2 -rounds 1000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
)

const (
	measurements = 100_000 // in each round, on all replicas together
	interval     = 100 * time.Millisecond
	retryDelay   = 250 * time.Millisecond
)

var (
	server   = flag.String("nats", nats.DefaultURL, "`URL` of the NATS server")
	job      = flag.String("job", "totals", "`name` that the replicas share")
	replica  = flag.Int("replica", 0, "this replica's `number`, from 0")
	replicas = flag.Int("replicas", 1, "`count` of replicas")
	rounds   = flag.Int("rounds", 5, "`count` of rounds after which to stop")
)

func main() {
	flag.Parse()
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	conn, err := nats.Connect(*server, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()

	var s service
	for {
		err := collective.Run(ctx, s.work, collective.WithConn(conn), collective.WithJob(*job, *replica, *replicas))
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case errors.Is(err, collective.ErrInvalid):
			return err // which would only happen again
		}
		log.Printf("joining again after: %v", err)
		time.Sleep(retryDelay)
	}
}

// A service is what a replica keeps from one team to the next.
type service struct{ round int }

func (s *service) work(ctx context.Context, team *collective.Team) error {
	// A replica that has just started learns from the others how far they have got.
	round, err := collective.AllReduceValue(ctx, team, s.round, collective.Max)
	if err != nil {
		return err
	}
	window, err := collective.NewArray[float64](ctx, team, measurements)
	if err != nil {
		return err
	}
	for s.round = round; s.round < *rounds; s.round++ {
		time.Sleep(interval)
		if err := window.Fill(datagen.Wide[float64](uint64(s.round))); err != nil {
			return err
		}
		total, err := collective.AllReduce(ctx, window, collective.Sum)
		if err != nil {
			return err
		}
		if team.Rank() == 0 {
			fmt.Printf("round %d: %v\n", s.round, total)
		}
	}
	return nil
}
