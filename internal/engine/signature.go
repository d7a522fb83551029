package engine

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A callKind says which collective a call is. The values travel and never change.
type callKind uint8

const (
	callBarrier callKind = iota
	callDup
	callSplit
	callClose
	callNewArray
	callNewLike
	callWrap
	callFree
	callCopy
	callAllReduce
	callAllReduceLoc
	callDot
	callPrefixReduce
	callAllReduceValue
	callAllReduceEach
	callPrefixReduceEach
	callReduceEach
	callReduceScatter
	callAllReduceRows
	callBroadcast
	callScatter
	callScatterV
	callGather
	callGatherV
	callAllGather
	callAllGatherV
	callAllToAll
	callAllToAllV
	callPermute
)

var callNames = [...]string{
	"Barrier", "Dup", "Split", "Close", "NewArray", "NewLike", "Wrap", "Free", "Copy",
	"AllReduce", "AllReduceLoc", "Dot", "PrefixReduce",
	"AllReduceValue", "AllReduceEach", "PrefixReduceEach", "ReduceEach", "ReduceScatter", "AllReduceRows",
	"Broadcast", "Scatter", "ScatterV", "Gather", "GatherV", "AllGather", "AllGatherV", "AllToAll", "AllToAllV", "Permute",
}

func (k callKind) String() string {
	if int(k) >= len(callNames) {
		return "call of kind " + strconv.Itoa(int(k))
	}
	return callNames[k]
}

// A signature is all that the ranks must agree on in a call. Only its digest travels,
// unless the digests differ. It has no padding.
type signature struct {
	call     uint64 // from 1
	kind     callKind
	typ      op.Type
	op       op.Kind
	options  Options
	elemSize uint32
	count    int
	root     int // for NewArray, the block size
	src, dst place
	fields   uint64 // see elem.Info
}

// A place is where a view starts.
type place struct {
	array  uint64
	offset int
}

func (s *signature) String() string { return fmt.Sprintf("call %d (%v)", s.call, s.kind) }

// Digits of pi.
var secrets = [9]uint64{
	0x243f6a8885a308d3, 0x13198a2e03707345, 0xa4093822299f31d1, 0x082efa98ec4e6c89,
	0x452821e638d01377, 0xbe5466cf34e90c6d, 0xc0ac29b7c97c50dd, 0x3f84d5b5b5470917,
	0x9216d5d98979fb1b,
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// digest is never 0, which marks the exchange that follows a mismatch.
func (s *signature) digest() uint64 {
	w, k := view.At[[9]uint64](view.Of(s)), &secrets
	return (mix(w[0]^k[0], w[1]^k[1]) + mix(w[2]^k[2], w[3]^k[3]) + mix(w[4]^k[4], w[5]^k[5]) + mix(w[6]^k[6], w[7]^k[7]) +
		mix(w[8]^k[8], k[0])) | 1
}

// A claim is a rank's signature, with what it takes to put a difference into words.
type claim struct {
	signature
	description [elem.MaxDescription]byte
}

func (c *claim) fieldNames() string { return strings.TrimRight(string(c.description[:]), "\x00") }

// fields are what a mismatch can name, the most telling first.
var fields = []struct {
	name string
	of   func(*claim) string
}{
	{"call number", func(s *claim) string { return strconv.FormatUint(s.call, 10) }},
	{"kind of call", func(s *claim) string { return s.kind.String() }},
	{"type", (*claim).typeName},
	{"make-up of the type", (*claim).fieldNames},
	{"operator", func(s *claim) string { return s.op.String() }},
	{"count", func(s *claim) string { return strconv.Itoa(s.count) }},
	{"layout", (*claim).layoutName},
	{"root", func(s *claim) string { return strconv.Itoa(s.root) }},
	{"array", func(s *claim) string { return fmt.Sprintf("%x", uint32(s.src.array)) }},
	{"other array", func(s *claim) string { return fmt.Sprintf("%x", uint32(s.dst.array)) }},
	{"view's start", func(s *claim) string { return strconv.Itoa(s.src.offset) }},
	{"other view's start", func(s *claim) string { return strconv.Itoa(s.dst.offset) }},
	{"choice of options", func(s *claim) string { return s.options.String() }},
}

func (s *signature) typeName() string {
	if s.typ == op.Opaque {
		return fmt.Sprintf("a type of %d bytes", s.elemSize)
	}
	return s.typ.String()
}

func (s *signature) layoutName() string {
	switch {
	case s.kind != callNewArray:
		return ""
	case s.root == shapeEven:
		return "the default"
	case s.root == shapeLocal:
		return "LocalLen"
	}
	return fmt.Sprintf("BlockSize(%d)", s.root)
}

// A mismatch is a disagreement, in the same words on every rank.
type mismatch struct {
	text  string
	ranks []int
}

func (m *mismatch) Error() string { return m.text }

// diagnose gathers the signatures, once every rank knows that they differ.
func (c *call) diagnose() error {
	c.digest = 0
	mine := claim{signature: c.sig}
	copy(mine.description[:], elem.Describe(c.sig.fields))
	all, err := c.gather(view.Of(&mine))
	if err != nil {
		return err
	}
	signatures := view.As[claim](all)
	for _, field := range fields {
		var values []string
		holders := make(map[string][]int)
		for rank := range signatures {
			value := field.of(&signatures[rank])
			if holders[value] == nil {
				values = append(values, value)
			}
			holders[value] = append(holders[value], rank)
		}
		if len(values) > 1 {
			return describe(&signatures[0].signature, field.name, values, holders)
		}
	}
	return errProtocol
}

// describe lays the fault on all but the largest party, or on all if there is none.
func describe(first *signature, field string, values []string, holders map[string][]int) *mismatch {
	slices.SortStableFunc(values, func(a, b string) int { return len(holders[b]) - len(holders[a]) })
	const mostShown = 8
	var parts []string
	var ranks []int
	for i, value := range values {
		if i < mostShown {
			parts = append(parts, value+" on "+fault.Name(holders[value]))
		}
		if i > 0 || len(holders[value]) == len(holders[values[1]]) {
			ranks = append(ranks, holders[value]...)
		}
	}
	if len(values) > mostShown {
		parts = append(parts, "and so on")
	}
	slices.Sort(ranks)
	return &mismatch{fmt.Sprintf("%v: the %s is %s", first, field, strings.Join(parts, "; ")), ranks}
}
