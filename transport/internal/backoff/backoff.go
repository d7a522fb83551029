// Package backoff is how a rank passes the time between polls of a lane, before it sleeps: some
// tries back to back, then some with the processor offered to others in between.
package backoff

import (
	"runtime"
	"time"

	"github.com/rankfold/rankfold/internal/tuning"
)

// A Load says how a rank stands for processor time.
type Load struct {
	Crowded   bool // ranks outnumber cores
	Rationed  bool // a quota leaves the rank less than a core
	InProcess bool // its peers are goroutines of this process
}

// Under a quota, yielding an idle core spends time that the awaited rank needs. So a rank
// polls only for about as long as sleeping and waking would take.
const rationedYields = 48

// A Pacer paces the waits of one lane. The zero value never polls.
type Pacer struct {
	spins, yields int
	inProcess     bool
	yielding      time.Time // since when the current wait has offered its processor
}

// For returns the pacer that suits a load. It never spins when ranks outnumber cores, since the
// awaited rank may need this one.
func For(load Load) Pacer {
	switch {
	case load.Rationed:
		return Pacer{yields: rationedYields, inProcess: load.InProcess}
	case load.Crowded && load.InProcess:
		return Pacer{yields: tuning.CrowdedGoroutineYields, inProcess: true}
	case load.Crowded:
		return Pacer{yields: tuning.CrowdedYields}
	default:
		return Pacer{spins: tuning.Spins, yields: tuning.Yields, inProcess: load.InProcess}
	}
}

// Spins returns how many tries follow each other without a pause.
func (p Pacer) Spins() int { return p.spins }

// Backoff pauses after a fruitless try, counted from 0, and reports whether to try again rather than sleep.
func (p *Pacer) Backoff(tries int) bool { return tries < p.spins || p.yield(tries-p.spins) }

func (p *Pacer) yield(yields int) bool {
	if yields >= p.yields || p.isOverdue(yields) {
		return false
	}
	if p.inProcess || yields%64 == 63 { // this process has other goroutines too
		runtime.Gosched()
	} else {
		yieldProcessor()
	}
	return true
}

// isOverdue bounds polling in time, for it is deaf to contexts, and on a busy host each
// yield can last as long as another's time slice. A short wait never reads the clock.
func (p *Pacer) isOverdue(yields int) bool {
	const (
		clockEvery = 16
		longest    = 20 * time.Millisecond
	)
	if yields == 0 || yields%clockEvery != 0 {
		return false
	}
	if yields == clockEvery {
		p.yielding = time.Now()
	}
	return time.Since(p.yielding) > longest
}
