// Package gpushare lets ranks of one host, whose operands are all on GPUs, work on them where they
// lie. The lowest rank on each GPU is a leader: it maps every rank's memory and works for all, while
// the others wait. Nothing passes through host memory, and processes never take turns on one GPU,
// which would cost 150 µs a switch.
//
// If anything cannot be mapped, or a mapping between two GPUs fails its probe, all ranks learn so,
// and the call goes the usual way.
package gpushare

import (
	"errors"
	"log/slog"
	"slices"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// A Call is what sharing needs of a team's current collective call.
type Call interface {
	// Agree merges flags among all ranks.
	Agree(f exchange.Flags) (exchange.Flags, error)
	// Gather also returns the ranks' records, all of one length, end to end. They are valid until the next Gather.
	Gather(f exchange.Flags, record []byte) ([]byte, exchange.Flags, error)
	// Device returns the team's device on a GPU.
	Device(gpu device.GPU) (device.Device, error)
}

// Config says whose memory is shared.
type Config struct {
	Call       Call
	Team       uint64
	Rank, Size int
	Ledger     *Ledger
	Log        *slog.Logger
}

// A Sharer is what one rank of a team keeps between calls, as mapping takes a long time. Its methods
// are collective unless they say otherwise.
type Sharer struct {
	config  Config
	group   Group
	offered device.Scratch
	loans   map[device.Loan]bool
	imports map[device.Allocation]imported
	probed  [][]uuid // the lists of GPUs that are known to reach each other
	stage   stage

	failed       bool // mapping has failed, so it is not tried again
	loggedExport bool // an export has failed, and the log has said so
}

// New returns a sharer that has mapped nothing.
func New(config Config) *Sharer {
	return &Sharer{config: config, loans: make(map[device.Loan]bool), imports: make(map[device.Allocation]imported)}
}

type uuid = [16]byte

// A Group is the ranks' operands in one call, two each. Only a leader has the spans.
type Group struct {
	Firsts, Seconds []device.Span
	Extras          [][]byte       // what else each rank has told
	Flags           exchange.Flags // those of all ranks
	LeaderOf        []int          // for each rank, its leader's number among the leaders
	Leader, Leaders int            // this rank's number, or -1, and their count

	gpus []uuid // the leaders'
}

// Leads reports whether this rank is a leader.
func (g *Group) Leads() bool { return g.Leader >= 0 }

// An offer starts the record that each rank gives the others.
type offer struct {
	gpu     uuid
	handles [2]device.Handle
}

// Failed reports whether the team has given up sharing. It is not collective, and the same on all ranks.
func (s *Sharer) Failed() bool { return s.failed }

// Share has the leaders map all ranks' operands. If that cannot be done, it returns nil on all ranks.
// Otherwise the call must end with Finish or Confirm. All extras have one length.
func (s *Sharer) Share(gpu device.GPU, first, second device.Span, f exchange.Flags, extra []byte) (*Group, error) {
	if s.failed {
		return nil, nil
	}
	own := [2]device.Span{first, second}
	g, err := s.mapAll(gpu, own, f, extra)
	if g == nil || g.Leaders == 1 || slices.ContainsFunc(s.probed, func(gpus []uuid) bool { return slices.Equal(gpus, g.gpus) }) {
		return g, err
	}
	gpus := slices.Clone(g.gpus)
	sound, err := s.probeLinks(gpu, g.Leader, g.Leaders)
	if err != nil || !sound {
		s.failed = true
		return nil, err
	}
	s.probed = append(s.probed, gpus)
	return s.mapAll(gpu, own, f, extra) // again, for the probe has given all mappings back
}

// mapAll is Share without the probe.
func (s *Sharer) mapAll(gpu device.GPU, own [2]device.Span, f exchange.Flags, extra []byte) (*Group, error) {
	records, f, err := s.gatherOffers(gpu, own, f, extra)
	if err != nil || f.Has(exchange.Failed) {
		return nil, err
	}
	g, size := &s.group, len(records)/s.config.Size
	g.elect(s.config.Rank, records, size)
	g.Flags = f
	var outcome exchange.Flags
	for rank := 0; g.Leads() && rank < s.config.Size; rank++ {
		spans := own
		if rank != s.config.Rank {
			if spans, err = s.importAll(gpu, view.At[offer](records[rank*size:])); err != nil {
				s.config.Log.Info("cannot map a peer's GPU memory; staging through the host", "peer", rank, "cause", err)
				outcome = exchange.Failed
				break
			}
		}
		g.Firsts, g.Seconds = append(g.Firsts, spans[0]), append(g.Seconds, spans[1])
	}
	if outcome, err = s.config.Call.Agree(outcome); err != nil || outcome.Has(exchange.Failed) {
		s.failed = true
		return nil, err
	}
	return g, nil
}

// gatherOffers gathers the ranks' handles, after giving back memory that a program has freed.
func (s *Sharer) gatherOffers(gpu device.GPU, own [2]device.Span, f exchange.Flags, extra []byte) ([]byte, exchange.Flags, error) {
	for {
		record, mine := s.offered.Sized(view.SizeOf[offer]()+len(extra)), f
		copy(record[view.SizeOf[offer]():], extra)
		if s.isRecalled() {
			mine |= exchange.Lent
		}
		o := view.At[offer](record)
		o.gpu = gpu.UUID()
		for i, span := range own {
			var err error
			if o.handles[i], err = s.export(gpu, span); err != nil {
				mine |= exchange.Failed
				s.logExport(err)
			}
		}
		records, all, err := s.config.Call.Gather(mine, record)
		if err != nil || !all.Has(exchange.Lent) {
			return records, all, err
		}
		if err := s.Reclaim(); err != nil {
			return nil, all, err
		}
	}
}

// logExport speaks only once for a team, whose every call may meet the same memory.
func (s *Sharer) logExport(cause error) {
	if !s.loggedExport {
		s.config.Log.Info("cannot share GPU memory with peers; staging through the host", "cause", cause)
	}
	s.loggedExport = true
}

// elect makes the lowest rank on each GPU its leader. Each record has size bytes.
func (g *Group) elect(me int, records []byte, size int) {
	*g = Group{Firsts: g.Firsts[:0], Seconds: g.Seconds[:0], Extras: g.Extras[:0], LeaderOf: g.LeaderOf[:0], Leader: -1, gpus: g.gpus[:0]}
	for rank := range len(records) / size {
		record := records[rank*size:][:size]
		gpu := view.At[offer](record).gpu
		if !slices.Contains(g.gpus, gpu) {
			if rank == me {
				g.Leader = len(g.gpus)
			}
			g.gpus = append(g.gpus, gpu)
		}
		g.LeaderOf = append(g.LeaderOf, slices.Index(g.gpus, gpu))
		g.Extras = append(g.Extras, record[view.SizeOf[offer]():])
	}
	g.Leaders = len(g.gpus)
}

// Finish ends a call whose leaders have queued their work on dev, and have no result to pass on.
func (s *Sharer) Finish(dev device.Device) error {
	if err := dev.Wait(); err != nil {
		return err
	}
	if _, err := s.config.Call.Agree(0); err != nil {
		return err
	}
	return s.Confirm()
}

// Confirm follows the exchange that tells all ranks that the leaders are done. A rank enters that
// exchange early, and may give up there and reuse its memory while a leader is still reading it.
// So the results count only if every rank is still in the call afterwards.
func (s *Sharer) Confirm() error {
	_, err := s.config.Call.Agree(0)
	return err
}

// A stage is a leader's scratch memory on its GPU.
type stage struct {
	gpu  device.GPU // nil if there is none
	span device.Span
	free func() error
}

// Stage returns scratch memory on a GPU. It is not collective.
func (s *Sharer) Stage(gpu device.GPU) (device.Span, error) {
	if s.stage.gpu == gpu {
		return s.stage.span, nil
	}
	if err := s.freeStage(); err != nil {
		return device.Span{}, err
	}
	span, free, err := gpu.Alloc(tuning.GPUSharedStage)
	if err == nil {
		s.stage = stage{gpu, span, free}
	}
	return span, err
}

func (s *Sharer) freeStage() error {
	old := s.stage
	s.stage = stage{}
	if old.gpu == nil {
		return nil
	}
	return old.free()
}

// Close frees what this rank has mapped and allocated, and leaves its loans to the ledger. It is not collective.
func (s *Sharer) Close() error {
	s.config.Ledger.adopt(s.loans)
	return errors.Join(s.unmapAll(), s.freeStage())
}
