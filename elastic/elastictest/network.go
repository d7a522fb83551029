package elastictest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/elastic/internal/ledger"
	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/joining"
)

// backlog is how many messages a subscription holds. As in NATS, it drops any more.
const backlog = 1024

// A network stands in for a NATS server with JetStream.
type network struct {
	ledger ledger.Memory

	mu            sync.Mutex
	subscriptions map[string][]*subscription
}

type subscription struct {
	plug  *plug
	inbox chan []byte
}

func newNetwork() *network { return &network{subscriptions: make(map[string][]*subscription)} }

// A plug is all of one member's connections. While it is out, nothing passes either way.
type plug struct{ stalled, pulled atomic.Bool }

var errCutOff = errors.New("the test has cut the member off")

func (p *plug) pull() { p.pulled.Store(true) }

func (p *plug) trouble() error {
	if p.stalled.Load() || p.pulled.Load() {
		return errCutOff
	}
	return nil
}

// A host is a member.Network, and its ledger.
type host struct {
	network *network
	plug    *plug
	name    string
}

func (h host) Connect(context.Context, *joining.Config) (bus.Bus, ledger.Ledger, error) {
	return h.network.connect(h.plug), h, nil
}

func (h host) Join(ctx context.Context, job *joining.Config) (*engine.Team, error) {
	job.Transport = "nats" // so that the data too passes the plug
	return job.JoinOver(ctx, control.Config{Control: h.network.connect(h.plug), Data: h.network.connect(h.plug), InProcess: true, Host: h.name})
}

func (h host) Read(ctx context.Context) (roster.Entry, error) {
	if err := h.plug.trouble(); err != nil {
		return roster.Entry{}, err
	}
	return h.network.ledger.Read(ctx)
}

func (h host) Write(ctx context.Context, r roster.Record, replaces uint64) (uint64, error) {
	if err := h.plug.trouble(); err != nil {
		return 0, err
	}
	return h.network.ledger.Write(ctx, r, replaces)
}

// A connection is a bus.Bus.
type connection struct {
	network *network
	plug    *plug
	open    context.Context
	close   context.CancelFunc
}

func (n *network) connect(p *plug) bus.Bus {
	c := &connection{network: n, plug: p}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

func (c *connection) Publish(subject string, data []byte) error {
	if c.Trouble() != nil {
		return nil // lost on the way
	}
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	for _, s := range c.network.subscriptions[subject] {
		if s.plug.trouble() == nil && len(s.inbox) < backlog {
			s.inbox <- bytes.Clone(data)
		}
	}
	return nil
}

func (c *connection) Subscribe(subject string, handle func([]byte)) (func(), error) {
	n, s := c.network, &subscription{c.plug, make(chan []byte, backlog)}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscriptions[subject] = append(n.subscriptions[subject], s)
	wanted, cancel := context.WithCancel(c.open)
	go func() {
		defer n.unsubscribe(subject, s)
		for wanted.Err() == nil {
			select {
			case data := <-s.inbox:
				handle(data)
			case <-wanted.Done():
			}
		}
	}()
	return cancel, nil
}

func (n *network) unsubscribe(subject string, s *subscription) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscriptions[subject] = slices.DeleteFunc(n.subscriptions[subject], func(other *subscription) bool { return other == s })
	if len(n.subscriptions[subject]) == 0 {
		delete(n.subscriptions, subject)
	}
}

func (c *connection) Trouble() error              { return c.plug.trouble() }
func (c *connection) Flush(context.Context) error { return c.Trouble() }
func (c *connection) MaxPayload() int             { return 1 << 20 }
func (c *connection) Usable() context.Context     { return c.open }
func (c *connection) Close()                      { c.close() }
