package nas

const (
	seed       = 314159265
	multiplier = 1220703125 // 5^13
	modulus    = 1 << 46    // divides 2^64, so a product may overflow
)

// Random is a place in the one sequence of random numbers that all the benchmarks draw from.
type Random struct{ state uint64 }

// RandomAfter skips the first n numbers in O(log n) steps, so that each rank can draw just its own.
func RandomAfter(n int) *Random {
	state := uint64(seed)
	for power := uint64(multiplier); n > 0; n /= 2 {
		if n%2 == 1 {
			state *= power
		}
		power *= power
	}
	return &Random{state % modulus}
}

// Next returns the next number, which lies between 0 and 1.
func (r *Random) Next() float64 {
	r.state = r.state * multiplier % modulus
	return float64(int64(r.state)) / modulus
}
