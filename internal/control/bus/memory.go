package bus

import (
	"bytes"
	"context"
	"slices"
	"sync"
)

// A Memory is the bus of ranks that share one process. It loses nothing, and delivers
// on the publisher's goroutine, so a handler must not publish. The zero value is ready.
type Memory struct {
	mu       sync.Mutex
	subjects map[string][]*listener
}

type listener struct {
	mu     sync.Mutex
	handle func([]byte)
}

// Publish implements Bus.
func (m *Memory) Publish(subject string, data []byte) error {
	m.mu.Lock()
	listeners := slices.Clone(m.subjects[subject])
	m.mu.Unlock()
	for _, l := range listeners {
		l.mu.Lock()
		l.handle(bytes.Clone(data))
		l.mu.Unlock()
	}
	return nil
}

// Subscribe implements Bus.
func (m *Memory) Subscribe(subject string, handle func([]byte)) (func(), error) {
	added := &listener{handle: handle}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.subjects == nil {
		m.subjects = make(map[string][]*listener)
	}
	m.subjects[subject] = append(m.subjects[subject], added)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.subjects[subject] = slices.DeleteFunc(m.subjects[subject], func(l *listener) bool { return l == added })
	}, nil
}

// Flush implements Bus.
func (m *Memory) Flush(context.Context) error { return nil }

// MaxPayload implements Bus.
func (m *Memory) MaxPayload() int { return 1 << 20 }

// Trouble implements Bus.
func (m *Memory) Trouble() error { return nil }

// Usable implements Bus.
func (m *Memory) Usable() context.Context { return context.Background() }

// Close does nothing: the other ranks still use the bus.
func (m *Memory) Close() {}
