package datagen

// Each use of a seed has a stream of its own, so that no two are correlated.
const (
	uniformStream = iota
	wideStream
	nanStream
	shuffleStream
)

// draw returns the 128 random bits at index i of a stream.
func draw(seed uint64, stream uint32, i int) (low, high uint64) {
	return philox(uint64(i), uint64(stream), seed)
}

// philox is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel Random Numbers:
// As Easy as 1, 2, 3" (2011). Each uint64 holds two of its words, the first one low.
func philox(counterLow, counterHigh, key uint64) (low, high uint64) {
	c0, c1, c2, c3 := uint32(counterLow), uint32(counterLow>>32), uint32(counterHigh), uint32(counterHigh>>32)
	k0, k1 := uint32(key), uint32(key>>32)
	for range 10 {
		p0, p2 := uint64(c0)*0xd2511f53, uint64(c2)*0xcd9e8d57
		c0, c1, c2, c3 = uint32(p2>>32)^(c1^k0), uint32(p2), uint32(p0>>32)^(c3^k1), uint32(p0)
		k0, k1 = k0+0x9e3779b9, k1+0xbb67ae85
	}
	return uint64(c0) | uint64(c1)<<32, uint64(c2) | uint64(c3)<<32
}
