package job

import (
	"fmt"
	"slices"
	"time"
)

// Each rank publishes a heartbeat, and watches those of the live ranks 1, 2, 4, ...
// places before it. So a beat reaches log(ranks) watchers, and a whole host can die
// without its ranks going unnoticed. A rank also watches itself, to tell the others'
// silence from its own deafness.

type watch struct {
	heard bool // ever
	quiet time.Duration
	grace time.Duration // added to the silence limit
	// finished excuses a hang-up, but not silence: a rank that is still here a silence
	// limit later is waiting for a last frame that will never come.
	finished bool
	cancel   func()
}

// goneGrace lets a rank's own account of why it left arrive before it is called lost.
const goneGrace = 250 * time.Millisecond

func (j *Job) beatPeriod() time.Duration {
	return min(max(j.Silence/10, 10*time.Millisecond), 250*time.Millisecond)
}

// startWatching begins the session. The caller holds j.mu.
func (j *Job) startWatching(session uint64) {
	j.session = session
	j.watched[j.Rank] = &watch{cancel: func() {}}
	j.ticking.Go(func() {
		ticker := time.NewTicker(j.beatPeriod())
		defer ticker.Stop()
		subscribed := make(map[int]bool)
		for last := time.Now(); ; {
			j.chooseWatched(subscribed)
			select {
			case <-j.stop:
				return
			case <-ticker.C:
			}
			// Time for which this process was stopped says nothing about the others.
			now := time.Now()
			j.tick(min(now.Sub(last), 2*j.beatPeriod()))
			last = now
		}
	})
}

// chooseWatched subscribes to the ranks that this one should watch and does not yet.
// It holds no lock while it does, since a congested bus may block.
func (j *Job) chooseWatched(subscribed map[int]bool) {
	j.mu.Lock()
	session, wanted := j.session, []int{j.Rank}
	for distance, live := 1, 0; distance < j.Size; distance++ {
		if rank := (j.Rank - distance + j.Size) % j.Size; !j.gone[rank] {
			if live++; live&(live-1) == 0 {
				wanted = append(wanted, rank)
			}
		}
	}
	j.mu.Unlock()

	for _, rank := range wanted {
		if subscribed[rank] {
			continue
		}
		w := new(watch)
		cancel, err := j.post.listen(j.subjects.beat(session, rank), func(m *message) {
			j.mu.Lock()
			defer j.mu.Unlock()
			w.heard, w.quiet, w.grace = true, 0, 0
			w.finished = w.finished || m.Kind == kindGoodbye
		})
		if err != nil {
			continue // until the next beat
		}
		j.mu.Lock()
		closed := j.closed
		w.cancel, j.watched[rank], subscribed[rank] = cancel, w, true
		j.mu.Unlock()
		if closed {
			cancel()
		}
	}
}

func (j *Job) tick(elapsed time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return
	}
	j.send(j.subjects.beat(j.session, j.Rank), message{Kind: kindBeat})
	j.repeatNotices(elapsed)

	// Time for which this rank does not hear even itself says nothing about the others.
	deaf := j.watched[j.Rank].quiet > 2*j.beatPeriod()
	// A rank that hears no other is probably the one that is cut off. It lets the others speak
	// first, lest it come back just in time to tell them that they have lost each other.
	alone := j.isAlone()
	for rank, w := range j.watched {
		if !deaf || rank == j.Rank {
			w.quiet += elapsed
		}
		if alone && rank != j.Rank {
			w.grace = 2 * j.beatPeriod()
		}
	}
	silent := j.silent()
	switch {
	case len(silent) == 0 || j.gone[j.Rank]:
	case slices.Contains(silent, j.Rank):
		how := fmt.Sprintf("had no contact with the NATS server for %v", j.Silence)
		if trouble := j.post.bus.Trouble(); trouble != nil {
			how += " (" + trouble.Error() + ")"
		}
		j.announce(Notice{Failure: Lost, Ranks: []int{j.Rank}, Text: how})
	case !deaf:
		j.announce(Notice{Failure: Lost, Ranks: silent, Text: fmt.Sprintf("went silent for %v", j.Silence)})
	}
}

// silent returns the ranks that are to blame for heartbeats that are overdue.
func (j *Job) silent() (ranks []int) {
	for rank, w := range j.watched {
		if j.gone[rank] || w.quiet <= j.Silence+j.beatPeriod()+w.grace {
			continue
		}
		switch {
		case w.heard || rank == j.Rank || j.meeting == nil || j.meeting.quiet < j.Silence/2:
			ranks = append(ranks, rank)
		case j.meeting.quiet > j.Silence: // it cannot begin to beat until rank 0 gives it the roster
			ranks = append(ranks, 0)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// isAlone reports whether this rank has several others to watch, and has long heard none of them.
func (j *Job) isAlone() bool {
	for rank, w := range j.watched {
		if rank != j.Rank && w.quiet < j.Silence/2 {
			return false
		}
	}
	return len(j.watched) > 2
}

// Suspect reports that a transport has lost a rank. Unless that rank turns out to have
// left on purpose, it is announced as lost.
func (j *Job) Suspect(rank int, how string) {
	time.AfterFunc(goneGrace, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		finished := j.watched[rank] != nil && j.watched[rank].finished
		if !j.closed && !finished && !j.gone[rank] && !j.gone[j.Rank] {
			j.announce(Notice{Failure: Lost, Ranks: []int{rank}, Text: how})
		}
	})
}
