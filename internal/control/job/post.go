package job

import (
	"context"
	"fmt"
	"sync"

	"github.com/rankfold/rankfold/internal/control/bus"
)

// subjects is the prefix of all a job's subjects.
type subjects string

func subjectsOf(name string) subjects { return subjects("rankfold." + name + ".") }

func (s subjects) hello() string             { return string(s) + "hello" }
func (s subjects) all() string               { return string(s) + "all" }
func (s subjects) goodbye() string           { return string(s) + "goodbye" }
func (s subjects) to(instance uint64) string { return fmt.Sprintf("%sto.%x", s, instance) }

func (s subjects) beat(session uint64, rank int) string {
	return fmt.Sprintf("%s%x.beat.%d", s, session, rank)
}

func (s subjects) data(session uint64, rank int) string {
	return fmt.Sprintf("%s%x.data.%d", s, session, rank)
}

// A post sends and receives control messages. It publishes from a goroutine of its
// own, so that a congested connection never holds up those who watch the clock.
type post struct {
	bus     bus.Bus
	pending chan struct{}
	sent    chan struct{} // closed when the goroutine has sent its last

	mu      sync.Mutex
	outbox  []letter
	closing bool
}

type letter struct {
	subject string
	data    []byte
}

// maxOutbox bounds memory while the connection is stuck. Whatever matters is repeated.
const maxOutbox = 4096

func newPost(b bus.Bus) *post {
	p := &post{bus: b, pending: make(chan struct{}, 1), sent: make(chan struct{})}
	go p.run()
	return p
}

func (p *post) run() {
	defer close(p.sent)
	for range p.pending {
		p.mu.Lock()
		letters := p.outbox
		p.outbox = nil
		p.mu.Unlock()
		for _, l := range letters {
			_ = p.bus.Publish(l.subject, l.data) // as good as lost on the way
		}
	}
}

func (p *post) send(subject string, m message) {
	data := m.encode()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing || len(p.outbox) >= maxOutbox {
		return
	}
	p.outbox = append(p.outbox, letter{subject, data})
	select {
	case p.pending <- struct{}{}:
	default:
	}
}

// listen calls handle with each well-formed message on subject.
func (p *post) listen(subject string, handle func(*message)) (cancel func(), err error) {
	return p.bus.Subscribe(subject, func(data []byte) {
		if m, err := decode(data); err == nil {
			handle(m)
		}
	})
}

// close hands what is left to the server, for as long as ctx allows.
func (p *post) close(ctx context.Context) {
	p.mu.Lock()
	p.closing = true
	close(p.pending)
	p.mu.Unlock()
	select {
	case <-p.sent:
		_ = p.bus.Flush(ctx) // failing that, the others notice the silence
	case <-ctx.Done():
	}
}
