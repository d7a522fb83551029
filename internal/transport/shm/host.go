package shm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/mapping"
)

// proofID exports a page that holds the session, for Verify. No array has this id.
const proofID = 0

// A Listener is a rank's address on its host, from before the ranks meet.
type Listener struct {
	socket *net.UnixListener
	proof  *mapping.Mapping
}

// Listen opens the socket named after instance. It fails where there is no shared memory.
func Listen(instance uint64) (*Listener, error) {
	proof, err := mapping.Shared(8)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenUnix(network, addressOf(instance))
	if err != nil {
		proof.Unmap()
		return nil, err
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
	t := newTransport(config, false)
	f := &hostFabric{
		transport: t, listener: l, session: session, instances: instances,
		sockets: make(map[*socket]bool), byPeer: make(map[int]*socket), closedPeers: make(map[int]bool),
		fetches: make(map[fetchKey]chan *mapping.Mapping),
	}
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

// A hostFabric passes notes over sockets, one to each peer that it has had to do with.
type hostFabric struct {
	transport *Transport
	listener  *Listener
	session   uint64
	instances []uint64
	running   sync.WaitGroup

	mu          sync.Mutex
	sockets     map[*socket]bool
	byPeer      map[int]*socket
	closedPeers map[int]bool
	fetches     map[fetchKey]chan *mapping.Mapping
	closed      bool
}

type fetchKey struct {
	peer int
	id   uint64
}

func (f *hostFabric) acceptAll() {
	for {
		conn, err := f.listener.socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			f.transport.config.Events.Gone(f.transport.config.Rank, "cannot accept its peers: "+err.Error())
			return
		}
		if s, err := newSocket(conn); err == nil {
			f.mu.Lock()
			f.adopt(s, -1)
			f.mu.Unlock()
		}
	}
}

// adopt starts to read from s, whose peer is -1 if not yet known. The caller holds f.mu.
func (f *hostFabric) adopt(s *socket, peer int) {
	if f.closed {
		s.close(f.note(noteClosing, 0))
		return
	}
	f.sockets[s] = true
	f.running.Go(func() {
		for {
			n, file, err := s.read()
			if err != nil {
				break
			}
			if n.session == f.session && int(n.rank) < len(f.instances) {
				peer = int(n.rank)
				f.handle(s, n, file)
			}
			if file != nil {
				_ = file.Close() // a mapping does not need it
			}
		}
		f.hungUp(s, peer)
	})
}

func (f *hostFabric) hungUp(s *socket, peer int) {
	_ = s.conn.Close() // it has failed already
	f.mu.Lock()
	delete(f.sockets, s)
	unexpected := peer >= 0 && !f.closed && !f.closedPeers[peer]
	for key, waiting := range f.fetches {
		if key.peer == peer {
			delete(f.fetches, key)
			waiting <- nil
		}
	}
	f.mu.Unlock()
	if unexpected {
		f.transport.config.Events.Gone(peer, "ended without leaving the job")
	}
}

func (f *hostFabric) handle(s *socket, n note, file *os.File) {
	t, from := f.transport, laneKey{int(n.rank), lane.Channel(n.key)}
	f.mu.Lock()
	if f.byPeer[from.peer] == nil {
		f.byPeer[from.peer] = s
	}
	f.closedPeers[from.peer] = f.closedPeers[from.peer] || n.kind == noteClosing
	f.mu.Unlock()

	switch n.kind {
	case noteWake:
		t.woken(from)
	case noteOffer:
		if m, err := mapping.Open(file); err == nil {
			t.accept(from, m.Bytes(), m.Unmap)
		} else {
			t.config.Events.Gone(t.config.Rank, "cannot map the memory of a peer: "+err.Error())
		}
	case noteFetch:
		t.mu.Lock() // keeps the file open
		var exported *os.File
		if m := t.exports[n.key]; m != nil {
			exported = m.File()
		}
		_ = s.write(f.note(noteGrant, n.key), exported) // a hang-up is noticed by reading
		t.mu.Unlock()
	case noteGrant:
		f.mu.Lock()
		defer f.mu.Unlock()
		key := fetchKey{from.peer, n.key}
		if waiting := f.fetches[key]; waiting != nil {
			delete(f.fetches, key)
			m, _ := mapping.Open(file) // nil sends the fetcher the slow way
			waiting <- m
		}
	}
}

func (f *hostFabric) note(kind noteKind, key uint64) note {
	return note{kind: kind, rank: uint32(f.transport.config.Rank), key: key, session: f.session}
}

func (f *hostFabric) send(peer int, n note, file *os.File) error {
	f.mu.Lock()
	s := f.byPeer[peer]
	if s == nil {
		var err error
		if s, err = dial(f.instances[peer]); err != nil {
			f.mu.Unlock()
			return err
		}
		f.byPeer[peer] = s
		f.adopt(s, peer)
	}
	f.mu.Unlock()
	return s.write(n, file)
}

func (f *hostFabric) offer(to laneKey, size int) ([]byte, func(), error) {
	m, err := mapping.Shared(size)
	if err != nil {
		return nil, nil, err
	}
	defer m.CloseFile()
	// A peer that has hung up either needs nothing more, or is reported by the job.
	if err := f.send(to.peer, f.note(noteOffer, uint64(to.channel)), m.File()); err != nil && !isHangUp(err) {
		m.Unmap()
		return nil, nil, fmt.Errorf("cannot share memory with rank %d: %w", to.peer, err)
	}
	return m.Bytes(), m.Unmap, nil
}

func (f *hostFabric) wake(to laneKey) {
	_ = f.send(to.peer, f.note(noteWake, uint64(to.channel)), nil) // a hang-up is noticed by reading
}

func (f *hostFabric) fetch(ctx context.Context, peer int, id uint64) ([]byte, func(), error) {
	key, granted := fetchKey{peer, id}, make(chan *mapping.Mapping, 1)
	f.mu.Lock()
	f.fetches[key] = granted
	f.mu.Unlock()
	err := f.send(peer, f.note(noteFetch, id), nil)
	if err == nil {
		select {
		case m := <-granted:
			if m == nil {
				return nil, nil, errNotExported
			}
			return m.Bytes(), m.Retire, nil
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.fetches, key)
	if len(granted) > 0 {
		if m := <-granted; m != nil {
			m.Unmap()
		}
	}
	return nil, nil, err
}

func (f *hostFabric) close() {
	f.transport.Unexport(proofID)
	f.mu.Lock()
	f.closed = true
	for s := range f.sockets {
		s.close(f.note(noteClosing, 0))
	}
	f.mu.Unlock()
	f.listener.Close()
	f.running.Wait()
}
