// Package vectors loads the specification's test vectors and checks results against
// them. All values are little-endian bytes, end to end.
package vectors

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// A Case is one input and the results expected of it.
type Case struct {
	Name  string
	Rules []string // the ids of the rules that it exercises
	Kind  op.Kind
	Type  op.Type
	Count int // elements in the input

	input, factors     []byte
	seed               *uint64 // set if input and factors are generated
	reduce, empty, dot []byte
	prefix, prefixHash []byte
	location           *int
}

// Reduction returns a case that expects only a reduction.
func Reduction(name string, kind op.Kind, t op.Type, input, want []byte) Case {
	return Case{Name: name, Kind: kind, Type: t, Count: len(input) / t.Size(), input: input, reduce: want}
}

func (c *Case) String() string { return fmt.Sprintf("%s of %s, %s", c.Kind, c.Type, c.Name) }

// Input returns a new copy of the elements, aligned for their type.
func (c *Case) Input() []byte { return c.operand(c.input, 0) }

// Factors returns a new copy of the dot product's second operand.
func (c *Case) Factors() []byte { return c.operand(c.factors, 100) }

func (c *Case) operand(listed []byte, seedOffset uint64) []byte {
	if c.seed != nil {
		return generate(c.Type, *c.seed+seedOffset, c.Count)
	}
	return append(make([]byte, 0, (len(listed)+7)&^7), listed...)
}

// HasPrefix reports whether CheckPrefix applies.
func (c *Case) HasPrefix() bool { return c.prefix != nil || c.prefixHash != nil }

// HasLocation reports whether CheckLocation applies.
func (c *Case) HasLocation() bool { return c.location != nil }

// HasDot reports whether Factors and CheckDot apply.
func (c *Case) HasDot() bool { return c.dot != nil }

// CheckReduce returns an error unless got is the reduction of the input.
func (c *Case) CheckReduce(got []byte) error { return c.compare("the reduction", got, c.reduce) }

// CheckDot returns an error unless got is the dot product of the input and the factors.
func (c *Case) CheckDot(got []byte) error { return c.compare("the dot product", got, c.dot) }

// CheckLocation returns an error unless value is the reduction and index its location.
func (c *Case) CheckLocation(value []byte, index int) error {
	if index != *c.location {
		return fmt.Errorf("%s: the location is %d, want %d", c, index, *c.location)
	}
	return c.compare("the located value", value, c.reduce)
}

// CheckPrefix returns an error unless got is the input's inclusive or exclusive prefix.
func (c *Case) CheckPrefix(got []byte, exclusive bool) error {
	size := c.Type.Size()
	if len(got) != c.Count*size {
		return fmt.Errorf("%s: the prefix has %d bytes, want %d", c, len(got), c.Count*size)
	}
	name, first := "prefix", 0
	var last []byte // the inclusive prefix is got, then last
	if exclusive && c.Count > 0 {
		name, first = "exclusive prefix", 1
		if err := c.compare(name+" 0", got[:size], c.empty); err != nil {
			return err
		}
		got, last = got[size:], c.reduce
	}
	if c.prefixHash != nil {
		hash := sha256.New()
		hash.Write(got)
		hash.Write(last)
		if sum := hash.Sum(nil); !bytes.Equal(sum, c.prefixHash) {
			return fmt.Errorf("%s: the %s hashes to %x, want %x", c, name, sum, c.prefixHash)
		}
		return nil
	}
	for at := 0; at < len(got); at += size {
		if value, want := got[at:at+size], c.prefix[at:at+size]; !bytes.Equal(value, want) {
			return c.compare(fmt.Sprint(name, " ", first+at/size), value, want)
		}
	}
	return nil
}

func (c *Case) compare(what string, got, want []byte) error {
	if bytes.Equal(got, want) {
		return nil
	}
	return fmt.Errorf("%s: %s is %s, want %s", c, what, Hex(got), Hex(want))
}

// Hex spells one value as the vectors do, most significant digit first.
func Hex(value []byte) string {
	digits := slices.Clone(value)
	slices.Reverse(digits)
	return fmt.Sprintf("%x", digits)
}

// generate returns the values that a seed stands for.
func generate(t op.Type, seed uint64, count int) []byte {
	if t.IsComplex() {
		part := map[op.Type]op.Type{op.Complex64: op.Float32, op.Complex128: op.Float64}[t]
		return generate(part, seed, 2*count)
	}
	size := t.Size()
	fraction := map[op.Type]int{op.Float16: 10, op.BFloat16: 7, op.Float32: 23, op.Float64: 52}[t]
	sign := 8*size - 1
	bias := uint64(1)<<(sign-fraction-1) - 1

	values := make([]byte, count*size+8) // each store overruns into the next value
	for i := range count {
		z := splitMix(seed, i)
		if fraction > 0 {
			z = z>>63<<sign | (bias-8+z>>52&15)<<fraction | z&(1<<fraction-1)
		}
		binary.LittleEndian.PutUint64(values[i*size:], z)
	}
	return values[: count*size : count*size]
}

func splitMix(seed uint64, i int) uint64 {
	z := seed + uint64(i+1)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
