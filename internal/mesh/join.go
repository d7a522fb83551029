package mesh

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/rankfold/rankfold/internal/bus"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/job"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/transport/natslane"
	"github.com/rankfold/rankfold/internal/transport/shm"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/internal/view"
)

// leastPayload is the smallest max_payload that a server may have.
const leastPayload = 64 << 10

// Config says how to reach a job.
type Config struct {
	job.Config
	// Heartbeats must not queue behind bulk data, so they get a connection of their own
	// where there can be two. The mesh closes both.
	Control, Data bus.Bus
	SharedMemory  bool   // may be used
	Host          string // if not empty, stands for this host's identity
}

// A card is a job.Card as the mesh reads it.
type card struct {
	instance     uint64
	host         uint64 // equal for ranks that share it
	cores        coreClaim
	sharedMemory uint64 // 1 if listening; in the second round, if verified
}

// Join meets the other ranks twice. The first round tells who is where. The second
// tells whose shared memory has been seen to work, and that all are ready for data.
func Join(ctx context.Context, config Config) (_ *Mesh, err error) {
	m := &Mesh{buses: []bus.Bus{config.Control, config.Data}, near: make([]bool, config.Size)}
	config.Constants = agreed
	if m.Job, err = job.Open(config.Control, config.Config); err != nil {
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

	m.Job.DependOn(config.Data)
	if err := checkPayload(ctx, config.Data); err != nil {
		return nil, err
	}
	var mine card
	mine.host, mine.cores = identify(config.Host)
	if config.SharedMemory {
		if listener, err = shm.Listen(m.Job.Instance()); err == nil {
			mine.sharedMemory = 1
		} else {
			config.Log.Info("no shared memory; using NATS", "cause", err)
		}
	}
	cards, err := m.meet(ctx, 0, mine)
	if err != nil {
		return nil, err
	}

	neighbours, crowded := m.survey(cards)
	mine.sharedMemory = 0
	if listener != nil && len(neighbours) > 1 && m.startSharing(ctx, listener, cards, neighbours[0], crowded) {
		mine.sharedMemory = 1
	}
	if err := m.startNATS(ctx, config); err != nil {
		return nil, err
	}
	if cards, err = m.meet(ctx, 1, mine); err != nil {
		return nil, err
	}

	m.Burst = tuning.SharedBurst
	for rank, c := range cards {
		m.near[rank] = c.host == mine.host && c.sharedMemory&mine.sharedMemory == 1
		m.processes = m.processes || m.near[rank] && rank != config.Rank
		if c.host != cards[0].host || c.sharedMemory == 0 {
			m.Burst = tuning.NATSBurst
		}
	}
	config.Log.Debug("joined", "size", config.Size, "frame", m.Frame, "threads", m.Threads, "shared_memory", m.processes)
	return m, nil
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

func (m *Mesh) meet(ctx context.Context, round int, mine card) ([]card, error) {
	roster, err := m.Job.Meet(ctx, round, job.Card(view.Of(&mine)))
	if err != nil {
		return nil, err
	}
	cards := make([]card, len(roster))
	copy(view.Bytes(cards), view.Bytes(roster))
	return cards, nil
}

// survey works out what follows from who is where. It returns the ranks of this host
// that offer shared memory, and whether this rank's cores are too few for their users.
func (m *Mesh) survey(cards []card) (neighbours []int, crowded bool) {
	mine := cards[m.Job.Rank]
	firstOnHost, offers := make(map[uint64]int), make(map[uint64]int)
	limit := tuning.NATSFrame
	for rank, c := range cards {
		if _, seen := firstOnHost[c.host]; !seen {
			firstOnHost[c.host] = rank
		}
		m.Hosts = append(m.Hosts, firstOnHost[c.host])
		if offers[c.host] += int(c.sharedMemory); offers[c.host] > 1 {
			limit = min(limit, tuning.SharedFrame)
		}
		if c.host == mine.host && c.sharedMemory == 1 {
			neighbours = append(neighbours, rank)
		}
	}
	budget := tuning.NATSLanes
	if len(neighbours) == len(cards) {
		budget = tuning.SharedLanes
	}
	m.Frame = lane.FrameSize(len(cards), limit, budget)
	share := shareOf(cards, mine.cores, runtime.NumCPU(), findQuota("/"))
	m.Threads, m.rationed = min(share.threads, runtime.GOMAXPROCS(0)), share.rationed
	return neighbours, share.crowded
}

// startSharing reports whether this rank shares memory with the first of its host.
func (m *Mesh) startSharing(ctx context.Context, listener *shm.Listener, cards []card, first int, crowded bool) bool {
	instances := make([]uint64, len(cards))
	for rank, c := range cards {
		instances[rank] = c.instance
	}
	config := shm.Config{Rank: m.Job.Rank, Frame: m.Frame, Crowded: crowded, Rationed: m.rationed, Events: events{m}}
	m.shm = listener.Start(config, m.Job.Session(), instances)
	if m.Job.Rank == first {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, m.Job.Silence)
	defer cancel()
	err := m.shm.Verify(ctx, first, m.Job.Session())
	if err != nil {
		m.Job.Log.Info("no shared memory; using NATS", "cause", err)
	}
	return err == nil
}

func (m *Mesh) startNATS(ctx context.Context, config Config) (err error) {
	m.nats, err = natslane.New(config.Data, natslane.Config{
		Rank: config.Rank, Size: config.Size, Frame: m.Frame, Subject: m.Job.DataSubjects(), Events: events{m},
		Patience: config.Silence + 2*time.Second, // so that the heartbeats explain a death first
	})
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = config.Data.Flush(ctx) // only spares the first frames a resend
	return nil
}

// giveUp ends a join that failed.
func (m *Mesh) giveUp(cause error) {
	if m.Hosts != nil { // the others count on this rank
		m.Job.Announce(job.Notice{Failure: job.Left, Ranks: []int{m.Job.Rank}, Text: cause.Error()})
	}
	ctx, cancel := context.WithTimeout(context.Background(), tuning.LastWords)
	defer cancel()
	m.Close(ctx, false)
}
