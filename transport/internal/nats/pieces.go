package nats

import (
	"sync"

	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// A large frame travels in small pieces. The server allocates for each message that does not lie
// within one of its reads, and with large messages spends most of its time on that memory.
const pieceSize = tuning.NATSMessage - Overhead

// assemble takes the data of a peer's next packet, and returns the frame if that ends one.
// What goes beyond the job's frame size is dropped. The caller holds t.mu.
func (t *Transport) assemble(p *peer, kind reliable.Kind, data []byte) arrival {
	if p.partial == nil && kind != reliable.Piece {
		return arrival{frame: data}
	}
	if p.partial == nil {
		p.partial = t.buffers.get(t.config.Frame)
		*p.partial = (*p.partial)[:0]
	}
	joined := p.partial
	*joined = append(*joined, data[:min(len(data), t.config.Frame-len(*joined))]...)
	if kind != reliable.Frame {
		return arrival{}
	}
	p.partial = nil
	return arrival{*joined, joined}
}

// buffers recycles the memory of frames, in two sizes.
type buffers struct {
	frame        int
	small, large sync.Pool
}

const smallFrame = 2 << 10

func (b *buffers) get(size int) *[]byte {
	pool, capacity := &b.small, smallFrame
	if size > smallFrame {
		pool, capacity = &b.large, b.frame
	}
	buffer, ok := pool.Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, capacity))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (b *buffers) put(buffer *[]byte) {
	if cap(*buffer) == smallFrame {
		b.small.Put(buffer)
	} else {
		b.large.Put(buffer)
	}
}
