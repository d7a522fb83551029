package mesh

import (
	"context"

	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/status"
	"github.com/rankfold/rankfold/internal/fault"
)

// A card is what a rank's transports tell those of all others. It may gain integers, booleans,
// strings and bytes, up to job.MaxCardBody in all. A rank that lacks a field sends zero for it, so
// zero must mean that the rank does not offer the thing. spec/wire.md lists the fields.
type card struct {
	instance uint64

	Host uint64 `msgpack:"host"` // equal for ranks that share it
	coreClaim
	SharedMemory bool `msgpack:"shm"` // the rank listens; in the second round, its memory was verified
	DirectLinks  bool `msgpack:"tcp"` // the rank answers offers of direct links
	SharesGPU    bool `msgpack:"gpu"` // the ranks of its host may map its GPU memory

	status.Process // in the first round
}

func processesOf(cards []card) []status.Process {
	processes := make([]status.Process, len(cards))
	for rank, c := range cards {
		processes[rank] = c.Process
	}
	return processes
}

// meet gives this rank's card to all ranks, and returns theirs.
func (m *mesh) meet(ctx context.Context, round int, mine card) ([]card, error) {
	roster, err := m.job.Meet(ctx, round, flatmap.Encode(&mine))
	if err != nil {
		return nil, err
	}
	cards := make([]card, len(roster))
	for rank, c := range roster {
		cards[rank].instance = c.Instance
		if err := flatmap.Decode(c.Body, &cards[rank]); err != nil {
			return nil, fault.Blame([]int{rank}, "%w: the card of rank %d cannot be read: %w", fault.ErrMismatch, rank, err)
		}
	}
	return cards, nil
}
