package devicetest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

const (
	guardSize = 128 // bytes on either side of a buffer
	filler    = 0xa5
	arenaSize = 8 << 20
)

// A rig is one device with memory to try it on.
type rig struct {
	*testing.T
	Subject
	dev    device.Device
	random *rand.Rand
	doing  string // names the case in a failure

	host, gpu arena
	frees     []func() error
	place     placement
	mixing    bool // whether a GPU is also given host spans
}

// A placement says where the next buffers go. The zero value leaves it to chance.
type placement struct {
	fixed  bool
	onHost bool
	shift  int // elements past a 256-byte boundary
}

// An arena spares each small buffer an allocation of its own.
type arena struct {
	device.Span
	used int
}

func newRig(t *testing.T, s Subject) *rig {
	r := &rig{T: t, Subject: s, dev: s.Host(), random: rand.New(rand.NewPCG(1, 2)), mixing: true}
	r.host.Span = device.HostSpan(make([]byte, arenaSize))
	if s.GPU != nil {
		var err error
		var free func() error
		r.dev, err = s.GPU.NewDevice(r.dev)
		r.must(err)
		r.gpu.Span, free, err = s.GPU.Alloc(arenaSize)
		r.must(err)
		t.Cleanup(func() { r.must(free()) })
	}
	t.Cleanup(func() {
		r.must(r.dev.Close())
		r.release()
	})
	return r
}

func (r *rig) must(err error) {
	if err != nil {
		r.Helper()
		r.fail("%v", err)
	}
}

func (r *rig) fail(format string, args ...any) {
	r.Helper()
	r.Fatalf("%s: %s", r.doing, fmt.Sprintf(format, args...))
}

// begin starts a case, and takes back the previous one's buffers.
func (r *rig) begin(format string, args ...any) {
	r.must(r.dev.Wait())
	r.release()
	r.doing = fmt.Sprintf(format, args...)
}

func (r *rig) release() {
	for _, free := range r.frees {
		r.must(free())
	}
	r.frees, r.host.used, r.gpu.used = nil, 0, 0
}

// alloc returns memory that starts on a 256-byte boundary and is the whole of its span.
func (r *rig) alloc(size int, onHost bool) device.Span {
	from := &r.gpu
	if onHost {
		from = &r.host
	}
	switch at := from.used; {
	case at+size <= arenaSize:
		from.used += (size + 255) &^ 255
		return detach(from.Slice(at, at+size))
	case onHost:
		return device.HostSpan(make([]byte, max(size, 64<<10))[:size]) // whole pages
	}
	s, free, err := r.GPU.Alloc(size)
	r.must(err)
	r.frees = append(r.frees, free)
	return s
}

// detach returns s with no memory of what it was sliced from.
func detach(s device.Span) device.Span {
	if s.OnHost() {
		return device.HostSpan(s.Bytes())
	}
	return device.GPUSpan(s.Addr(), s.Size())
}

// A buffer is a span between guards.
type buffer struct {
	device.Span
	guarded device.Span
	offset  int
}

// upload returns a buffer that holds data, aligned to no more than align bytes demand.
func (r *rig) upload(data []byte, align int) buffer {
	place := r.place
	if !place.fixed {
		place.onHost = r.mixing && r.random.IntN(4) == 0
		place.shift = r.random.IntN(2) * r.random.IntN(64)
	}
	offset := 2*guardSize + place.shift*align
	guarded := r.alloc(offset+len(data)+guardSize, place.onHost || r.GPU == nil)
	image := guarded.Bytes()
	if !guarded.OnHost() {
		image = make([]byte, guarded.Size())
	}
	fill(image[:offset])
	copy(image[offset:], data)
	fill(image[offset+len(data):])
	if !guarded.OnHost() {
		r.must(r.dev.Copy(guarded, device.HostSpan(image)))
	}
	return buffer{guarded.Slice(offset, offset+len(data)), guarded, offset}
}

// blank returns a buffer to be written.
func (r *rig) blank(size, align int) buffer {
	return r.upload(bytes.Repeat([]byte{filler}, size), align)
}

var guard = bytes.Repeat([]byte{filler}, 2*guardSize+64*16)

func fill(b []byte) { copy(b, guard) }

// download waits for the device and returns what b holds, if its guards are intact.
func (r *rig) download(b buffer) []byte {
	image := b.guarded.Bytes()
	if !b.guarded.OnHost() {
		image = make([]byte, b.guarded.Size())
		r.must(r.dev.Copy(device.HostSpan(image), b.guarded))
	}
	r.must(r.dev.Wait())
	end := b.offset + b.Size()
	if !bytes.HasPrefix(guard, image[:b.offset]) || !bytes.HasPrefix(guard, image[end:]) {
		r.Helper()
		r.fail("the device wrote outside %s", b)
	}
	return image[b.offset:end]
}

func (b buffer) String() string {
	where := "GPU"
	if b.OnHost() {
		where = "host"
	}
	return fmt.Sprintf("%d %s bytes at %#x", b.Size(), where, b.Addr())
}

// reuse overwrites host sources, as a caller may once a method has returned.
func reuse(sources ...buffer) {
	for _, b := range sources {
		clear(b.Bytes())
	}
}

// equal fails at the first value, of size bytes, in which got and want differ.
func (r *rig) equal(what string, got, want []byte, size int) {
	if bytes.Equal(got, want) {
		return
	}
	r.Helper()
	if len(got) != len(want) {
		r.fail("%s has %d bytes, want %d", what, len(got), len(want))
	}
	for at := 0; ; at += size {
		if g, w := got[at:at+size], want[at:at+size]; !bytes.Equal(g, w) {
			r.fail("%s: value %d of %d is %s, want %s", what, at/size, len(got)/size, vectors.Hex(g), vectors.Hex(w))
		}
	}
}

// expect checks what a buffer holds.
func (r *rig) expect(what string, b buffer, want []byte, size int) {
	if got := r.download(b); !bytes.Equal(got, want) {
		r.Helper()
		r.equal(fmt.Sprintf("%s, in %s", what, b), got, want, size)
	}
}

func (r *rig) coin() bool { return r.random.IntN(2) == 0 }
