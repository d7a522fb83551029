// Package signature is all that the ranks must agree on in a collective call. Only a digest of it
// travels, unless the digests differ. Then the ranks gather their claims, and each finds the same
// words for the difference.
package signature

import (
	"fmt"
	"math/bits"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Signature describes one call. It has no padding, and its bytes are its form on the wire.
//
// To add a field, append it in whole words, add those to Digest, and give it a row in the table of
// mismatch.go. A zero word adds nothing to a digest, so the calls that do not use it keep theirs.
type Signature struct {
	Call     uint64 // the team's calls are numbered from 1
	Kind     Kind
	Type     op.Type
	Op       op.Kind
	Options  SentOptions
	ElemSize uint32
	Count    int
	Root     int // for NewArray: the block size, EvenLayout or LocalLayout. See also KeyedRoot and MatrixRoot
	Src, Dst View
	Fields   uint64 // see elem.Info
}

// A View is the array that a call works on, and the index in it at which the call starts.
type View struct {
	Array  uint64
	Offset int
}

// The layouts that have no block size. That of WholeRows is LocalLayout minus the width.
const (
	EvenLayout  = -1
	LocalLayout = -2
)

// KeyedRoot returns the root of a call with keys, indices or offsets of a type, and with rows or equal
// segments of a length. Either may be 0.
func KeyedRoot(key op.Type, length int) int { return length<<8 | int(key) }

// MatrixRoot returns the root of a call on a matrix. Its rows times its width are at most its count, so
// both fit beside six bits that say where they part.
func MatrixRoot(rows, width int) int {
	widthBits := bits.Len(uint(width))
	return (rows<<widthBits|width)<<6 | widthBits
}

// Of returns the signature of a call on count elements of e.
func Of(kind Kind, e *elem.Info, count int) *Signature {
	return &Signature{Kind: kind, Type: e.Type, ElemSize: uint32(e.Size), Fields: e.Fields, Count: count}
}

func (s *Signature) String() string { return fmt.Sprintf("call %d (%v)", s.Call, s.Kind) }

// TypeName names the type of the elements.
func (s *Signature) TypeName() string {
	if s.Type == op.Opaque {
		return fmt.Sprintf("a type of %d bytes", s.ElemSize)
	}
	return s.Type.String()
}

// words is the length of a signature.
const words = 9

// Digest hashes every word of s. It is never 0, which marks the exchange that follows a mismatch.
func (s *Signature) Digest() uint64 {
	// A loop would take three times as long. A test changes each bit of a signature, so none is left out.
	w, k := view.At[[words]uint64](view.Of(s)), &keys
	digest := mix(w[0], k[0]) + mix(w[1], k[1]) + mix(w[2], k[2]) + mix(w[3], k[3]) + mix(w[4], k[4]) +
		mix(w[5], k[5]) + mix(w[6], k[6]) + mix(w[7], k[7]) + mix(w[8], k[8])
	// Setting a bit would not do: the word -1 adds only -1, whatever its key.
	return max(digest, 1)
}

// keys has one for each word of a signature: the outputs of SplitMix64 from the state 0.
var keys = func() (keys [words]uint64) {
	for i := range keys {
		x := uint64(i+1) * 0x9e3779b97f4a7c15
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		keys[i] = x ^ x>>31
	}
	return keys
}()

// mix folds the 128-bit product of two words into one.
func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// NewID returns the id of the team or array that a team's call creates. All ranks arrive at the same
// one without a message. Its top bit is set, which no reserved channel has. Stored traces hold such
// ids, so the formula stays.
func NewID(team, call, color uint64) uint64 {
	const a, b, c, d = 0x243f6a8885a308d3, 0x13198a2e03707345, 0xa4093822299f31d1, 0x082efa98ec4e6c89
	return mix(mix(team^a, call^b)^c, color^d) | 1<<63
}
