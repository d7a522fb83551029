package gpushare

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// CUDA does not allow an allocation to be freed while another process has it mapped. So an export
// is a loan, which puts the freeing off until all ranks have unmapped the memory.

// A Ledger is what all teams of one rank have lent. It is safe for concurrent use.
type Ledger struct {
	used atomic.Bool

	mu      sync.Mutex
	orphans []device.Loan // of teams that ended while peers had them mapped
}

// Used reports whether any team has ever lent memory.
func (l *Ledger) Used() bool { return l.used.Load() }

func (l *Ledger) adopt(loans map[device.Loan]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orphans = slices.AppendSeq(l.orphans, maps.Keys(loans))
}

func (l *Ledger) endOrphans() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, loan := range l.orphans {
		err = errors.Join(err, loan.End())
	}
	l.orphans = nil
	return err
}

// Lending reports whether peers may have memory of this rank mapped for this team. It is not collective.
func (s *Sharer) Lending() bool { return len(s.loans) > 0 }

// isRecalled reports whether the program has freed memory that is on loan.
func (s *Sharer) isRecalled() bool {
	for loan := range s.loans {
		if loan.Recalled() {
			return true
		}
	}
	return false
}

func (s *Sharer) export(gpu device.GPU, span device.Span) (device.Handle, error) {
	if span.Size() == 0 || s.config.Size == 1 {
		return device.Handle{}, nil
	}
	handle, loan, err := gpu.Export(span)
	if err != nil {
		return handle, err
	}
	if s.loans[loan] {
		return handle, loan.End() // one is enough
	}
	s.loans[loan] = true
	s.config.Ledger.used.Store(true)
	return handle, nil
}

type imported struct {
	span  device.Span
	unmap func() error
}

func (s *Sharer) importAll(gpu device.GPU, o *offer) (spans [2]device.Span, err error) {
	for i := range o.handles {
		h := &o.handles[i]
		if h.Length == 0 {
			continue
		}
		known, ok := s.imports[h.Allocation]
		if !ok {
			if known.span, known.unmap, err = gpu.Import(h.Allocation); err != nil {
				return spans, err
			}
			s.imports[h.Allocation] = known
		}
		if size := uint64(known.span.Size()); h.Offset > size || h.Length > size-h.Offset {
			return spans, exchange.ErrProtocol
		}
		spans[i] = known.span.Slice(int(h.Offset), int(h.Offset+h.Length))
	}
	return spans, nil
}

func (s *Sharer) unmapAll() (err error) {
	for _, known := range s.imports {
		err = errors.Join(err, known.unmap())
	}
	clear(s.imports)
	return err
}

// Reclaim ends the team's loans, once every rank has unmapped them.
func (s *Sharer) Reclaim() error {
	_, err := s.reclaim(0)
	return err
}

// ReclaimAll is Reclaim for the team of all ranks, as it closes. It also ends the loans of the
// teams that have ended, unless some rank says that one of its own still holds mappings.
func (s *Sharer) ReclaimAll(othersHoldMappings bool) error {
	var mine exchange.Flags
	if othersHoldMappings {
		mine = exchange.Lent
	}
	all, err := s.reclaim(mine)
	if err != nil || all.Has(exchange.Lent) {
		return err
	}
	return s.config.Ledger.endOrphans()
}

func (s *Sharer) reclaim(f exchange.Flags) (exchange.Flags, error) {
	if err := s.unmapAll(); err != nil {
		return f, err
	}
	f, err := s.config.Call.Agree(f)
	if err != nil {
		return f, err
	}
	for loan := range s.loans {
		err = errors.Join(err, loan.End())
	}
	clear(s.loans)
	return f, err
}
