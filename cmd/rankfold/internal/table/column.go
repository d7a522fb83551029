package table

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strconv"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A Column is the elements of one column of a [Table].
type Column struct {
	Name    string // "" without a header
	Number  int    // from 1
	Type    op.Type
	Data    []byte // aligned for Type; NaN where a cell was missing
	Rounded bool   // Type is float64, and could not hold some integer so far

	size        int // of an element
	count       int
	runs        []run
	parser      parser
	marks       []string     // what the user calls missing
	numberMarks []numberMark // those of them that are numbers
	sum         runningSum   // of the batches that have gone
}

// A numberMark matches by its value, since -999 may be written -999.0.
type numberMark struct {
	element []byte
	value   complex128 // since a narrow type rounds other numbers to the same element
}

// A run is a stretch of elements on evenly spaced lines. Most files are a single run.
type run struct{ index, line, step int }

func newColumn(name string, index int, t op.Type, o Options) *Column {
	mark := decimalMarks[o.Decimal]
	c := &Column{Name: name, Number: index + 1, Type: t, size: t.Size(), marks: o.Missing}
	c.parser = parser{elem: t, mark: mark, given: mark != 0, proved: mark != 0}
	for _, text := range o.Missing {
		if decimalMark, proved := markOf(text); proved {
			text, _ = respell(text, decimalMark)
		}
		m := numberMark{element: make([]byte, c.size)}
		if number.Parse(m.element, t, text) == nil && number.Parse(view.Of(&m.value), op.Complex128, text) == nil {
			c.numberMarks = append(c.numberMarks, m)
		}
	}
	return c
}

// Len returns the number of elements.
func (c *Column) Len() int { return len(c.Data) / c.size }

// Line returns the line, from 1, on which the row of element i starts.
func (c *Column) Line(i int) int {
	r := c.runs[sort.Search(len(c.runs), func(k int) bool { return c.runs[k].index > i })-1]
	return r.line + (i-r.index)*r.step
}

// add makes room for the element of a line, and returns it.
func (c *Column) add(lineNumber int) []byte {
	index, end := c.count, len(c.Data)
	if n := len(c.runs); n > 0 && index == c.runs[n-1].index+1 {
		c.runs[n-1].step = lineNumber - c.runs[n-1].line
	} else if n == 0 || lineNumber != c.runs[n-1].line+(index-c.runs[n-1].index)*c.runs[n-1].step {
		c.runs = append(c.runs, run{index: index, line: lineNumber})
	}
	if cap(c.Data)-end < c.size {
		c.Data = slices.Grow(c.Data, max(end, 4096))
	}
	c.count++
	c.Data = c.Data[:end+c.size]
	return c.Data[end:]
}

func (c *Column) addCell(cell string, lineNumber int) error {
	element := c.add(lineNumber)
	if (cell == "" || !isDigit(cell[0])) && isMissing(cell) || slices.Contains(c.marks, cell) {
		return c.setMissing(element)
	}
	if err := c.parser.parse(element, cell, lineNumber); err != nil {
		return err
	}
	for _, m := range c.numberMarks {
		if bytes.Equal(m.element, element) && m.value == c.valueOf(cell) {
			return c.setMissing(element)
		}
	}
	if len(cell) > 15 && c.Type == op.Float64 && !c.Rounded { // every shorter integer fits
		c.Rounded = isRoundedInteger(cell, *view.At[float64](element))
	}
	return nil
}

// valueOf returns, in the widest type, a cell that has just been parsed.
func (c *Column) valueOf(cell string) (value complex128) {
	wide := c.parser
	wide.elem = op.Complex128
	_ = wide.parse(view.Of(&value), cell, 0) // what fits the column's type fits this one
	return value
}

func (c *Column) setMissing(element []byte) error {
	if c.Type.IsInteger() {
		return fmt.Errorf("the value is missing, and %v has no NaN to stand for it; use --type float64", c.Type)
	}
	return number.Parse(element, c.Type, "NaN")
}

func isRoundedInteger(cell string, value float64) bool {
	if -1<<53 < value && value < 1<<53 {
		return false
	}
	exact, err := strconv.ParseInt(cell, 10, 64)
	return err == nil && (value == 1<<63 || int64(value) != exact)
}
