package shm

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A pendingNote is a note that has yet to be sent. It holds no file, which is found or made
// only as the note goes out, so a backlog takes no descriptors.
type pendingNote struct {
	kind noteKind
	key  uint64
}

// An outbox sends notes to one peer without ever waiting for it. What the system does not
// take at once, a goroutine sends later. Notes need no order, and equal ones are merged.
type outbox struct {
	fabric *hostFabric
	peer   int
	socket atomic.Pointer[socket] // nil until either side has dialled

	mu sync.Mutex // never held while waiting
	// The system may refuse files for long, and that must not hold up a wake-up.
	bare, withFile map[pendingNote]bool
	draining       bool
}

func newOutbox(f *hostFabric, peer int) *outbox {
	return &outbox{fabric: f, peer: peer, bare: make(map[pendingNote]bool), withFile: make(map[pendingNote]bool)}
}

// post sends a note, now or later. It fails only if this process lacks the means.
func (o *outbox) post(n pendingNote) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	backlog := o.bare
	if n.kind == noteOffer || n.kind == noteGrant {
		backlog = o.withFile
	}
	if len(backlog) == 0 {
		if err := o.fabric.deliver(o, n); !isBusy(err) {
			return err
		}
	}
	backlog[n] = true
	if !o.draining {
		o.draining = o.fabric.spawn(o.drain)
	}
	return nil
}

// drain runs until the backlog is sent or the fabric is closed.
func (o *outbox) drain() {
	for {
		var err error
		if s := o.socket.Load(); s != nil {
			err = s.whileFull(o.flush)
		} else {
			err = o.flush()
		}
		if err == nil {
			return
		}
		// Nothing signals the end of the other shortages. A tick wakes one outbox, so the
		// cost of trying again does not grow with the number of peers.
		select {
		case <-o.fabric.retry.C:
		case <-o.fabric.closing:
			return
		}
	}
}

// flush sends the backlog, or returns the shortage that stopped it.
func (o *outbox) flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, backlog := range [...]map[pendingNote]bool{o.bare, o.withFile} {
		for n := range backlog {
			err := o.fabric.deliver(o, n)
			if isBusy(err) {
				return err
			}
			delete(backlog, n)
			o.fabric.report(err)
		}
	}
	o.draining = false
	return nil
}

// send makes one attempt, after dialling if need be. The caller holds o.mu.
func (o *outbox) send(n pendingNote, file *os.File) error {
	if o.socket.Load() == nil {
		s, err := dial(o.fabric.instances[o.peer])
		if err != nil {
			return err
		}
		o.socket.Store(s)
		o.fabric.adopt(s, o.peer)
	}
	return o.socket.Load().write(o.fabric.note(n), file)
}

// isBusy is for the shortages that end when peers read: of room in a socket or in a
// listener's queue, and of the descriptors that one user may have in flight.
func isBusy(err error) bool {
	return err != nil && (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ETOOMANYREFS) || errors.Is(err, unix.ENOBUFS))
}
