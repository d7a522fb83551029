// Package mesh connects a rank to the others of its job, each by the fastest transport
// that works: shared memory on one host, otherwise NATS.
package mesh

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/bus"
	"github.com/rankfold/rankfold/internal/job"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/mapping"
	"github.com/rankfold/rankfold/internal/transport/natslane"
	"github.com/rankfold/rankfold/internal/transport/shm"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A Mesh is one rank's connections. It is safe for concurrent use.
type Mesh struct {
	Job *job.Job

	// The same on all ranks:
	Frame int   // the largest frame
	Burst int   // the bytes that take as long to move as a round takes anyway
	Hosts []int // by rank, the lowest rank on its host

	Threads int // the cores that this rank may use

	near      []bool // by rank: reached through shared memory
	processes bool   // some of those are other processes
	rationed  bool   // a quota leaves this rank less than a core
	shm       *shm.Transport
	nats      *natslane.Transport
	buses     []bus.Bus
	unshared  sync.Once // logs the first array that peers cannot map
	knock     atomic.Pointer[func(peer int, channel lane.Channel)]
}

// Local returns the meshes of ranks that share this process.
func Local(size int, log *slog.Logger) ([]*Mesh, error) {
	jobs, err := job.Local(size, log)
	if err != nil {
		return nil, err
	}
	cores, frame := runtime.GOMAXPROCS(0), lane.FrameSize(size, tuning.SharedFrame, tuning.SharedLanes)
	meshes, configs := make([]*Mesh, size), make([]shm.Config, size)
	hosts, near := make([]int, size), make([]bool, size)
	for rank := range size {
		near[rank] = true
		meshes[rank] = &Mesh{Job: jobs[rank], Frame: frame, Burst: tuning.SharedBurst, Hosts: hosts, Threads: max(cores/size, 1), near: near}
		configs[rank] = shm.Config{Rank: rank, Frame: frame, Crowded: size > cores, Events: events{meshes[rank]}}
	}
	for rank, transport := range shm.Local(configs) {
		meshes[rank].shm = transport
	}
	return meshes, nil
}

type events struct{ mesh *Mesh }

func (e events) Gone(peer int, how string) { e.mesh.Job.Suspect(peer, how) }

func (e events) Knock(peer int, channel lane.Channel) {
	if knock := e.mesh.knock.Load(); knock != nil {
		(*knock)(peer, channel)
	}
}

// OnKnock sets who is told when a peer uses a channel that is not open here.
func (m *Mesh) OnKnock(knock func(peer int, channel lane.Channel)) { m.knock.Store(&knock) }

// Open returns this end of a lane; see lane.Transport.
func (m *Mesh) Open(peer int, channel lane.Channel, bell lane.Bell) (l lane.Lane, err error) {
	if m.near[peer] {
		l, err = m.shm.Open(peer, channel, bell)
	} else {
		l, err = m.nats.Open(peer, channel, bell)
	}
	if err == nil && m.nats != nil { // the peers may be other processes
		l = showOrder(l)
	}
	return l, err
}

// IsFar reports whether a peer is reached over NATS.
func (m *Mesh) IsFar(peer int) bool { return !m.near[peer] }

// Drop frees a channel's lanes; see lane.Transport.
func (m *Mesh) Drop(channel lane.Channel) {
	if m.shm != nil {
		m.shm.Drop(channel)
	}
	if m.nats != nil {
		m.nats.Drop(channel)
	}
}

// Abandon stops trying to reach a rank that is gone.
func (m *Mesh) Abandon(peer int) {
	if !m.near[peer] {
		m.nats.Abandon(peer)
	}
}

// Allocate returns size bytes, at least 1, that the ranks of this host can Import as id.
// After free, the addresses stay harmless.
func (m *Mesh) Allocate(id uint64, size int) (memory []byte, free func(), err error) {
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
func (m *Mesh) share(size int) *mapping.Mapping {
	shared, err := mapping.Shared(mapping.ForArray, size)
	if err == nil && mapping.IsScarce(shared.File()) { // lanes and the program need the rest
		shared.CloseFile()
		err = errScarce
	}
	if err != nil {
		m.unshared.Do(func() { m.Job.Log.Info("an array is not shared; its peers will send requests", "cause", err) })
	}
	return shared
}

var errScarce = errors.New("half the descriptors that ulimit -n allows are taken")

var errFar = errors.New("the rank shares no memory with this one")

// Import maps what a peer has allocated as id, if it can.
func (m *Mesh) Import(ctx context.Context, peer int, id uint64) (memory []byte, release func(), err error) {
	if !m.near[peer] {
		return nil, nil, errFar
	}
	return m.shm.Import(ctx, peer, id)
}

// Close leaves the job. It waits for what was sent to arrive as long as ctx allows, and
// then briefly for its last words to go out. finished is as for job.Job.Close.
func (m *Mesh) Close(ctx context.Context, finished bool) {
	if m.nats != nil {
		m.nats.Close(ctx)
	}
	lastWords, cancel := context.WithTimeout(context.Background(), tuning.LastWords)
	defer cancel()
	m.Job.Close(lastWords, finished)
	if m.shm != nil {
		m.shm.Close(ctx)
	}
	for _, b := range m.buses {
		b.Close()
	}
}
