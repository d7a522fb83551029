package lane

import "context"

// A Network is one rank's lanes to all others of its job, whatever carries each. It is safe for
// concurrent use. What only some networks can do is in optional interfaces, such as [Mapper].
type Network interface {
	// Topology returns who is where. It never changes.
	Topology() *Topology
	// Open and Drop are those of a [Transport].
	Open(peer int, channel Channel, bell Bell) (Lane, error)
	Drop(channel Channel)
	// OnIncoming sets who is told of [Events.Incoming], the earlier ones included.
	OnIncoming(func(peer int, channel Channel))
	// Abandon stops trying to reach a rank that is gone.
	Abandon(peer int)
	// Close leaves the job. It waits for what was sent to arrive, as long as ctx allows.
	// finished says that no rank needs this one any more, so that nobody misses it.
	Close(ctx context.Context, finished bool)
}

// A Mapper is a [Network] whose ranks may be able to map each other's memory.
type Mapper interface {
	// Allocate returns size bytes of zeros, at least 1, that peers may be able to Import as id.
	// After free, the addresses stay harmless.
	Allocate(id uint64, size int) (memory []byte, free func(), err error)
	// Import maps what a peer has allocated as id. An error means that requests must serve instead.
	Import(ctx context.Context, peer int, id uint64) (memory []byte, release func(), err error)
}

// A Topology says where the ranks of a job are, and what that means for their messages.
// All but Threads and Spins is the same on every rank, so algorithms may be chosen by it.
type Topology struct {
	Places []Place // by rank
	Frame  int     // the largest frame, in bytes
	Eager  int     // the bytes that take as long to move as a round takes anyway

	Threads int // the cores that this rank may use
	Spins   int // the tries for which it keeps its core when it waits on shared memory
}

// SpinsBetween returns the tries for which this rank keeps its core when it waits for a peer.
func (t *Topology) SpinsBetween(rank, peer int) int {
	if t.Places[rank].Memory != t.Places[peer].Memory {
		return 0
	}
	return t.Spins
}

// A Place is where a rank is. A group of ranks goes by the number of its lowest.
type Place struct {
	Host      int  // the ranks on its host
	Memory    int  // those of them that it reaches through shared memory, and itself
	SharesGPU bool // the ranks on its host may map its GPU memory
}
