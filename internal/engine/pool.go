package engine

import (
	"errors"
	"slices"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Ranks of one host whose operands are all on GPUs pool them. The lowest rank on each
// GPU is a leader: it maps everybody's memory and works for all, while the others wait.
// Nothing passes through host memory, and processes never take turns on one GPU, which
// would cost 150 µs a switch. If anything cannot be mapped, or a mapping between two GPUs
// fails its probe, the call goes the usual way.

// A pool is the ranks' operands, two each, as a leader sees them.
type pool struct {
	firsts, seconds []device.Span
	extras          [][]byte   // what else each rank has told
	gpus            [][16]byte // the leaders' GPUs
	leaderOf        []int      // for each rank, its leader's number among the leaders
	leader, leaders int        // this rank's number, or -1, and their count
	flags           flags
}

func (p *pool) leads() bool { return p.leader >= 0 }

func (p *pool) isOn(gpus [][16]byte) bool { return slices.Equal(p.gpus, gpus) }

// share returns this leader's part of n elements, cut where wide loads stay aligned.
func (p *pool) share(n int) extent {
	const grain = 64
	return extent{0, n}.chunk(p.leader, chunksIn(chunksIn(n, p.leaders), grain)*grain)
}

// pooling is what a team keeps between pooled calls, as mapping takes a long time.
type pooling struct {
	pool       pool
	pair       pooledPair
	loans      map[device.Loan]bool
	imports    map[device.Allocation]imported
	probed     [][][16]byte // the lists of GPUs that are known to reach each other
	unpooled   bool         // mapping has failed, so it is not tried again
	unexported bool         // an export has failed, and the log has said so
	stage      device.Span
	stageGPU   device.GPU
	stageFree  func() error
}

type imported struct {
	span  device.Span
	unmap func() error
}

type offer struct {
	gpu     [16]byte
	handles [2]device.Handle
}

// poolOn returns the GPU on which a rank with these operands would pool, or nil. Such a rank
// leaves its load out of the opening exchange, and all try if that tells of no host operands.
func (c *call) poolOn(dst, src *Buffer) device.GPU {
	switch {
	case !c.team.oneHost || c.unpooled:
		return nil
	case dst.GPU != nil && (src.GPU != nil || src.Size() == 0):
		return dst.GPU
	case dst.Size() == 0:
		return src.GPU
	}
	return nil
}

// joinPool returns nil on all ranks if they cannot pool. Otherwise the call ends with
// leavePool or confirmPool. All extras have one length.
func (c *call) joinPool(gpu device.GPU, first, second device.Span, f flags, extra []byte) (*pool, error) {
	own := [2]device.Span{first, second}
	p, err := c.mapPool(gpu, own, f, extra)
	if p == nil || p.leaders == 1 || slices.ContainsFunc(c.probed, p.isOn) {
		return p, err
	}
	gpus := slices.Clone(p.gpus)
	sound, err := c.probeLinks(gpu, p.leader, p.leaders)
	if err != nil || !sound {
		c.unpooled = true
		return nil, err
	}
	c.probed = append(c.probed, gpus)
	return c.mapPool(gpu, own, f, extra) // again, for the probe was a pool of its own
}

// mapPool has the leaders map all ranks' spans, or returns nil on all ranks.
func (c *call) mapPool(gpu device.GPU, own [2]device.Span, f flags, extra []byte) (*pool, error) {
	records, f, err := c.makeOffers(gpu, own, f, extra)
	if err != nil || f&flagFailed != 0 {
		return nil, err
	}
	p := &c.pool
	p.flags = f
	p.elect(c.rank, records, len(records)/c.size)
	var failed flags
	for rank := 0; p.leads() && rank < c.size; rank++ {
		spans := own
		if rank != c.rank {
			if spans, err = c.importAll(gpu, view.At[offer](records[rank*len(records)/c.size:])); err != nil {
				c.team.Log().Info("cannot map a peer's GPU memory; staging through the host", "peer", rank, "cause", err)
				failed = flagFailed
				break
			}
		}
		p.firsts, p.seconds = append(p.firsts, spans[0]), append(p.seconds, spans[1])
	}
	if failed, err = c.exchange(failed, nil); err != nil || failed&flagFailed != 0 {
		c.unpooled = true
		return nil, err
	}
	return p, nil
}

// makeOffers gathers the ranks' handles, after giving back memory that a program has freed.
func (c *call) makeOffers(gpu device.GPU, own [2]device.Span, f flags, extra []byte) ([]byte, flags, error) {
	for {
		mine, local := offer{gpu: gpu.UUID()}, f
		for loan := range c.loans {
			if loan.Recalled() {
				local |= flagLent
			}
		}
		for i, span := range own {
			var err error
			if mine.handles[i], err = c.export(gpu, span); err != nil {
				local |= flagFailed
				c.logUnexported(err)
			}
		}
		record := append(append(c.scratch(scratchStaged, view.SizeOf[offer]()+len(extra))[:0], view.Of(&mine)...), extra...)
		records, all, err := c.join(local, record, c.size*len(record))
		if err != nil || all&flagLent == 0 {
			return records, all, err
		}
		if err := c.reclaim(false); err != nil {
			return nil, all, err
		}
	}
}

// logUnexported speaks only once for a team, whose every call may meet the same memory.
func (c *call) logUnexported(cause error) {
	if !c.unexported {
		c.team.Log().Info("cannot share GPU memory with peers; staging through the host", "cause", cause)
	}
	c.unexported = true
}

func (c *call) export(gpu device.GPU, s device.Span) (device.Handle, error) {
	if s.Size() == 0 || c.size == 1 {
		return device.Handle{}, nil
	}
	handle, loan, err := gpu.Export(s)
	switch {
	case err != nil:
		return handle, err
	case c.loans[loan]:
		return handle, loan.End() // one is enough
	case c.loans == nil:
		c.loans = make(map[device.Loan]bool)
	}
	c.loans[loan] = true
	w := c.team.world
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lent = true
	return handle, nil
}

func (p *pool) elect(me int, records []byte, size int) {
	*p = pool{firsts: p.firsts[:0], seconds: p.seconds[:0], extras: p.extras[:0], gpus: p.gpus[:0], leaderOf: p.leaderOf[:0], leader: -1, flags: p.flags}
	for rank := 0; len(records) > 0; rank, records = rank+1, records[size:] {
		gpu := view.At[offer](records).gpu
		if !slices.Contains(p.gpus, gpu) {
			if rank == me {
				p.leader = len(p.gpus)
			}
			p.gpus = append(p.gpus, gpu)
		}
		p.leaderOf, p.extras = append(p.leaderOf, slices.Index(p.gpus, gpu)), append(p.extras, records[view.SizeOf[offer]():size])
	}
	p.leaders = len(p.gpus)
}

func (c *call) importAll(gpu device.GPU, o *offer) (spans [2]device.Span, err error) {
	for i := range o.handles {
		h := &o.handles[i]
		if h.Length == 0 {
			continue
		}
		known, ok := c.imports[h.Allocation]
		if !ok {
			if known.span, known.unmap, err = gpu.Import(h.Allocation); err != nil {
				return spans, err
			}
			if c.imports == nil {
				c.imports = make(map[device.Allocation]imported)
			}
			c.imports[h.Allocation] = known
		}
		if size := uint64(known.span.Size()); h.Offset > size || h.Length > size-h.Offset {
			return spans, errProtocol
		}
		spans[i] = known.span.Slice(int(h.Offset), int(h.Offset+h.Length))
	}
	return spans, nil
}

// leavePool ends a pooled call that has no result to pass on.
func (c *call) leavePool(dev device.Device) error {
	if err := dev.Wait(); err != nil {
		return err
	}
	if err := c.sync(); err != nil {
		return err
	}
	return c.confirmPool()
}

// confirmPool follows the exchange that tells all ranks that the leaders are done. A rank
// enters that exchange early, and may give up there and reuse its memory while a leader is still
// reading it. So the results count only if every rank is still in the call afterwards.
func (c *call) confirmPool() error { return c.sync() }

// lentFlag asks for reclaim if peers may have memory of this team, or of its derived ones, mapped.
func (c *call) lentFlag() flags {
	w := c.team.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(c.loans) > 0 || c.sig.kind == callClose && c.team.isRoot() && w.lent {
		return flagLent
	}
	return 0
}

// reclaim ends all loans once every rank has unmapped them, for CUDA does not allow an
// allocation to be freed before. orphans includes those of teams that have ended, unless a
// rank is still in a call on one.
func (c *call) reclaim(orphans bool) error {
	if err := c.unmapAll(); err != nil {
		return err
	}
	var mapped flags
	if orphans && len(c.team.world.liveTeams()) > 1 { // a team keeps its mappings until its call returns
		mapped = flagLent
	}
	mapped, err := c.exchange(mapped, nil)
	if err != nil {
		return err
	}
	for loan := range c.loans {
		err = errors.Join(err, loan.End())
	}
	clear(c.loans)
	if w := c.team.world; orphans && mapped&flagLent == 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, loan := range w.orphans {
			err = errors.Join(err, loan.End())
		}
		w.orphans = nil
	}
	return err
}

func (p *pooling) unmapAll() (err error) {
	for _, known := range p.imports {
		err = errors.Join(err, known.unmap())
	}
	clear(p.imports)
	return err
}

// stageOn returns a leader's scratch memory on its GPU.
func (p *pooling) stageOn(gpu device.GPU) (_ device.Span, err error) {
	if p.stageGPU != gpu {
		if err = p.freeStage(); err == nil {
			p.stage, p.stageFree, err = gpu.Alloc(tuning.GPUSharedStage)
		}
		if err == nil {
			p.stageGPU = gpu
		}
	}
	return p.stage, err
}

func (p *pooling) freeStage() error {
	if p.stageGPU == nil {
		return nil
	}
	p.stageGPU = nil
	return p.stageFree()
}
