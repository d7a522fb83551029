package device

import "github.com/rankfold/rankfold/internal/view"

// A Span is a range of host or GPU memory. The zero value is empty host memory.
type Span struct {
	host  []byte
	addr  uint64 // on a GPU; otherwise 0
	size  int
	whole int
}

// HostSpan returns the span of b.
func HostSpan(b []byte) Span { return Span{host: b, size: len(b), whole: len(b)} }

// GPUSpan returns the span of size bytes at a device address, which is not 0.
func GPUSpan(addr uint64, size int) Span { return Span{addr: addr, size: size, whole: size} }

// Size returns the span's length in bytes.
func (s Span) Size() int { return s.size }

// Whole returns the size of the span that s was sliced from. A device that is handed
// a large buffer piece by piece learns from it that writes should bypass the cache.
func (s Span) Whole() int { return s.whole }

// OnHost reports whether s is host memory.
func (s Span) OnHost() bool { return s.addr == 0 }

// Bytes returns the memory of a host span, and nil for a GPU span.
func (s Span) Bytes() []byte { return s.host }

// Addr returns where s starts. Host and GPU addresses are one address space.
func (s Span) Addr() uint64 {
	if s.OnHost() {
		return uint64(view.Address(s.host))
	}
	return s.addr
}

// Slice returns the bytes [lo, hi) of s.
func (s Span) Slice(lo, hi int) Span {
	if s.OnHost() {
		s.host = s.host[lo:hi:hi]
	} else {
		s.addr += uint64(lo)
	}
	s.size = hi - lo
	return s
}

// Overlaps reports whether s and other share a byte.
func (s Span) Overlaps(other Span) bool {
	a, b := s.Addr(), other.Addr()
	return s.size > 0 && other.size > 0 && a < b+uint64(other.size) && b < a+uint64(s.size)
}

// Same reports whether s and other are the same bytes.
func (s Span) Same(other Span) bool { return s.size == other.size && s.Addr() == other.Addr() }
