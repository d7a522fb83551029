// Package lane is what the engine asks of the transports: a [Network] of lanes. Package lanetest
// holds the suite that every [Transport] passes.
package lane

import "context"

const (
	// Slots is the number of frames that a lane holds in each direction.
	Slots = 8
	// Depth is the number of unreleased frames that a writer can count on. It is below
	// Slots so that a transport may return credit in batches. An algorithm that never
	// runs further ahead of its readers cannot deadlock.
	Depth = 4
	// MinFrame is the least that a job's frame size can be.
	MinFrame = 2 << 10
)

// A Lane carries frames to and from one peer, for one team or service, in order and
// without loss. It lends its buffers, which are aligned to 8 bytes. One goroutine uses
// it at a time. No method waits for the peer, and a lane never fails: if the peer is
// gone, it falls silent.
type Lane interface {
	// Reserve returns room for a frame of n bytes, from 1 to the job's frame size, or
	// nil if there is no credit yet. Until Commit, it may be asked again.
	Reserve(n int) []byte
	// Commit sends the reserved frame.
	Commit()
	// Peek returns the next frame, valid until Release, or nil if none has come.
	Peek() []byte
	// Release is done with the peeked frame, and returns its credit to the peer.
	Release()

	// Backoff is called after each fruitless try, counted from 0. It pauses as suits
	// the transport, and reports whether to try again rather than sleep.
	Backoff(tries int) bool
	// Watch asks for the bell to ring when that arrives which Reserve or Peek last failed to get.
	Watch()
}

// A Borrower is a Lane that can spare a frame its copy into the lane's buffer, or out of it.
type Borrower interface {
	Lane
	// CommitFrom is Commit for a frame whose bytes are in src. They must stay as they are until GiveBack.
	CommitFrom(src []byte)
	// GiveBack copies what the lane still needs of every src, and reads none of them again.
	GiveBack()
	// Aim lets the next frame arrive in dst, if it is of that size and not under way. Peek then
	// returns dst itself. The lane may write dst until that frame is released from there, or Withdraw.
	Aim(dst []byte)
	// Withdraw ends the lane's use of dst. It loses no frame.
	Withdraw()
}

// A Channel tells apart the lanes between two ranks.
type Channel uint64

// A Transport connects one rank to others. It is safe for concurrent use.
type Transport interface {
	// Open returns this end of a lane, once per peer and channel. It does not wait for
	// the peer; what the peer sends first is kept. The first credit may have to wait for
	// the peer's process to run, though never for its program.
	Open(peer int, channel Channel, bell Bell) (Lane, error)
	// Drop frees a channel's lanes, which nobody may be using. Committed frames still arrive.
	Drop(channel Channel)
	// Close waits, as long as ctx allows, until committed frames no longer depend on
	// this process. Then it frees all but the lanes not yet dropped.
	Close(ctx context.Context)
}

// Events are what a transport tells its owner, from any goroutine. They do not block.
type Events interface {
	// Incoming says that a peer uses a channel that has not been opened to it here.
	Incoming(peer int, channel Channel)
	// Gone says that a peer has vanished without closing its transport.
	Gone(peer int, how string)
}

// FrameSize returns the largest power of two, up to limit, at which a team's lanes to
// all other ranks hold budget bytes in each direction. It is at least MinFrame.
func FrameSize(ranks, limit, budget int) int {
	size := MinFrame
	for 2*size <= limit && 2*size*Slots*(ranks-1) <= budget {
		size *= 2
	}
	return size
}
