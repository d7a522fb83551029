package shm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/mapping"
)

// retryEvery is how often a process tries again to send what the system refused.
const retryEvery = 2 * time.Millisecond

// A hostFabric passes notes over sockets, one to each peer that it has had to do with.
// Locks are taken in this order: an outbox's, spareMu, the transport's, mu.
type hostFabric struct {
	transport *Transport
	listener  *Listener
	session   uint64
	instances []uint64
	running   sync.WaitGroup
	retry     *time.Ticker
	closing   chan struct{}

	spareMu sync.Mutex
	spare   *mapping.Mapping // the ring of an offer that was refused, kept for the next one

	mu          sync.Mutex
	sockets     map[*socket]bool
	outboxes    map[int]*outbox
	closedPeers map[int]bool
	fetches     map[fetchKey]chan *mapping.Mapping
	closed      bool
}

type fetchKey struct {
	peer int
	id   uint64
}

func newHostFabric(t *Transport, l *Listener, session uint64, instances []uint64) *hostFabric {
	return &hostFabric{
		transport: t, listener: l, session: session, instances: instances,
		retry: time.NewTicker(retryEvery), closing: make(chan struct{}),
		sockets: make(map[*socket]bool), outboxes: make(map[int]*outbox), closedPeers: make(map[int]bool),
		fetches: make(map[fetchKey]chan *mapping.Mapping),
	}
}

// spawn starts a goroutine unless the fabric is closed, and reports whether it did.
func (f *hostFabric) spawn(run func()) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		f.running.Go(run)
	}
	return !f.closed
}

// report gives this rank up for an error, if any, that no caller is there to take.
func (f *hostFabric) report(err error) {
	if err != nil {
		f.transport.config.Events.Gone(f.transport.config.Rank, err.Error())
	}
}

func (f *hostFabric) outboxTo(peer int) *outbox {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outboxes[peer] == nil {
		f.outboxes[peer] = newOutbox(f, peer)
	}
	return f.outboxes[peer]
}

func (f *hostFabric) note(n pendingNote) note {
	return note{kind: n.kind, rank: uint32(f.transport.config.Rank), key: n.key, session: f.session}
}

func (f *hostFabric) acceptAll() {
	for {
		conn, err := f.listener.socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			f.report(fmt.Errorf("cannot accept its peers: %w", mapping.Explain(err)))
			return
		}
		if s, err := newSocket(conn); err == nil {
			f.adopt(s, -1)
		}
	}
}

// adopt starts to read from s, whose peer is -1 if not yet known.
func (f *hostFabric) adopt(s *socket, peer int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		s.close(f.note(pendingNote{kind: noteClosing}))
		return
	}
	f.sockets[s] = true
	f.running.Go(func() { f.readAll(s, peer) })
}

func (f *hostFabric) readAll(s *socket, peer int) {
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
	f.transport.wokenAll(peer) // for the wake-ups that were still in its outbox
	if unexpected {
		f.transport.config.Events.Gone(peer, "ended without leaving the job")
	}
}

func (f *hostFabric) handle(s *socket, n note, file *os.File) {
	from := laneKey{int(n.rank), lane.Channel(n.key)}
	o := f.outboxTo(from.peer)
	o.socket.CompareAndSwap(nil, s)

	switch n.kind {
	case noteWake:
		f.transport.woken(from)
	case noteOffer:
		f.report(f.takeOffer(from, file))
	case noteFetch:
		f.report(o.post(pendingNote{noteGrant, n.key}))
	case noteGrant:
		f.takeGrant(fetchKey{from.peer, n.key}, file)
	case noteClosing:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.closedPeers[from.peer] = true
	}
}

func (f *hostFabric) takeOffer(from laneKey, file *os.File) error {
	if file == nil { // the system had no descriptor to give it
		return fmt.Errorf("cannot map the memory of a peer: %w", mapping.Explain(unix.EMFILE))
	}
	m, err := mapping.Open(mapping.ForRuntime, file)
	if err != nil {
		return fmt.Errorf("cannot map the memory of a peer: %w", err)
	}
	f.transport.accept(from, m.Bytes(), m.Unmap)
	return nil
}

// takeGrant ends a fetch. Without a file that can be mapped, it sends the fetcher the slow way.
func (f *hostFabric) takeGrant(key fetchKey, file *os.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if waiting := f.fetches[key]; waiting != nil {
		delete(f.fetches, key)
		use := mapping.ForArray
		if key.id == proofID {
			use = mapping.ForRuntime
		}
		m, _ := mapping.Open(use, file)
		waiting <- m
	}
}

// deliver makes one attempt to send a note. A hang-up is no error here: that peer either
// needs nothing more, or is reported by the socket's reader or by the job.
func (f *hostFabric) deliver(o *outbox, n pendingNote) error {
	var err error
	switch n.kind {
	case noteOffer:
		err = f.sendOffer(o, n)
	case noteGrant:
		err = f.transport.withExport(n.key, func(file *os.File) error { return o.send(n, file) })
	default:
		err = o.send(n, nil)
	}
	if err == nil || isBusy(err) {
		return err
	}
	if !isHangUp(err) {
		return fmt.Errorf("cannot share memory with rank %d: %w", o.peer, err)
	}
	if n.kind == noteFetch {
		f.takeGrant(fetchKey{o.peer, n.key}, nil)
	}
	return nil
}

// sendOffer gives a lane its ring only once the peer's socket holds the ring too. So a
// committed frame never depends on this process, and closing has nothing to wait for.
func (f *hostFabric) sendOffer(o *outbox, n pendingNote) (err error) {
	t, to := f.transport, laneKey{o.peer, lane.Channel(n.key)}
	f.spareMu.Lock()
	defer f.spareMu.Unlock()
	if !t.isOpen(to) {
		return nil
	}
	if f.spare == nil {
		if f.spare, err = mapping.Shared(mapping.ForRuntime, ringSize(t.config.Frame)); err != nil {
			return err
		}
	}
	if err := o.send(n, f.spare.File()); err != nil && !isHangUp(err) {
		return err
	}
	f.spare.CloseFile()
	t.attach(to, f.spare.Bytes(), f.spare.Unmap)
	f.spare = nil
	return nil
}

func (f *hostFabric) offer(to laneKey) error {
	return f.outboxTo(to.peer).post(pendingNote{noteOffer, uint64(to.channel)})
}

func (f *hostFabric) wake(to laneKey) {
	f.report(f.outboxTo(to.peer).post(pendingNote{noteWake, uint64(to.channel)}))
}

func (f *hostFabric) fetch(ctx context.Context, peer int, id uint64) ([]byte, func(), error) {
	key, granted := fetchKey{peer, id}, make(chan *mapping.Mapping, 1)
	f.mu.Lock()
	f.fetches[key] = granted
	f.mu.Unlock()
	err := f.outboxTo(peer).post(pendingNote{noteFetch, id})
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
	sockets := slices.Collect(maps.Keys(f.sockets))
	if !f.closed {
		close(f.closing)
	}
	f.closed = true
	f.mu.Unlock()
	for _, s := range sockets { // without f.mu, as this lets a flush finish
		s.close(f.note(pendingNote{kind: noteClosing}))
	}
	f.listener.Close()
	f.running.Wait()

	f.spareMu.Lock()
	defer f.spareMu.Unlock()
	if f.spare != nil {
		f.spare.Unmap()
		f.spare = nil
	}
}
