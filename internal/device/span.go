package device

import "github.com/rankfold/rankfold/internal/memory/view"

// A Span is a range of host or GPU memory. The zero value is empty host memory.
//
// It has four words, the most that the compiler keeps in registers. With a slice in it,
// copying spans would take a third of a small call's time.
type Span struct {
	host  *byte  // the start of the span that this was sliced from; nil on a GPU
	at    uint64 // an offset from host, or an address on a GPU
	size  int
	whole int
}

// HostSpan returns the span of b.
func HostSpan(b []byte) Span { return Span{host: view.Start(b), size: len(b), whole: len(b)} }

// GPUSpan returns the span of size bytes at a device address, which is not 0.
func GPUSpan(addr uint64, size int) Span { return Span{at: addr, size: size, whole: size} }

// Size returns the span's length in bytes.
func (s Span) Size() int { return s.size }

// Whole returns the size of the span that s was sliced from. A device that is handed
// a large buffer piece by piece learns from it that writes should bypass the cache.
func (s Span) Whole() int { return s.whole }

// Alone returns s as if it had not been sliced from anything.
func (s Span) Alone() Span {
	s.whole = s.size
	return s
}

// OnHost reports whether s is host memory.
func (s Span) OnHost() bool { return s.host != nil || s.at == 0 }

// Bytes returns the memory of a host span, and nil for a GPU span.
func (s Span) Bytes() []byte {
	if s.host == nil {
		return nil
	}
	return view.From(s.host, int(s.at)+s.size)[s.at:]
}

// Addr returns where s starts. Host and GPU addresses are one address space.
func (s Span) Addr() uint64 { return uint64(view.AddressOf(s.host)) + s.at }

// Slice returns the bytes [lo, hi) of s.
func (s Span) Slice(lo, hi int) Span {
	if uint(lo) > uint(hi) || uint(hi) > uint(s.size) {
		panic("span bounds out of range")
	}
	return Span{s.host, s.at + uint64(lo), hi - lo, s.whole}
}

// Overlaps reports whether s and other share a byte.
func (s Span) Overlaps(other Span) bool {
	a, b := s.Addr(), other.Addr()
	return s.size > 0 && other.size > 0 && a < b+uint64(other.size) && b < a+uint64(s.size)
}

// Contains reports whether all bytes of other are in s.
func (s Span) Contains(other Span) bool {
	a, b := s.Addr(), other.Addr()
	return a <= b && b+uint64(other.size) <= a+uint64(s.size)
}

// Same reports whether s and other are the same bytes.
func (s Span) Same(other Span) bool { return s.size == other.size && s.Addr() == other.Addr() }
