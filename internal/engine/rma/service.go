// Package rma is one-sided access to shared arrays. Memory that a rank can map, it
// loads and stores. For the rest it sends requests, which a goroutine of the owner
// serves whatever the owner's program is doing.
package rma

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/kernels/cpu"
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
	unfenced map[*client]bool

	gpuMu   sync.Mutex
	copiers map[device.GPU]device.Device
	staged  []byte
}

// New starts to serve the ranks of m's job.
func New(m control.Member) *Service {
	s := &Service{
		job: m.Job, network: m.Network, mapper: mapperOf(m.Network), frame: m.Network.Topology().Frame,
		rank: m.Job.Rank, clients: make([]atomic.Pointer[client], m.Job.Size),
		closed: make(chan struct{}), arrays: make(map[uint64]*Array), unfenced: make(map[*client]bool),
		copiers: make(map[device.GPU]device.Device),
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
	if !s.isClosed() {
		s.servers.Go(func() { s.serve(peer) })
	}
}

func (s *Service) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *Service) clientOf(peer int) *client {
	if s.clients[peer].Load() == nil {
		s.clients[peer].CompareAndSwap(nil, newClient(s, peer))
	}
	return s.clients[peer].Load()
}

// spinsFor returns the tries for which a wait for a peer is not timed.
func (s *Service) spinsFor(peer int) int {
	if topology := s.network.Topology(); topology.Places[peer].Memory == topology.Places[s.rank].Memory {
		return topology.Spins
	}
	return 0
}

// LongestWait returns the oldest of this rank's waits for a peer's service, if there is any.
func (s *Service) LongestWait() (longest lane.Reading) {
	for i := range s.clients {
		if c := s.clients[i].Load(); c != nil {
			if wait := c.waiter.Meter.Read(); wait.Waiting && wait.Current >= longest.Current {
				longest = wait
			}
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
	for _, step := range [...]func(*client, context.Context) error{(*client).askFence, (*client).awaitFence} {
		for _, c := range clients {
			if err := c.with(ctx, halt, func() error { return step(c, ctx) }); err != nil && !c.isGone() {
				return err
			}
		}
	}
	select {
	case <-halt: // perhaps for a put that has just been reported lost
		return lane.ErrHalted
	default:
		return nil
	}
}

func (s *Service) setUnfenced(c *client, unfenced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unfenced {
		s.unfenced[c] = true
	} else {
		delete(s.unfenced, c)
	}
	s.pending.Store(int64(len(s.unfenced)))
}

// accessGPU copies between data and the memory of a GPU. It goes by way of a buffer of its
// own, for a slice that is handed to a device can no longer stay on its owner's stack.
func (s *Service) accessGPU(gpu device.GPU, d Direction, memory device.Span, data []byte) (err error) {
	s.gpuMu.Lock()
	defer s.gpuMu.Unlock()
	copier := s.copiers[gpu]
	if copier == nil {
		if copier, err = gpu.NewDevice(cpu.New(1)); err != nil {
			return err
		}
		s.copiers[gpu], s.staged = copier, make([]byte, 1<<20)
	}
	err = copier.Wait() // for the kernels that the program has launched
	for at := 0; at < len(data) && err == nil; at += len(s.staged) {
		staged := s.staged[:min(len(s.staged), len(data)-at)]
		piece := memory.Slice(at, at+len(staged))
		if d == Put {
			copy(staged, data[at:])
			err = copier.Copy(piece, device.HostSpan(staged))
		} else if err = errors.Join(copier.Copy(device.HostSpan(staged), piece), copier.Wait()); err == nil {
			copy(data[at:], staged)
		}
	}
	return errors.Join(err, copier.Wait())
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

	s.gpuMu.Lock()
	defer s.gpuMu.Unlock()
	var err error
	for _, copier := range s.copiers {
		err = errors.Join(err, copier.Close())
	}
	return err
}
