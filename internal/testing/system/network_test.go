package system

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/transport/mesh"
)

// A network stands in for NATS under a fake clock. With no weather, it delivers each
// subscription's messages at once and in order.
type network struct {
	mu sync.Mutex
	weather
	random        *rand.Rand
	subscriptions map[string][]*subscription
	sides         map[int]side // by rank
	backlog       int          // the messages that a subscription holds
	published     int
	delivered     int

	// tap, if set, sees each message first, with the network locked, and returns what to deliver.
	tap func(from int, subject string, data []byte) []byte
}

type weather struct {
	loss, duplication, overtaking float64
	delay                         time.Duration // at most, but for overtaken messages
}

// Ranks hear those on their own side of the network, unless that is offline.
type side int

const (
	mainland side = iota
	island
	offline
)

type subscription struct {
	rank  int
	inbox chan parcel
}

type parcel struct {
	data []byte
	due  time.Time
}

func newNetwork(seed uint64) *network {
	return &network{
		random: rand.New(rand.NewPCG(seed, 0)), subscriptions: make(map[string][]*subscription), sides: make(map[int]side),
		backlog: 128,
	}
}

func (n *network) move(to side, ranks ...int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, rank := range ranks {
		n.sides[rank] = to
	}
}

func (n *network) deliveries() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.delivered
}

// join joins a job with the default silence limit.
func (n *network) join(ctx context.Context, rank, size int) (control.Member, error) {
	config := job.Config{Name: "test", Attempt: "0", Rank: rank, Size: size, Silence: env.DefaultSilence, Log: slog.New(slog.DiscardHandler)}
	return mesh.Join(ctx, control.Config{Config: config, Transport: "nats", Control: n.connect(rank), Data: n.connect(rank)})
}

// carry takes a copy of data to s, or several, or none. The caller holds n.mu.
func (n *network) carry(s *subscription, data []byte) {
	for more := n.random.Float64() >= n.loss; more; more = n.random.Float64() < n.duplication {
		n.delivered++
		delay := time.Duration(n.random.Float64() * float64(n.delay))
		p := parcel{bytes.Clone(data), time.Now().Add(delay)}
		arrive := func() {
			select {
			case s.inbox <- p:
			default: // a slow consumer
			}
		}
		if n.random.Float64() < n.overtaking {
			time.AfterFunc(20*delay, arrive)
		} else {
			arrive()
		}
	}
}

// A connection is a bus.Bus.
type connection struct {
	network *network
	rank    int
	open    context.Context
	close   context.CancelFunc
}

func (n *network) connect(rank int) bus.Bus {
	c := &connection{network: n, rank: rank}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

func (c *connection) Publish(subject string, data []byte) error {
	n := c.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(data) > c.MaxPayload() {
		panic("a message is larger than max_payload")
	}
	n.published++
	if n.tap != nil {
		data = n.tap(c.rank, subject, data)
	}
	for _, s := range n.subscriptions[subject] {
		if from := n.sides[c.rank]; from != offline && from == n.sides[s.rank] && c.open.Err() == nil {
			n.carry(s, data)
		}
	}
	return nil
}

// sleepUntil reports false if ctx ends first. It sets no timer that is due already, for in a synctest
// bubble several of those can crash Go 1.26's race detector.
func sleepUntil(ctx context.Context, due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func (c *connection) Subscribe(subject string, handle func([]byte)) (func(), error) {
	n, s := c.network, &subscription{c.rank, make(chan parcel, c.network.backlog)}
	wanted, cancel := context.WithCancel(c.open)
	go func() {
		for wanted.Err() == nil {
			select {
			case p := <-s.inbox:
				if sleepUntil(wanted, p.due) {
					handle(p.data)
				}
			case <-wanted.Done():
			}
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.subscriptions[subject] = slices.DeleteFunc(n.subscriptions[subject], func(other *subscription) bool { return other == s })
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscriptions[subject] = append(n.subscriptions[subject], s)
	return cancel, nil
}

func (c *connection) Trouble() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.network.sides[c.rank] == offline {
		return errors.New("offline")
	}
	return nil
}

func (c *connection) Flush(context.Context) error { return c.Trouble() }
func (c *connection) MaxPayload() int             { return 64 << 10 }
func (c *connection) Usable() context.Context     { return c.open }
func (c *connection) Close()                      { c.close() }

// packetHeader is the size of the header that spec/wire.md gives a packet.
const packetHeader = 40
