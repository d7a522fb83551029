// Package shm is the transport between ranks of one host: rings in memory that both
// sides see. Between processes, that memory is passed over Unix sockets; between the
// ranks of one process it is the heap, where the race detector checks the same code.
package shm

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/rankfold/rankfold/internal/control/recent"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/transport/internal/backoff"
)

// Config is what a transport needs to know of its job.
type Config struct {
	Rank   int
	Frame  int // the job's frame size
	Load   backoff.Load
	Events lane.Events
}

// A Transport is a lane.Transport that can also share arrays.
type Transport struct {
	config Config
	pacer  backoff.Pacer // each lane gets a copy
	fabric fabric

	mu      sync.Mutex
	lanes   map[lane.Channel]map[int]*ringLane
	dropped recent.Map[lane.Channel, struct{}]
	exports map[uint64]*mapping.Mapping
	retired int64 // the bytes that dropped lanes have sent
	closed  bool
}

type laneKey struct {
	peer    int
	channel lane.Channel
}

// A fabric is how a transport reaches the transports of its peers. Only fetch waits for one.
type fabric interface {
	// offer makes a ring's memory, now or later, and passes it to the peer's accept and to attach.
	offer(to laneKey) error
	// wake calls the peer's woken.
	wake(to laneKey)
	// fetch maps what the peer has exported.
	fetch(ctx context.Context, peer int, id uint64) (memory []byte, release func(), err error)
	close()
}

var errNotExported = errors.New("the rank does not share that memory")

func newTransport(config Config) *Transport {
	return &Transport{
		config: config, pacer: backoff.For(config.Load),
		lanes: make(map[lane.Channel]map[int]*ringLane), exports: make(map[uint64]*mapping.Mapping),
	}
}

// laneAt returns a lane, new if need be. The caller holds t.mu.
func (t *Transport) laneAt(key laneKey) *ringLane {
	peers := t.lanes[key.channel]
	if peers == nil {
		peers = make(map[int]*ringLane)
		t.lanes[key.channel] = peers
	}
	if peers[key.peer] == nil {
		peers[key.peer] = &ringLane{transport: t, key: key, pacer: t.pacer}
	}
	return peers[key.peer]
}

// Open implements lane.Transport. A lane that is opened too late to be dropped holds
// nothing, and is silent.
func (t *Transport) Open(peer int, channel lane.Channel, bell lane.Bell) (lane.Lane, error) {
	key := laneKey{peer, channel}
	t.mu.Lock()
	if t.isOver(channel) {
		t.mu.Unlock()
		return &ringLane{transport: t, key: key}, nil
	}
	l := t.laneAt(key)
	l.bell = bell
	t.mu.Unlock()
	if err := t.fabric.offer(key); err != nil {
		return nil, err
	}
	return l, nil
}

// isOver reports whether a channel is dropped or the transport closed. The caller holds t.mu.
func (t *Transport) isOver(channel lane.Channel) bool {
	_, dropped := t.dropped.Get(channel)
	return dropped || t.closed
}

func (t *Transport) isOpen(key laneKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.closed && t.lanes[key.channel][key.peer] != nil
}

// attach takes the ring that this rank writes to.
func (t *Transport) attach(to laneKey, memory []byte, free func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lanes[to.channel][to.peer]
	if l == nil { // dropped meanwhile
		free()
		return
	}
	l.out.Store(newRing(memory, t.config.Frame))
	l.frees = append(l.frees, free)
	l.bell.Ring()
}

// accept takes the ring that a peer writes to.
func (t *Transport) accept(from laneKey, memory []byte, free func()) {
	t.mu.Lock()
	if t.isOver(from.channel) || len(memory) != ringSize(t.config.Frame) {
		t.mu.Unlock()
		free()
		return
	}
	l := t.laneAt(from)
	l.in.CompareAndSwap(nil, newRing(memory, t.config.Frame))
	l.frees = append(l.frees, free)
	bell := l.bell
	t.mu.Unlock()
	if bell == nil {
		t.config.Events.Incoming(from.peer, from.channel)
	}
	bell.Ring()
}

func (t *Transport) woken(from laneKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.lanes[from.channel][from.peer]; l != nil {
		l.bell.Ring()
	}
}

func (t *Transport) wokenAll(peer int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, peers := range t.lanes {
		if l := peers[peer]; l != nil {
			l.bell.Ring()
		}
	}
}

// Drop implements lane.Transport.
func (t *Transport) Drop(channel lane.Channel) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.lanes[channel] {
		t.retired += l.sent.Load()
		l.free()
	}
	delete(t.lanes, channel)
	t.dropped.Add(channel, struct{}{})
}

// Sent returns the bytes of all frames that this rank has committed.
func (t *Transport) Sent() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	sent := t.retired
	for _, peers := range t.lanes {
		for _, l := range peers {
			sent += l.sent.Load()
		}
	}
	return sent
}

// Close implements lane.Transport. It has nothing to wait for, as a ring outlives its writer.
func (t *Transport) Close(context.Context) {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.fabric.close()

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, peers := range t.lanes {
		for _, l := range peers {
			if l.bell == nil {
				l.free()
			}
		}
	}
}

func (l *ringLane) free() {
	l.in.Store(nil)
	l.out.Store(nil)
	for _, free := range l.frees {
		free()
	}
	l.frees = nil
}

// Export lets peers import m, until Unexport.
func (t *Transport) Export(id uint64, m *mapping.Mapping) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exports[id] = m
}

// Unexport refuses further imports.
func (t *Transport) Unexport(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.exports, id)
}

// withExport calls use with the file of an export, or nil, and keeps it open meanwhile.
func (t *Transport) withExport(id uint64, use func(*os.File) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.exports[id]; m != nil {
		return use(m.File())
	}
	return use(nil)
}

// Import maps what a peer has exported. After release, the addresses stay harmless.
func (t *Transport) Import(ctx context.Context, peer int, id uint64) (memory []byte, release func(), err error) {
	return t.fabric.fetch(ctx, peer, id)
}
