package devicetest

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/spec/reference"
)

// A Record is the element of the suite's user function. Its size is odd.
type Record struct{ Bytes [7]byte }

// scramble is neither associative nor commutative, and has no identity, so that any
// other grouping, order or padding gives other bits.
func scramble(left, right Record) (mixed Record) {
	var l, r [8]byte
	copy(l[:], left.Bytes[:])
	copy(r[:], right.Bytes[:])
	z := (binary.LittleEndian.Uint64(l[:])*0x9e3779b97f4a7c15 + binary.LittleEndian.Uint64(r[:]) + 1) * 0xbf58476d1ce4e5b9
	binary.LittleEndian.PutUint64(l[:], z^z>>29)
	copy(mixed.Bytes[:], l[:])
	return mixed
}

// An operator is an op.Op with the reference's view of it.
type operator struct{ *op.Op }

func (o operator) String() string {
	form := [op.FormCount]string{op.Located: " with location", op.Dot: " of products"}[o.Form]
	order := map[op.Order]string{op.Fixed: " in fixed order", op.Sequential: " left to right"}[o.Order]
	return fmt.Sprintf("%s%s of %s%s", o.Kind, form, o.Type, order)
}

func (o operator) scans() bool { return o.Form == op.Plain && o.Kind.HasPrefix() }

// align returns the alignment that the elements have in Go.
func (o operator) align() int {
	switch {
	case o.Kind == op.Func:
		return 1
	case o.Type.IsComplex():
		return o.ElemSize / 2
	}
	return o.ElemSize
}

func defined(kind op.Kind, t op.Type, form op.Form) bool {
	switch form {
	case op.Located:
		return kind.Accepts(t) && kind.IsExtremum()
	case op.Dot:
		return kind == op.Sum && kind.Accepts(t) && !t.IsComplex()
	}
	return kind.Accepts(t)
}

// combinations calls f with every kind, type and form, defined or not.
func combinations(f func(op.Kind, op.Type, op.Form)) {
	for kind := op.Sum; kind < op.KindCount; kind++ {
		for t := op.Int8; t < op.TypeCount; t++ {
			for _, form := range []op.Form{op.Plain, op.Located, op.Dot} { // testMoments has the others
				f(kind, t, form)
			}
		}
	}
}

func (r *rig) builtin(kind op.Kind, t op.Type, form op.Form, order op.Order) operator {
	o := r.Builtin(kind, t, form, order)
	if o == nil {
		r.Fatalf("there is no %s of %s in form %d", kind, t, form)
	}
	return operator{o}
}

// operators returns every operator whose bits are defined: all but those in fixed order.
func (r *rig) operators() []operator {
	var all []operator
	combinations(func(kind op.Kind, t op.Type, form op.Form) {
		if defined(kind, t, form) {
			all = append(all, r.builtin(kind, t, form, op.Tree))
		}
	})
	return append(all, operator{r.Func(scramble, op.Tree)}, operator{r.Func(scramble, op.Sequential)})
}

// reduce returns the result of x and y, whose first leaf has the index at.
func (o operator) reduce(in input, at int) []byte {
	if o.Kind == op.Func {
		if len(in.x) == 0 {
			return make([]byte, o.ElemSize)
		}
		return o.prefix(in.x)[len(in.x)-o.ElemSize:]
	}
	kind, t := o.Kind.String(), o.Type.String()
	result := remember(o, "reduce", in, func() []byte {
		if o.Form == op.Dot {
			return sure(reference.Dot(t, in.x, in.y))
		}
		result := sure(reference.Reduce(kind, t, in.x))
		if o.Form == op.Located {
			result = append(result, make([]byte, 8-len(result))...)
			result = binary.LittleEndian.AppendUint64(result, uint64(sure(reference.Locate(kind, t, in.x))))
		}
		return result
	})
	if o.Form == op.Located && location(result) >= 0 {
		return binary.LittleEndian.AppendUint64(result[:8:8], uint64(location(result)+at))
	}
	return result
}

func location(result []byte) int { return int(binary.LittleEndian.Uint64(result[8:])) }

// prefix returns the inclusive prefixes of x.
func (o operator) prefix(x []byte) []byte {
	return remember(o, "prefix", input{x: x}, func() []byte {
		if o.Kind != op.Func {
			return sure(reference.Prefix(o.Kind.String(), o.Type.String(), x))
		}
		records := slices.Clone(view.As[Record](x))
		if o.Order == op.Tree {
			return view.Bytes(reference.Scan(records, scramble))
		}
		for i := 1; i < len(records); i++ {
			records[i] = scramble(records[i-1], records[i])
		}
		return view.Bytes(records)
	})
}

// prefixes returns what a scan of the leaves [lo, hi) writes, given all inclusive prefixes.
func (o operator) prefixes(inclusive []byte, lo, hi int, exclusive bool) []byte {
	size := o.ElemSize
	switch {
	case !exclusive || lo == hi:
		return inclusive[lo*size : hi*size]
	case lo > 0:
		return inclusive[(lo-1)*size : (hi-1)*size]
	}
	return slices.Concat(o.reduce(input{}, 0), inclusive[:(hi-1)*size])
}

// sure is for the reference, which fails only if the suite asks it nonsense.
func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// The reference is slower than any device, and a process runs the suite once per kernel
// path, so its answers are kept. They must not be changed.
var (
	answers  sync.Map
	hashSeed = maphash.MakeSeed()
)

type question struct {
	kind  op.Kind
	t     op.Type
	form  op.Form
	order op.Order
	what  string
	x, y  uint64
}

func remember(o operator, what string, in input, answer func() []byte) []byte {
	if len(in.x) < 16*o.ElemSize {
		return answer()
	}
	q := question{o.Kind, o.Type, o.Form, o.Order, what, maphash.Bytes(hashSeed, in.x), maphash.Bytes(hashSeed, in.y)}
	known, ok := answers.Load(q)
	if !ok {
		known = answer()
		answers.Store(q, known)
	}
	return known.([]byte)
}
