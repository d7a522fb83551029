package collective

import (
	"time"

	"github.com/rankfold/rankfold/internal/lane"
)

// Stats are one rank's counts since it joined, for a monitoring system. None of them ever falls.
type Stats struct {
	// Calls is how many collective calls the team has begun. Some functions, such as [Generate], make several.
	Calls int64 `json:"calls"`
	// Waited is how long those calls have waited for other ranks, up to this moment. In shared memory,
	// about the first microsecond of each wait is left out.
	Waited time.Duration `json:"waited_ns"`

	// The bytes that the rank has sent by each path, for all its teams and for one-sided access, since
	// they share its connections. Memory that a rank maps, on the host or on a GPU, is not sent.
	SharedMemoryBytes int64 `json:"shared_memory_bytes"`
	TLSBytes          int64 `json:"tls_bytes"` // over direct links
	TCPBytes          int64 `json:"tcp_bytes"` // over direct links that are not encrypted
	NATSBytes         int64 `json:"nats_bytes"`
	// Resends is how many packets the rank has sent again, and so counted again: those that were lost,
	// and the few that were on their way when a pair of ranks changed its path.
	Resends int64 `json:"resends"`
}

// Stats returns the counts so far. Any goroutine may call it, during a call or after the team's end too.
// A nil team has counted nothing.
func (t *Team) Stats() Stats {
	s := t.engine().Stats()
	return Stats{
		Calls: s.Calls, Waited: s.Waited, Resends: s.Resends,
		SharedMemoryBytes: s.Bytes[lane.SharedMemory], TLSBytes: s.Bytes[lane.TLS], TCPBytes: s.Bytes[lane.TCP], NATSBytes: s.Bytes[lane.NATS],
	}
}
