package mesh

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/status"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/backoff"
	"github.com/rankfold/rankfold/transport/internal/nats"
	"github.com/rankfold/rankfold/transport/internal/reliable"
	"github.com/rankfold/rankfold/transport/internal/shm"
	"github.com/rankfold/rankfold/transport/internal/tcp"
)

// leastPayload is the smallest max_payload that a server may have.
const leastPayload = 64 << 10

// leastStreamPatience keeps a delayed acknowledgement from breaking a link under a tiny silence limit.
const leastStreamPatience = 250 * time.Millisecond

// Join meets the other ranks twice. The first round tells who is where. The second
// tells whose shared memory has been seen to work, and that all are ready for data.
func Join(ctx context.Context, config control.Config) (control.Member, error) {
	m, err := join(ctx, config)
	if err != nil {
		return control.Member{}, err
	}
	return control.Member{Job: m.job, Network: m}, nil
}

func join(ctx context.Context, config control.Config) (_ *mesh, err error) {
	m := &mesh{buses: []bus.Bus{config.Control, config.Data}}
	config.Constants = agreed
	if m.job, err = job.Open(config.Control, config.Config); err != nil {
		config.Control.Close()
		config.Data.Close()
		return nil, err
	}
	var listener *shm.Listener
	defer func() {
		if listener != nil && m.shm == nil {
			listener.Close()
		}
		if err != nil {
			m.giveUp(err)
		}
	}()

	m.job.DependOn(config.Data)
	if err := m.job.AnswerQueries(); err != nil {
		return nil, err
	}
	if err := checkPayload(ctx, config.Data); err != nil {
		return nil, err
	}
	mine := card{Process: job.ThisProcess()}
	mine.Host, mine.coreClaim = identify(config.Host)
	mine.DirectLinks = config.Transport != "nats" && tcp.Supported
	if config.Transport == "auto" {
		mine.SharesGPU = true
		if listener, err = shm.Listen(m.job.Instance()); err == nil {
			mine.SharedMemory = true
		} else {
			m.job.Log.Info("no shared memory; using the network", "cause", err)
		}
	}
	cards, err := m.meet(ctx, 0, mine)
	if err != nil {
		return nil, err
	}

	m.job.Locate(processesOf(cards))
	neighbours := m.survey(cards)
	m.load.InProcess = config.InProcess
	mine.SharedMemory, mine.Process = false, status.Process{}
	if listener != nil && len(neighbours) > 1 && m.startSharing(ctx, listener, cards, neighbours[0]) {
		mine.SharedMemory = true
	}
	if err := m.startRemote(ctx, config, cards); err != nil {
		return nil, err
	}
	if cards, err = m.meet(ctx, 1, mine); err != nil {
		return nil, err
	}

	m.place(cards)
	m.job.Log.Debug("joined", "size", config.Size, "frame", m.topology.Frame, "threads", m.topology.Threads, "shared_memory", m.processes)
	return m, nil
}

// place completes the topology, once the cards say whose shared memory works.
func (m *mesh) place(cards []card) {
	firstOnHost, firstSharing := make(map[uint64]int), make(map[uint64]int)
	for rank, c := range slices.Backward(cards) {
		firstOnHost[c.Host] = rank
		if c.SharedMemory {
			firstSharing[c.Host] = rank
		}
	}
	m.topology.Eager = tuning.SharedEager
	for rank, c := range cards {
		place := lane.Place{Host: firstOnHost[c.Host], Memory: rank, SharesGPU: c.SharesGPU}
		if c.SharedMemory {
			place.Memory = firstSharing[c.Host]
		}
		if place.Memory != 0 {
			m.topology.Eager = tuning.NetworkEager
		}
		m.topology.Places = append(m.topology.Places, place)
	}
	for rank := range cards {
		m.processes = m.processes || rank != m.job.Rank && m.isNear(rank)
	}
}

// checkPayload refuses a server, or an account on it, whose messages are too small.
func checkPayload(ctx context.Context, b bus.Bus) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = b.Flush(ctx) // failing that, the first message that is too large names the limit
	if most := b.MaxPayload(); most < leastPayload {
		return fault.Invalid("the NATS server's max_payload is %d bytes; it must be at least %d", most, leastPayload)
	}
	return nil
}

// survey works out what follows from who is where. It returns the ranks of this host
// that offer shared memory.
func (m *mesh) survey(cards []card) (neighbours []int) {
	mine := cards[m.job.Rank]
	offers := make(map[uint64]int)
	limit := tuning.NATSFrame
	for rank, c := range cards {
		if c.SharedMemory {
			offers[c.Host]++
		}
		if offers[c.Host] > 1 {
			limit = min(limit, tuning.SharedFrame)
		}
		if c.Host == mine.Host && c.SharedMemory {
			neighbours = append(neighbours, rank)
		}
	}
	budget := tuning.NATSLanes
	if len(neighbours) == len(cards) {
		budget = tuning.SharedLanes
	}
	m.topology.Frame = lane.FrameSize(len(cards), limit, budget)
	share := shareOf(cards, mine.coreClaim, runtime.NumCPU(), findQuota("/"))
	m.topology.Threads = min(share.threads, runtime.GOMAXPROCS(0))
	m.load = backoff.Load{Crowded: share.crowded, Rationed: share.rationed}
	m.topology.Spins = backoff.For(m.load).Spins()
	return neighbours
}

// startSharing reports whether this rank shares memory with the first of its host.
func (m *mesh) startSharing(ctx context.Context, listener *shm.Listener, cards []card, first int) bool {
	instances := make([]uint64, len(cards))
	for rank, c := range cards {
		instances[rank] = c.instance
	}
	config := shm.Config{Rank: m.job.Rank, Frame: m.topology.Frame, Load: m.load, Events: events{m}}
	m.shm = listener.Start(config, m.job.Session(), instances)
	if m.job.Rank == first {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, m.job.Silence)
	defer cancel()
	err := m.shm.Verify(ctx, first, m.job.Session())
	if err != nil {
		m.job.Log.Info("no shared memory; using the network", "cause", err)
	}
	return err == nil
}

// startRemote starts the transport to the ranks that share no memory with this one.
func (m *mesh) startRemote(ctx context.Context, config control.Config, cards []card) (err error) {
	m.remote, err = nats.New(config.Data, m.job.DataSubjects(), reliable.Config{
		Rank: config.Rank, Size: config.Size, Frame: m.topology.Frame, Load: m.load, Events: events{m},
		Patience:       config.Silence + 2*time.Second, // so that the heartbeats explain a death first
		StreamPatience: max(config.Silence/4, leastStreamPatience),
	})
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	if mine := cards[config.Rank]; mine.DirectLinks {
		tcp.Start(m.remote.Transport, tcp.Config{
			Rank: config.Rank, Frame: m.topology.Frame, Settings: config.Links, Log: m.job.LogLater,
			Accepts: func(peer int) bool { return cards[peer].DirectLinks },
			IsLocal: func(peer int) bool { return cards[peer].Host == mine.Host },
		})
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = config.Data.Flush(ctx) // only spares the first frames a resend
	return nil
}

// giveUp ends a join that failed.
func (m *mesh) giveUp(cause error) {
	if m.topology.Frame != 0 { // the others count on this rank
		m.job.Announce(job.Notice{Failure: job.Left, Ranks: []int{m.job.Rank}, Text: cause.Error()})
	}
	ctx, cancel := context.WithTimeout(context.Background(), tuning.LastWords)
	defer cancel()
	m.Close(ctx, false)
}
