// Package rma is one-sided access to shared arrays. Memory that a rank can map, it
// loads and stores. For the rest it sends requests, which a goroutine of the owner
// serves whatever the owner's program is doing. Those goroutines also pass the notes by which
// ranks wake each other, queue for locks, and learn that a peer is closing.
package rma

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/recent"
	"github.com/rankfold/rankfold/internal/lane"
)

// Two ranks have two lanes for requests and their replies, one for each as the asker.
const (
	lowerAsks  lane.Channel = 1
	higherAsks lane.Channel = 2
)

func channelOf(asker, owner int) lane.Channel {
	if asker < owner {
		return lowerAsks
	}
	return higherAsks
}

// A Service is one rank's side of all one-sided access in a job. Ranks are numbered as
// in the job. It is safe for concurrent use.
type Service struct {
	job     *job.Job
	awaited func(team, call uint64, by int)
	network lane.Network
	mapper  lane.Mapper
	frame   int
	rank    int
	clients []atomic.Pointer[client]
	closed  chan struct{}
	servers sync.WaitGroup
	pending atomic.Int64 // len(unfenced)

	mu       sync.Mutex
	arrays   map[uint64]*Array
	teams    map[uint64]*Team
	ended    recent.Map[uint64, struct{}] // teams
	locks    map[uint64]*Lock
	unfenced map[*client]bool

	gpus copiers
}

// New starts to serve the ranks of m's job. awaited is told of what they pass to [Team.Await].
func New(m control.Member, awaited func(team, call uint64, by int)) *Service {
	s := &Service{
		job: m.Job, awaited: awaited, network: m.Network, mapper: mapperOf(m.Network), frame: m.Network.Topology().Frame,
		rank: m.Job.Rank, clients: make([]atomic.Pointer[client], m.Job.Size),
		closed: make(chan struct{}), arrays: make(map[uint64]*Array), unfenced: make(map[*client]bool),
		teams: make(map[uint64]*Team), locks: make(map[uint64]*Lock),
	}
	m.Network.OnIncoming(s.accept)
	return s
}

// accept starts to serve a peer that has sent its first request.
func (s *Service) accept(peer int, channel lane.Channel) {
	if channel != channelOf(peer, s.rank) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isClosed(s.closed) {
		s.servers.Go(func() { s.serve(peer) })
	}
}

func (s *Service) clientOf(peer int) *client {
	if s.clients[peer].Load() == nil {
		s.clients[peer].CompareAndSwap(nil, newClient(s, peer))
	}
	return s.clients[peer].Load()
}

// spinsFor returns the tries for which a wait for a peer is not timed.
func (s *Service) spinsFor(peer int) int { return s.network.Topology().SpinsBetween(s.rank, peer) }

// LongestWait returns the oldest of this rank's waits for a peer's service, if there is any.
func (s *Service) LongestWait() (longest lane.Reading) {
	for i := range s.clients {
		if c := s.clients[i].Load(); c != nil {
			longest = lane.Longer(longest, c.waiter.Meter.Read())
		}
	}
	return longest
}

// Abandon ends all waiting for a rank that is gone.
func (s *Service) Abandon(peer int) { s.clientOf(peer).abandon() }

// Fence returns once all earlier puts have taken effect, but those to ranks that are gone.
func (s *Service) Fence(ctx context.Context, halt <-chan struct{}) error {
	if s.pending.Add(0) == 0 { // an atomic update also orders this rank's loads and stores
		return nil
	}
	var clients []*client
	s.mu.Lock()
	for c := range s.unfenced {
		clients = append(clients, c)
	}
	s.mu.Unlock()
	// Ask all before waiting for any, so that the round trips overlap.
	var failure error
	note := func(c *client, err error) {
		if failure == nil && !c.isGone() {
			failure = err
		}
	}
	owed := make([]*answer, len(clients))
	for i, c := range clients {
		var err error
		owed[i], err = c.ask(ctx, halt, request{kind: fenceRequest}, nil)
		note(c, err)
		if err == nil {
			c.flush()
		}
	}
	for i, c := range clients {
		if owed[i] == nil {
			continue
		}
		err := c.await(ctx, halt, owed[i], nil)
		note(c, err)
		if err == nil {
			owed[i].recycle()
		}
	}
	if failure == nil && isClosed(halt) { // perhaps for a put that has just been reported lost
		return lane.ErrHalted
	}
	return failure
}

func (s *Service) setUnfenced(c *client, unfenced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unfenced && !c.isGone() {
		s.unfenced[c] = true
	} else {
		delete(s.unfenced, c)
	}
	s.pending.Store(int64(len(s.unfenced)))
}

// Close stops serving. All arrays must have been unregistered.
func (s *Service) Close() error {
	s.mu.Lock()
	close(s.closed)
	s.mu.Unlock()
	s.servers.Wait()
	for i := range s.clients {
		if c := s.clients[i].Load(); c != nil {
			c.close()
		}
	}
	s.network.Drop(lowerAsks)
	s.network.Drop(higherAsks)
	return s.gpus.close()
}
