package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// A rank that closes the root team will make no more calls on the teams derived from it, and
// another rank may be waiting in one. So while the root's Close waits, each derived team gets a
// Close too. It meets whatever the others call there: their own Close, or else a mismatch. Until
// then the team's arrays stay, for the others may be reading them.

// idleGrace is how long a derived team lies idle before it is closed. Most jobs end sooner, and
// open no lanes for it. A goroutine that is still making calls keeps its team.
const idleGrace = 100 * time.Millisecond

// A closer closes the derived teams.
type closer struct {
	world    *world
	stop     chan struct{}
	watching sync.WaitGroup
	closing  sync.WaitGroup
	finished sync.Once

	first    sync.Once
	mismatch error // the first that a team met; final after finish
}

func (w *world) closeDerived() *closer {
	d := &closer{world: w, stop: make(chan struct{})}
	if len(w.liveTeams()) > 1 {
		d.watching.Go(d.watch)
	}
	return d
}

func (d *closer) watch() {
	ticker := time.NewTicker(idleGrace)
	defer ticker.Stop()
	lastStates := make(map[*Team]uint64)
	for {
		for _, t := range d.world.liveTeams() {
			state := t.state.Load()
			last, seen := lastStates[t]
			lastStates[t] = state
			if seen && state == last && !t.isRoot() && t.Err() == nil && t.claim(state, signature.Close) {
				d.closing.Go(func() { d.close(t, state) })
			}
		}
		select {
		case <-ticker.C:
		case <-d.stop:
			return
		}
	}
}

func (d *closer) close(t *Team, idle uint64) {
	t.call.recorder = nil // whether this call is made depends on timing
	c, err := t.start(context.Background(), &signature.Signature{Kind: signature.Close}, idle, nil)
	if err == nil {
		err = c.complete((*call).close)
	}
	if errors.Is(err, fault.ErrMismatch) {
		d.first.Do(func() { d.mismatch = err })
	}
	if err == nil {
		t.end(closed)
	}
}

// finish ends the derived teams, since the root's Close has come to an end.
func (d *closer) finish(cause *failure) {
	d.finished.Do(func() {
		close(d.stop)
		d.watching.Wait()
		d.world.endDerived(cause)
		d.closing.Wait()
	})
}
