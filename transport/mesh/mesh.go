// Package mesh joins a rank to the others of its job, each by the fastest transport that works:
// shared memory on one host, otherwise a direct link, and failing that NATS.
//
// It is for the runtime, and takes and returns the runtime's own types. Programs join with package
// collective, and choose with package transport.
package mesh

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/backoff"
	"github.com/rankfold/rankfold/transport/internal/nats"
	"github.com/rankfold/rankfold/transport/internal/shm"
)

// A mesh is one rank's connections: a lane.Network, a lane.Mapper and a lane.PathReporter.
type mesh struct {
	job      *job.Job
	topology lane.Topology

	processes bool // some of the ranks that share its memory are other processes
	load      backoff.Load
	shm       *shm.Transport
	remote    *nats.Transport // with direct links, where they can be had
	buses     []bus.Bus
	unshared  sync.Once // logs the first array that peers cannot map

	mu       sync.Mutex
	incoming func(peer int, channel lane.Channel)
	early    []incomingLane // those that came before that was set
}

type incomingLane struct {
	peer    int
	channel lane.Channel
}

// Local returns the members of a job whose ranks share this process.
func Local(size int, log *slog.Logger) ([]control.Member, error) {
	jobs, err := job.Local(size, log)
	if err != nil {
		return nil, err
	}
	cores := runtime.GOMAXPROCS(0)
	load := backoff.Load{Crowded: size > cores}
	topology := lane.Topology{
		Places:  slices.Repeat([]lane.Place{{SharesGPU: true}}, size),
		Frame:   lane.FrameSize(size, tuning.SharedFrame, tuning.SharedLanes),
		Eager:   tuning.SharedEager,
		Threads: max(cores/size, 1),
		Spins:   backoff.For(load).Spins(),
	}
	meshes, configs := make([]*mesh, size), make([]shm.Config, size)
	for rank := range size {
		meshes[rank] = &mesh{job: jobs[rank], topology: topology}
		configs[rank] = shm.Config{Rank: rank, Frame: topology.Frame, Load: load, Events: events{meshes[rank]}}
	}
	members := make([]control.Member, size)
	for rank, transport := range shm.Local(configs) {
		meshes[rank].shm = transport
		members[rank] = control.Member{Job: jobs[rank], Network: meshes[rank]}
	}
	return members, nil
}

func (m *mesh) Topology() *lane.Topology { return &m.topology }

// isNear reports whether a peer is reached through shared memory.
func (m *mesh) isNear(peer int) bool {
	return m.shm != nil && m.topology.Places[peer].Memory == m.topology.Places[m.job.Rank].Memory
}

type events struct{ mesh *mesh }

func (e events) Gone(peer int, how string) { e.mesh.job.Suspect(peer, how) }

func (e events) Incoming(peer int, channel lane.Channel) {
	m := e.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.incoming == nil {
		m.early = append(m.early, incomingLane{peer, channel})
		return
	}
	m.incoming(peer, channel)
}

func (m *mesh) OnIncoming(tell func(peer int, channel lane.Channel)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.early { // a peer may be through with joining before this rank is
		tell(l.peer, l.channel)
	}
	m.incoming, m.early = tell, nil
}

func (m *mesh) Open(peer int, channel lane.Channel, bell lane.Bell) (l lane.Lane, err error) {
	if m.isNear(peer) {
		l, err = m.shm.Open(peer, channel, bell)
	} else {
		l, err = m.remote.Open(peer, channel, bell)
	}
	if err == nil && m.remote != nil { // the peers may be other processes
		l = showOrder(l)
	}
	return l, err
}

func (m *mesh) Drop(channel lane.Channel) {
	if m.shm != nil {
		m.shm.Drop(channel)
	}
	if m.remote != nil {
		m.remote.Drop(channel)
	}
}

func (m *mesh) Abandon(peer int) {
	if !m.isNear(peer) {
		m.remote.Abandon(peer)
	}
}

func (m *mesh) Path(peer int) lane.Path {
	if m.isNear(peer) {
		return lane.SharedMemory
	}
	return m.remote.Path(peer)
}

func (m *mesh) Sent() lane.Sent {
	sent := lane.Sent{Bytes: make(map[lane.Path]int64)}
	if m.remote != nil {
		sent = m.remote.Sent()
	}
	if m.shm != nil {
		sent.Bytes[lane.SharedMemory] = m.shm.Sent()
	}
	return sent
}

func (m *mesh) Allocate(id uint64, size int) (memory []byte, free func(), err error) {
	var allocated *mapping.Mapping
	if m.processes {
		allocated = m.share(size)
	}
	if allocated == nil {
		if allocated, err = mapping.Private(size); err != nil {
			return nil, nil, err
		}
	}
	if m.shm == nil {
		return allocated.Bytes(), allocated.Retire, nil
	}
	m.shm.Export(id, allocated)
	return allocated.Bytes(), func() {
		m.shm.Unexport(id)
		allocated.Retire()
	}, nil
}

// share returns memory for an array, or nil. Peers that cannot map an array send messages.
func (m *mesh) share(size int) *mapping.Mapping {
	shared, err := mapping.Shared(mapping.ForArray, size)
	if err == nil && mapping.IsScarce(shared.File()) { // lanes and the program need the rest
		shared.CloseFile()
		err = errScarce
	}
	if err != nil {
		m.unshared.Do(func() { m.job.Log.Info("an array is not shared; its peers will send requests", "cause", err) })
	}
	return shared
}

var errScarce = errors.New("half the descriptors that ulimit -n allows are taken")

var errFar = errors.New("the rank shares no memory with this one")

func (m *mesh) Import(ctx context.Context, peer int, id uint64) (memory []byte, release func(), err error) {
	if !m.isNear(peer) {
		return nil, nil, errFar
	}
	return m.shm.Import(ctx, peer, id)
}

// Close also waits briefly, whatever ctx says, for the rank's last words to go out.
func (m *mesh) Close(ctx context.Context, finished bool) {
	if m.remote != nil {
		m.remote.Close(ctx)
	}
	lastWords, cancel := context.WithTimeout(context.Background(), tuning.LastWords)
	defer cancel()
	m.job.Close(lastWords, finished)
	if m.shm != nil {
		m.shm.Close(ctx)
	}
	for _, b := range m.buses {
		b.Close()
	}
}
