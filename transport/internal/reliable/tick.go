package reliable

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// tickPeriod is how long an acknowledgement waits for a packet that could carry it.
const tickPeriod = 15 * time.Millisecond

// startTicking has a peer's link ticked until it is idle. The caller holds t.mu.
func (t *Transport) startTicking(p *peer) {
	if t.closed {
		return
	}
	p.inBusy = true
	t.busy = append(t.busy, p)
	if t.ticker == nil {
		t.ticker = time.AfterFunc(tickPeriod, t.tick)
	} else if len(t.busy) == 1 {
		t.ticker.Reset(tickPeriod)
	}
}

func (t *Transport) tick() {
	var stalled, ended []int
	t.mu.Lock()
	for _, p := range t.busy {
		p.Tick()
		t.checkStream(p)
		if p.failsChallenge() {
			ended = append(ended, p.rank)
		}
		if p.Stalled() > int(t.config.Patience/tickPeriod) {
			t.abandon(p)
			stalled = append(stalled, p.rank)
		}
		t.changed(p)
		p.inBusy = !p.Idle()
	}
	t.busy = slices.DeleteFunc(t.busy, func(p *peer) bool { return !p.inBusy })
	if len(t.busy) > 0 && !t.closed {
		t.ticker.Reset(tickPeriod)
	}
	t.unlock()

	for _, rank := range ended {
		t.config.Events.Gone(rank, "ended without leaving the job")
	}
	for _, rank := range stalled {
		t.blame(rank)
	}
}

// ErrStalled is the cause with which a stream is broken that seems to work, and delivers nothing.
var ErrStalled = errors.New("nothing was acknowledged")

// checkStream breaks a stream on which nothing is acknowledged. The caller holds t.mu.
func (t *Transport) checkStream(p *peer) {
	stream := p.stream.Load()
	if stream == nil {
		return
	}
	stream.ticks++
	if min(p.Stalled(), stream.ticks) > int(t.config.StreamPatience/tickPeriod) {
		stream.Break(fmt.Errorf("%w for %v", ErrStalled, t.config.StreamPatience))
	}
}

// blame reports a peer that acknowledges nothing, or this rank if its own connection is the reason.
func (t *Transport) blame(rank int) {
	if trouble := t.relay.Trouble(); trouble != nil {
		t.config.Events.Gone(t.config.Rank, fmt.Sprintf("could send no data for %v (%v)", t.config.Patience, trouble))
	} else {
		t.config.Events.Gone(rank, fmt.Sprintf("acknowledged no data for %v", t.config.Patience))
	}
}
