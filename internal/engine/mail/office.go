// Package mail is messages between two ranks of a team, beside its collective calls. Each direction
// has a lane of its own, so that one goroutine can send while another receives.
//
// A message is a header and its bytes, in as many frames as they take. Nothing is matched or stored:
// a message waits in the lane, and its sender waits if that is full.
package mail

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankfold/rankfold/internal/engine/rma"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Config is what an office needs to know of its team.
type Config struct {
	Network  lane.Network
	Channels [2]lane.Channel // from a lower rank to a higher, and back
	Rank     int
	Members  []int           // the job's rank for each of the team's
	Done     <-chan struct{} // ends all waits
	Service  *rma.Service    // copies GPU memory
	Closings *rma.Team
}

// An Office is one rank's messages on one team. Ranks are numbered as in the team. It is safe for
// concurrent use.
type Office struct {
	Config
	frame int
	boxes [2][]atomic.Pointer[box] // by direction, and then by peer

	mu     sync.Mutex
	opened []*box
	closed bool
}

type direction int

const (
	outgoing direction = iota
	incoming
)

// A box is one direction between this rank and a peer.
type box struct {
	office    *Office
	direction direction
	peer      int
	closing   <-chan struct{} // closed once the peer is closing the team
	count     lane.Counter    // of whole messages

	busy     sync.Mutex // held by the call that uses what follows
	lane     lane.Lane
	borrower lane.Borrower // the same lane, if it is one
	waiter   lane.Waiter
	partner  *box // the other one, while a call waits for two
	watch    *time.Timer
	watching bool // that is running, or has seen to it that the bell rings when closing is closed
	holds    bool // the last frame has been read, but not released
}

// ErrBusy says that another goroutine is sending to that peer, or receiving from it.
var ErrBusy = errors.New("another call is using that direction between the two ranks")

// New returns an office, which opens lanes as it needs them.
func New(config Config) *Office {
	o := &Office{Config: config, frame: config.Network.Topology().Frame}
	for d := range o.boxes {
		o.boxes[d] = make([]atomic.Pointer[box], len(config.Members))
	}
	return o
}

// claim returns a box for one call, which must unlock it.
func (o *Office) claim(d direction, peer int) (b *box, err error) {
	if b = o.boxes[d][peer].Load(); b == nil {
		if b, err = o.open(d, peer); err != nil {
			return nil, err
		}
	}
	if !b.busy.TryLock() {
		return nil, ErrBusy
	}
	return b, nil
}

func (o *Office) open(d direction, peer int) (_ *box, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, lane.ErrHalted
	}
	if b := o.boxes[d][peer].Load(); b != nil {
		return b, nil
	}
	member, topology := o.Members[peer], o.Network.Topology()
	b := &box{office: o, direction: d, peer: peer, closing: o.Closings.Closing(member)}
	b.waiter = lane.Waiter{Bell: lane.NewBell(), Halt: o.Done, Sleeping: b.startWatch, Peer: member, Spins: topology.SpinsBetween(o.Members[o.Rank], member)}
	channel := o.Channels[0]
	if (d == outgoing) != (o.Rank < peer) {
		channel = o.Channels[1]
	}
	if b.lane, err = o.Network.Open(member, channel, b.waiter.Bell); err != nil {
		return nil, err
	}
	b.borrower, _ = b.lane.(lane.Borrower)
	o.opened = append(o.opened, b)
	o.boxes[d][peer].Store(b)
	return b, nil
}

// startWatch comes before a sleep, so that if that lasts, the peer's Close will end it.
func (b *box) startWatch() {
	for _, b := range [...]*box{b, b.partner} {
		switch {
		case b == nil || b.watching:
			continue
		case b.watch == nil:
			b.watch = time.AfterFunc(tuning.WatchDelay, func() { b.office.Closings.Watch(b.office.Members[b.peer], b.waiter.Bell) })
		default:
			b.watch.Reset(tuning.WatchDelay)
		}
		b.watching = true
	}
}

// stopWatch comes after a wait. A watch that has begun goes on for good.
func (b *box) stopWatch() {
	if b != nil && b.watching && b.watch.Stop() {
		b.watching = false
	}
}

// releaseLast is done with a message's last frame. Between hosts, returning credit may take a packet. That
// can wait until the next message is awaited, when the rank has nothing better to do.
func (b *box) releaseLast() {
	b.count.Add(1)
	if b.borrower == nil {
		b.lane.Release()
	} else {
		b.holds = true
	}
}

func (b *box) releaseHeld() {
	if b.holds {
		b.lane.Release()
		b.holds = false
	}
}

func (b *box) isClosing() bool {
	select {
	case <-b.closing:
		return true
	default:
		return false
	}
}

// Sent returns how many messages this rank has sent to each rank of the job that has had any.
func (o *Office) Sent() map[int]int {
	o.mu.Lock()
	defer o.mu.Unlock()
	sent := make(map[int]int)
	for _, b := range o.opened {
		if count := int(b.count.Load()); b.direction == outgoing && count > 0 {
			sent[o.Members[b.peer]] = count
		}
	}
	return sent
}

// Unreceived returns the lowest rank that is closing the team and has sent messages that this rank has
// not received, and their number. That is 0 if there is no such rank.
func (o *Office) Unreceived() (from, count int) {
	for peer, member := range o.Members {
		count = o.Closings.Sent(member)
		if b := o.boxes[incoming][peer].Load(); b != nil {
			count -= int(b.count.Load())
		}
		if count > 0 {
			return peer, count
		}
	}
	return 0, 0
}

// LongestWait returns the oldest of this rank's waits for a peer, who is numbered as in the job.
func (o *Office) LongestWait() (longest lane.Reading) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range o.opened {
		longest = lane.Longer(longest, b.waiter.Meter.Read())
	}
	return longest
}

// Close frees the lanes, once the calls that use them have returned. Done must be closed.
func (o *Office) Close() {
	o.mu.Lock()
	o.closed = true
	opened := o.opened
	o.mu.Unlock()
	for _, b := range opened {
		b.busy.Lock() // for good
	}
	for _, channel := range o.Channels {
		o.Network.Drop(channel)
	}
}
