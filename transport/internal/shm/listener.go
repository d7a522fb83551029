package shm

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"

	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/internal/tuning"
)

// proofID exports memory that starts with the session, for Verify. No array has this id.
const proofID = 0

// A Listener is a rank's address on its host, from before the ranks meet.
type Listener struct {
	socket *net.UnixListener
	proof  *mapping.Mapping
}

// Listen opens the socket named after instance. It fails where there is no shared memory.
func Listen(instance uint64) (*Listener, error) {
	// The proof is as large as any ring, so that a limit that would refuse those shows now.
	proof, err := mapping.Shared(mapping.ForRuntime, ringSize(tuning.SharedFrame))
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenUnix(network, addressOf(instance))
	if err != nil {
		proof.Unmap()
		return nil, mapping.Explain(err)
	}
	return &Listener{socket, proof}, nil
}

// Close closes a listener that was never started.
func (l *Listener) Close() {
	_ = l.socket.Close() // nothing is in flight
	l.proof.Unmap()
}

// Start returns the transport between processes, which takes over the listener.
// instances holds each rank's.
func (l *Listener) Start(config Config, session uint64, instances []uint64) *Transport {
	t := newTransport(config)
	f := newHostFabric(t, l, session, instances)
	t.fabric = f
	binary.LittleEndian.PutUint64(l.proof.Bytes(), session)
	t.Export(proofID, l.proof)
	f.running.Go(f.acceptAll)
	return t
}

// Verify checks that this rank really shares memory with a peer of the same session.
// The two stay connected, so each notices at once if the other dies.
func (t *Transport) Verify(ctx context.Context, peer int, session uint64) error {
	proof, release, err := t.Import(ctx, peer, proofID)
	if err != nil {
		return err
	}
	defer release()
	if len(proof) < 8 || binary.LittleEndian.Uint64(proof) != session {
		return fmt.Errorf("rank %d shares the wrong memory", peer)
	}
	return nil
}
