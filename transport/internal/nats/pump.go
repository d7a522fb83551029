package nats

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// tickPeriod is how long an acknowledgement waits for a packet to ride on.
const tickPeriod = 15 * time.Millisecond

// changed gives a link that has just changed the attention that it needs. The caller holds t.mu.
func (t *Transport) changed(p *peer) {
	if t.closing {
		p.Acknowledge()
		t.drained.Ring()
	}
	if p.Ready() {
		t.list(p)
	}
	if p.inBusy || t.closed || p.Idle() {
		return
	}
	if p.inBusy, t.busy = true, append(t.busy, p); len(t.busy) == 1 {
		t.ticker = time.AfterFunc(tickPeriod, t.tick)
	}
}

func (t *Transport) list(p *peer) {
	if !p.inReady {
		p.inReady, t.ready = true, append(t.ready, p)
		t.work.Ring()
	}
}

func (t *Transport) tick() {
	var stalled []int
	t.mu.Lock()
	for _, p := range t.busy {
		if p.Tick(); p.Stalled() > int(t.config.Patience/tickPeriod) {
			t.abandon(p)
			t.drained.Ring()
			stalled = append(stalled, p.rank)
		}
		p.inBusy = !p.Idle()
		if p.Ready() || p.Delivered() { // the latter, to reclaim its buffers
			t.list(p)
		}
	}
	t.busy = slices.DeleteFunc(t.busy, func(p *peer) bool { return !p.inBusy })
	if len(t.busy) > 0 && !t.closed {
		t.ticker.Reset(tickPeriod)
	}
	t.mu.Unlock()

	for _, rank := range stalled {
		t.blame(rank)
	}
}

// blame reports a peer that acknowledges nothing, or this rank if its own connection is the reason.
func (t *Transport) blame(rank int) {
	if trouble := t.bus.Trouble(); trouble != nil {
		t.config.Events.Gone(t.config.Rank, fmt.Sprintf("could send no data for %v (%v)", t.config.Patience, trouble))
	} else {
		t.config.Events.Gone(rank, fmt.Sprintf("acknowledged no data for %v", t.config.Patience))
	}
}

// pump does all publishing, so that nobody else ever waits for a congested connection.
// It serves the ready peers in turn, a packet each.
func (t *Transport) pump() {
	defer close(t.stopped)
	header := make([]byte, Overhead, tuning.NATSMessage)
	publish := func(to *peer, p reliable.Packet) {
		t.mu.Unlock()
		p.From = uint32(t.config.Rank)
		p.Put(header)
		_ = t.bus.Publish(to.subject, append(header, p.Data...)) // as good as lost on the way
		t.mu.Lock()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for turn := []*peer(nil); !t.closed; {
		if len(t.ready) == 0 {
			t.mu.Unlock()
			<-t.work
			t.mu.Lock()
		}
		turn, t.ready = t.ready, turn[:0]
		for _, p := range turn {
			p.inReady = false
			if p.Reclaim(t.buffers.put); p.Ready() {
				publish(p, p.Next())
			}
			if p.Ready() {
				t.list(p)
			}
		}
	}
	for _, p := range t.peers {
		if p != nil {
			publish(p, reliable.Packet{Header: reliable.Header{Kind: reliable.Finish}})
		}
	}
}
