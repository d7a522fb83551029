package bench

import "bytes"

// A source is a long sequence of bytes that is never stored. It fills dst with those from at on.
type source func(dst []byte, at int)

// spoiledByte fills outputs before the call that is checked.
const spoiledByte = 0xa5

var spoiled = repeat(bytes.Repeat([]byte{spoiledByte}, 4096))

// repeat returns cycle over and over.
func repeat(cycle []byte) source {
	return func(dst []byte, at int) {
		for n := copy(dst, cycle[at%len(cycle):]); n < len(dst); {
			n += copy(dst[n:], cycle)
		}
	}
}

// from returns s without its first bytes.
func (s source) from(start int) source {
	return func(dst []byte, at int) { s(dst, start+at) }
}

// then returns the first length bytes of s, followed by rest.
func (s source) then(length int, rest source) source {
	return func(dst []byte, at int) {
		n := min(max(length-at, 0), len(dst))
		if n > 0 {
			s(dst[:n], at)
		}
		if n < len(dst) {
			rest(dst[n:], at+n-length)
		}
	}
}

// take returns the first n bytes of s.
func (s source) take(n int) []byte {
	b := make([]byte, n)
	s(b, 0)
	return b
}

// pieces returns, end to end, the pieces of s of one length that start at first, first+stride and so on.
func (s source) pieces(length, first, stride int) source {
	const windowBytes, closeBytes = 32 << 10, 256
	return func(dst []byte, at int) {
		start, skip := first+at/length*stride, at%length
		if length <= stride && stride <= closeBytes && skip == 0 {
			// Picking pieces out of a window costs far less than a call of s for each.
			window := make([]byte, windowBytes/stride*stride)
			for ; len(dst) > 0; start += len(window) {
				s(window, start)
				for i := 0; i < len(window); i += stride {
					dst = dst[copy(dst, window[i:i+length]):]
				}
			}
		}
		for len(dst) > 0 {
			n := min(length-skip, len(dst))
			s(dst[:n], start+skip)
			dst, start, skip = dst[n:], start+stride, 0
		}
	}
}
