package trace

import (
	"encoding/binary"
)

// A Scope says how the ranks' digests of an operand belong together.
type Scope string

// The scopes.
const (
	Shared  Scope = "shared"   // the ranks hold parts of one whole, whose digest is the sum of theirs
	Common  Scope = "common"   // every rank holds the same
	PerRank Scope = "per-rank" // each holds its own, so another rank count is another operand
)

// A Digest is a sum of hashes, one of each element together with its global index. Being a
// sum, it does not depend on how the elements are shared out. The zero value is no operand.
type Digest struct {
	Scope Scope  `json:"scope"`
	Sum   uint64 `json:"sum,string"`

	// Of a slice, for what can be compared when the ranks hold other parts. Older traces lack both.
	Length    int    `json:"length,omitempty"`
	Unordered uint64 `json:"unordered,string,omitempty"` // as Sum, with every index 0
}

// Add adds consecutive elements of size bytes each, the first of which has the given index.
func (d *Digest) Add(index int, data []byte, size int) {
	for ; len(data) > 0; data, index = data[size:], index+1 {
		d.Sum += hash(index, data[:size])
	}
}

// addUnordered counts and adds elements of size bytes each, wherever they lie.
func (d *Digest) addUnordered(data []byte, size int) {
	for ; len(data) > 0; data = data[size:] {
		d.Length++
		d.Unordered += hash(0, data[:size])
	}
}

// AddPair adds a key with its row of values, which may be empty.
func (d *Digest) AddPair(place, key int, row []byte) {
	index := mix(mix(uint64(place)) ^ uint64(key))
	d.Sum += index
	d.Add(int(index), row, len(row))
}

func hash(index int, element []byte) uint64 {
	h := mix(uint64(index))
	for ; len(element) >= 8; element = element[8:] {
		h = mix(h ^ binary.LittleEndian.Uint64(element))
	}
	if len(element) > 0 {
		var word [8]byte
		copy(word[:], element)
		h = mix(h ^ binary.LittleEndian.Uint64(word[:]))
	}
	return h
}

// mix is a bijection, so a change to one element always changes the sum.
func mix(x uint64) uint64 {
	x = (x + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>31) * 0x94d049bb133111eb
	return x ^ x>>29
}
