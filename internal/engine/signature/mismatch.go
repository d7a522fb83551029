package signature

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
)

// A Claim is a rank's signature, with what it takes to put a difference into words.
type Claim struct {
	Signature
	description [elem.MaxDescription]byte // of the type's fields
}

// Claim returns what a rank with this signature tells the others after a mismatch.
func (s *Signature) Claim() *Claim {
	c := &Claim{Signature: *s}
	copy(c.description[:], elem.Describe(s.Fields))
	return c
}

// fields are what a mismatch can name, the most telling first.
var fields = []struct {
	name string
	of   func(*Claim) string
}{
	{"call number", func(c *Claim) string { return strconv.FormatUint(c.Call, 10) }},
	{"kind of call", func(c *Claim) string { return c.Kind.String() }},
	{"type", (*Claim).TypeName},
	{"make-up of the type", func(c *Claim) string { return strings.TrimRight(string(c.description[:]), "\x00") }},
	{"operator", func(c *Claim) string { return c.Op.String() }},
	{"count", func(c *Claim) string { return strconv.Itoa(c.Count) }},
	{"layout", (*Claim).layoutName},
	{"matrix", (*Claim).matrixName},
	{"type of the keys, indices or offsets", keyed(func(c *Claim) string { return op.Type(c.Root).String() })},
	{"width or the length of a segment", keyed(func(c *Claim) string { return strconv.Itoa(c.Root >> 8) })},
	{"root", func(c *Claim) string { return strconv.Itoa(c.Root) }},
	{"array", func(c *Claim) string { return fmt.Sprintf("%x", uint32(c.Src.Array)) }},
	{"plan or lock", func(c *Claim) string {
		if c.Kind != Fetch && c.Kind != FreePlan && c.Kind != FreeLock {
			return ""
		}
		return fmt.Sprintf("%x", uint32(c.Dst.Array))
	}},
	{"list of quantiles", func(c *Claim) string {
		if c.Kind != Quantiles {
			return ""
		}
		return fmt.Sprintf("%d long with the digest %x", c.Dst.Offset, c.Dst.Array)
	}},
	{"other array", func(c *Claim) string { return fmt.Sprintf("%x", uint32(c.Dst.Array)) }},
	{"view's start", func(c *Claim) string { return strconv.Itoa(c.Src.Offset) }},
	{"other view's start", func(c *Claim) string { return strconv.Itoa(c.Dst.Offset) }},
	{"array of offsets", keyed(func(c *Claim) string { return fmt.Sprintf("%x", uint32(c.Fields)) })},
	{"choice of options", func(c *Claim) string { return c.Options.String() }},
	{"signature", func(c *Claim) string { return fmt.Sprintf("%x", c.Digest()) }}, // if nothing above shows it
}

// keyed makes a field that only some kinds of call have.
func keyed(of func(*Claim) string) func(*Claim) string {
	return func(c *Claim) string {
		if int(c.Kind) >= len(kinds) || !c.Kind.Has(Keyed) {
			return ""
		}
		return of(c)
	}
}

func (c *Claim) layoutName() string {
	switch {
	case c.Kind != NewArray:
		return ""
	case c.Root == EvenLayout:
		return "the default"
	case c.Root == LocalLayout:
		return "LocalLen"
	case c.Root < LocalLayout:
		return fmt.Sprintf("WholeRows(%d)", LocalLayout-c.Root)
	}
	return fmt.Sprintf("BlockSize(%d)", c.Root)
}

func (c *Claim) matrixName() string {
	if c.Kind != Transpose {
		return ""
	}
	both, widthBits := c.Root>>6, c.Root&63
	return fmt.Sprintf("%d rows with a width of %d", both>>widthBits, both&(1<<widthBits-1))
}

// A Mismatch is a disagreement, in the same words on every rank.
type Mismatch struct {
	Text  string
	Ranks []int // those at fault
}

func (m *Mismatch) Error() string { return m.Text }

// Compare names the first field in which the ranks' claims differ. It returns nil if there is none.
func Compare(claims []Claim) *Mismatch {
	for _, field := range fields {
		var values []string
		holders := make(map[string][]int)
		for rank := range claims {
			value := field.of(&claims[rank])
			if holders[value] == nil {
				values = append(values, value)
			}
			holders[value] = append(holders[value], rank)
		}
		if len(values) > 1 {
			return describe(&claims[0].Signature, field.name, values, holders)
		}
	}
	return nil
}

// describe lays the fault on all but the largest party, or on all if there is none.
func describe(first *Signature, field string, values []string, holders map[string][]int) *Mismatch {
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
	return &Mismatch{fmt.Sprintf("%v: the %s is %s", first, field, strings.Join(parts, "; ")), ranks}
}
