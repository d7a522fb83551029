package reliable

import (
	"math/bits"
	"sync"
)

// headroom lies before a buffer's data, so that a packet and its header go out in one write.
// It is a cache line, which keeps the data aligned to one.
const headroom = 64

// A Buffer is recycled memory for a packet's data.
type Buffer struct{ memory []byte }

// pools holds the free buffers whose room for data is 2 to the power of the index.
var pools [32]sync.Pool

// NewBuffer returns a buffer of size bytes, whose contents are arbitrary.
func NewBuffer(size int) *Buffer {
	const smallest = 6
	class := max(bits.Len(uint(size-1)), smallest)
	b, ok := pools[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{make([]byte, headroom+1<<class)}
	}
	b.resize(size)
	return b
}

// Bytes returns the data. A nil buffer has none.
func (b *Buffer) Bytes() []byte {
	if b == nil {
		return nil
	}
	return b.memory[headroom:]
}

// resize sets the length of the data, to at most what the buffer was made for.
func (b *Buffer) resize(size int) { b.memory = b.memory[:headroom+size] }

// packet returns the data with room for a header before it.
func (b *Buffer) packet() []byte { return b.memory[headroom-HeaderSize:] }

// free recycles a buffer that nobody uses any more. A nil one is ignored.
func (b *Buffer) free() {
	if b != nil {
		pools[bits.TrailingZeros(uint(cap(b.memory)-headroom))].Put(b)
	}
}
