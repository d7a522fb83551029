package snapshot

import (
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/elastic/internal/folder"
	"github.com/rankfold/rankfold/elastic/internal/recovery"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// An Item is one named part of the program's state.
type Item = folder.Item

// A Field is what all members must agree on about an item.
type Field struct {
	Name    string
	Type    op.Type
	Size    int    // of an element
	Shape   uint64 // of an element that is no number
	Len     int
	IsArray bool
}

// FieldsOf describes items.
func FieldsOf(items []Item) []Field {
	fields := make([]Field, len(items))
	for i, item := range items {
		e := item.Elem
		fields[i] = Field{Name: item.Name, Type: e.Type, Size: e.Size, Shape: e.Fields, Len: len(item.Bytes) / e.Size}
		if item.Array != nil {
			fields[i].Len, fields[i].IsArray = item.Array.Len(), true
		}
	}
	return fields
}

func (f Field) elem() *elem.Info { return &elem.Info{Type: f.Type, Size: f.Size, Fields: f.Shape} }

func (f Field) String() string {
	element := f.Type.String()
	if f.Type == op.Opaque {
		element = fmt.Sprintf("a type of %d bytes with the fingerprint %x", f.Size, f.Shape)
	}
	if f.IsArray {
		return fmt.Sprintf("an array of %d of %s", f.Len, element)
	}
	return fmt.Sprintf("%d of %s", f.Len, element)
}

// Match returns an ErrMismatch unless a member's fields are those that stand where, as in "in the commit".
// Both are sorted by name.
func Match(mine, theirs []Field, where string) error {
	for i := range max(len(mine), len(theirs)) {
		switch {
		case i == len(mine) || i < len(theirs) && theirs[i].Name < mine[i].Name:
			return fmt.Errorf("%w: %.200q is kept %s, but not here", fault.ErrMismatch, theirs[i].Name, where)
		case i == len(theirs) || theirs[i].Name != mine[i].Name:
			return fmt.Errorf("%w: %.200q is kept here, but not %s", fault.ErrMismatch, mine[i].Name, where)
		case mine[i] != theirs[i]:
			return fmt.Errorf("%w: %.200q is %v here, and %v %s", fault.ErrMismatch, mine[i].Name, mine[i], theirs[i], where)
		}
	}
	return nil
}

// A Plan says where the bytes of a membership's snapshots lie. Each rank owns one run of each array,
// and those runs end to end are its piece. A slot holds all values and slices, and then the pieces of a
// [recovery.Holding].
type Plan struct {
	Fields []Field
	// Bounds has for each array where each rank's run starts, and then its length.
	Bounds [][]int
}

// PlanFor returns the plan that moves the least for these items: an array whose ranks hold one run
// each stays as it lies.
func PlanFor(items []Item, ranks int) *Plan {
	p := &Plan{Fields: FieldsOf(items), Bounds: make([][]int, len(items))}
	for i, item := range items {
		if item.Array == nil {
			continue
		}
		n, l := item.Array.Len(), item.Array.Layout()
		if l.Rows() > 1 {
			l = new(layout.Even(n, ranks))
		}
		p.Bounds[i] = boundsOf(ranks, func(rank int) int { return l.Count(rank, 0, n) })
	}
	return p
}

// EvenPlan returns the plan that shares each array out among the sites that stay.
func EvenPlan(fields []Field, sites []recovery.Site) *Plan {
	var stayers []int
	for rank, site := range sites {
		if site.Stays {
			stayers = append(stayers, rank)
		}
	}
	p := &Plan{Fields: fields, Bounds: make([][]int, len(fields))}
	for i, f := range fields {
		if !f.IsArray {
			continue
		}
		even := layout.Even(f.Len, len(stayers))
		p.Bounds[i] = boundsOf(len(sites), func(rank int) int {
			if place, stays := slices.BinarySearch(stayers, rank); stays {
				return even.Count(place, 0, f.Len)
			}
			return 0
		})
	}
	return p
}

func boundsOf(ranks int, count func(rank int) int) []int {
	bounds := make([]int, ranks+1)
	for rank := range ranks {
		bounds[rank+1] = bounds[rank] + count(rank)
	}
	return bounds
}

// An extent is a range of bytes.
type extent struct{ at, size int }

func (e extent) of(memory []byte) []byte { return memory[e.at : e.at+e.size] }

// alignment suits any element type.
const alignment = 16

// lay returns where each value lies among the values, or each of an owner's runs within its piece, and
// the size of them all.
func (p *Plan) lay(arrays bool, owner int) (extents []extent, size int) {
	extents = make([]extent, len(p.Fields))
	for i, f := range p.Fields {
		if f.IsArray != arrays {
			continue
		}
		n := f.Len
		if arrays {
			n = p.Bounds[i][owner+1] - p.Bounds[i][owner]
		}
		extents[i] = extent{size, n * f.Size}
		size += (n*f.Size + alignment - 1) &^ (alignment - 1)
	}
	return extents, size
}

func (p *Plan) values() ([]extent, int)        { return p.lay(false, 0) }
func (p *Plan) runs(owner int) ([]extent, int) { return p.lay(true, owner) }

// end returns where in a slot these pieces end, if they come first.
func (p *Plan) end(pieces []int) int {
	_, end := p.values()
	for _, owner := range pieces {
		_, size := p.runs(owner)
		end += size
	}
	return end
}
