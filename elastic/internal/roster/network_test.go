package roster_test

import (
	"time"

	"github.com/rankfold/rankfold/elastic/internal/roster"
)

// A network is the bus and the ledger, with their faults.
type network struct {
	loss, staleness, timeouts float64 // chances, during the storm
	partition                 *partition
	history                   []write // by revision
}

type write struct {
	roster.Record
	at time.Duration
}

// A partition has two sides, of which none, one or both reach the ledger.
type partition struct {
	sides     uint64 // a bit for each member
	hasLedger [2]bool
	noBus     bool // not even within a side
}

func (p *partition) sideOf(m *member) uint64 { return p.sides >> (m.number % 64) & 1 }

func (w *world) split() {
	p := &partition{sides: w.Uint64(), hasLedger: [2]bool{w.chance(0.85), w.chance(0.25)}, noBus: w.chance(0.1)}
	if w.chance(0.4) { // all that run now are on one side, and whoever comes is on the other
		p.sides = 1<<len(w.members) - 1
		w.after(w.upTo(silence), w.add)
	}
	w.partition = p
	w.logf("partition %+v", *p)
	w.after(w.upTo(5*silence), func() {
		if w.partition == p {
			w.logf("the partition ends")
			w.partition = nil
		}
	})
}

func (w *world) reaches(from, to *member) bool {
	p := w.partition
	return p == nil || !p.noBus && p.sideOf(from) == p.sideOf(to)
}

func (w *world) reachesLedger(m *member) bool {
	return w.partition == nil || w.partition.hasLedger[w.partition.sideOf(m)]
}

// delay is mostly short, so that messages overtake each other now and then.
func (w *world) delay() time.Duration {
	if w.isStormy() && w.chance(0.02) {
		return w.upTo(silence / 2)
	}
	return w.upTo(4 * time.Millisecond)
}

func (w *world) publish(from *member, b roster.Beacon) {
	for _, to := range w.members {
		if !to.ended && w.reaches(from, to) && (!w.isStormy() || !w.chance(w.loss)) {
			to.after(w.delay(), func() { to.machine.Hear(to.clock(), b) })
		}
	}
}

func (w *world) announceExit(gone *member) {
	for _, m := range w.members {
		m.after(w.delay(), func() { m.machine.Exited(m.clock(), gone.id) })
	}
}

// consult takes a request to the ledger. It may be lost on either way, or arrive after it has been given up.
func (w *world) consult(m *member, request roster.Request) {
	isFaulty := func() bool { return w.isStormy() && w.chance(w.timeouts/2) }
	open := true
	end := func(input func()) {
		if open {
			open = false
			input()
		}
	}
	if w.bug != noRetry {
		m.after(silence/2, func() { end(func() { m.machine.Fail(m.clock()) }) })
	}
	if !w.reachesLedger(m) {
		return
	}
	travel := w.delay()
	if isFaulty() {
		travel = w.upTo(3 * silence)
	}
	w.after(travel, func() {
		entry, ok := w.serve(m, request)
		if isFaulty() || !w.reachesLedger(m) || !open {
			if ok && request.Write != nil {
				w.seen["unanswered write applied"]++
			}
			return
		}
		m.after(w.delay(), func() {
			if ok {
				end(func() { m.machine.Answer(m.clock(), entry) })
			} else {
				end(func() { m.machine.Fail(m.clock()) })
			}
		})
	})
}

func (w *world) serve(m *member, request roster.Request) (_ roster.Entry, ok bool) {
	revision := len(w.history) - 1
	if request.Write == nil {
		if revision > 0 && w.isStormy() && w.chance(w.staleness) {
			revision = max(revision-1-w.IntN(6), 0)
			w.seen["stale read"]++
		}
		return roster.Entry{Revision: uint64(revision), Record: w.history[revision].Record}, true
	}
	if request.Replaces != uint64(revision) && (w.bug != blindWrite || request.Write.Members == nil) {
		return roster.Entry{}, false
	}
	w.judgeWrite(m, w.history[revision].Record, *request.Write)
	w.history = append(w.history, write{*request.Write, w.now})
	return roster.Entry{Revision: uint64(revision + 1), Record: *request.Write}, true
}
