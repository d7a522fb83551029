package gpushare

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// The driver may map another GPU's memory and still not reach it: behind an IOMMU, reads and
// writes can go astray with no error. So before a team first shares across GPUs, its leaders
// pass known patterns both ways through mappings of memory that holds nothing else.

// probeSlot is the size of a pattern.
const probeSlot = 8 << 10

var errAstray = errors.New("a known pattern arrived changed, as it may behind an IOMMU")

// A probe is one leader's side of the test. Each leader's memory has a slot for every leader,
// and its own slot holds its pattern.
type probe struct {
	dev    device.Device
	leader int
	seed   uint64 // the same on all leaders, and new for each probe
}

// probeLinks reports to all ranks whether every leader can read and write every other's GPU.
// leader is this rank's number among them, or -1.
func (s *Sharer) probeLinks(gpu device.GPU, leader, leaders int) (sound bool, err error) {
	t := probe{leader: leader, seed: s.config.Team + uint64(len(s.probed))}
	if t.dev, err = s.config.Call.Device(gpu); err != nil {
		return false, err
	}
	var mine device.Span
	if leader >= 0 {
		var free func() error
		if mine, free, err = gpu.Alloc(leaders * probeSlot); err != nil {
			return false, err
		}
		defer func() { err = cmp.Or(err, free()) }()
		if err := device.CopyNow(t.dev, slotOf(mine, leader), device.HostSpan(t.pattern(leader))); err != nil {
			return false, err
		}
	}
	g, err := s.mapAll(gpu, [2]device.Span{mine}, 0, nil)
	if g == nil {
		return false, err
	}
	// Nothing is written through a mapping that cannot be read, for it could land anywhere.
	for _, step := range []func(mine, theirs device.Span, peer int) error{t.read, t.write, t.checkWritten} {
		if sound, err = s.probeStep(g, mine, step); err != nil {
			return false, err
		}
		if !sound {
			break
		}
	}
	return sound, s.Reclaim()
}

// probeStep has each leader take a step with every other, and tells all ranks whether all went well.
func (s *Sharer) probeStep(g *Group, mine device.Span, step func(mine, theirs device.Span, peer int) error) (bool, error) {
	var failed exchange.Flags
	for rank, theirs := range g.Firsts {
		if rank == s.config.Rank || theirs.Size() == 0 {
			continue
		}
		if theirs.Size() != mine.Size() {
			return false, exchange.ErrProtocol
		}
		err := step(mine, theirs, g.LeaderOf[rank])
		if errors.Is(err, errAstray) {
			s.config.Log.Warn("a mapping between two GPUs does not work; staging through the host", "peer", rank, "cause", err)
			failed = exchange.Failed
		} else if err != nil {
			return false, err
		}
	}
	failed, err := s.config.Call.Agree(failed)
	return !failed.Has(exchange.Failed), err
}

// read fetches a peer's pattern, and leaves its slot blank for the peer to write.
func (t probe) read(mine, theirs device.Span, peer int) error {
	slot := slotOf(mine, peer)
	if err := t.move(slot, slotOf(theirs, peer)); err != nil {
		return err
	}
	if err := t.check("reading the peer's memory", slot, peer); err != nil {
		return err
	}
	return device.CopyNow(t.dev, slot, device.HostSpan(make([]byte, probeSlot)))
}

func (t probe) write(mine, theirs device.Span, _ int) error {
	return t.move(slotOf(theirs, t.leader), slotOf(mine, t.leader))
}

func (t probe) checkWritten(mine, _ device.Span, peer int) error {
	return t.check("the peer writing this rank's memory", slotOf(mine, peer), peer)
}

// move copies half of a slot with the copy engine and half with a kernel, as leaders use both.
func (t probe) move(dst, src device.Span) error {
	const half = probeSlot / 2
	return cmp.Or(
		t.dev.Copy(dst.Slice(0, half), src.Slice(0, half)),
		t.dev.CopyBlocks(dst.Slice(half, probeSlot), half, src.Slice(half, probeSlot), half, half, 1),
		t.dev.Wait(),
	)
}

func (t probe) check(what string, slot device.Span, leader int) error {
	got := make([]byte, probeSlot)
	if err := device.CopyNow(t.dev, device.HostSpan(got), slot); err != nil {
		return err
	}
	if !bytes.Equal(got, t.pattern(leader)) {
		return fmt.Errorf("%s: %w", what, errAstray)
	}
	return nil
}

func (t probe) pattern(leader int) []byte {
	random, words := rand.NewPCG(t.seed, uint64(leader)), make([]uint64, probeSlot/8)
	for i := range words {
		words[i] = random.Uint64()
	}
	return view.Bytes(words)
}

func slotOf(memory device.Span, leader int) device.Span {
	return memory.Slice(leader*probeSlot, (leader+1)*probeSlot)
}
