// Package table reads one column of numbers from delimited or aligned text, as people and
// spreadsheets save it, and writes one. Where a file could mean two things, reading it is
// an error that names the flag that settles it.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// A Column is what Read found.
type Column struct {
	Name    string // "" without a header
	Number  int    // from 1
	Type    op.Type
	Data    []byte // the elements, aligned for Type
	Missing int    // cells that were empty, NA or NaN, and are NaN in Data

	runs []run
}

// A run is a stretch of elements on evenly spaced lines. Most files are a single run.
type run struct{ index, line, step int }

// Len returns the number of elements.
func (c *Column) Len() int { return len(c.Data) / c.Type.Size() }

// Line returns the line, from 1, on which the row of element i starts.
func (c *Column) Line(i int) int {
	r := c.runs[sort.Search(len(c.runs), func(k int) bool { return c.runs[k].index > i })-1]
	return r.line + (i-r.index)*r.step
}

// add makes room for the element of a line, and returns it.
func (c *Column) add(lineNumber int) []byte {
	index, size := c.Len(), c.Type.Size()
	if n := len(c.runs); n > 0 && index == c.runs[n-1].index+1 {
		c.runs[n-1].step = lineNumber - c.runs[n-1].line
	} else if n == 0 || lineNumber != c.runs[n-1].line+(index-c.runs[n-1].index)*c.runs[n-1].step {
		c.runs = append(c.runs, run{index: index, line: lineNumber})
	}
	if cap(c.Data)-len(c.Data) < size {
		c.Data = slices.Grow(c.Data, max(len(c.Data), 4096))
	}
	c.Data = c.Data[:len(c.Data)+size]
	return c.Data[index*size:]
}

// Read reads one column of r, in one pass. It keeps the column and a sample of the first
// lines, not the text.
func Read(r io.Reader, o Options) (*Column, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	lines, err := newLineReader(r)
	if err != nil {
		return nil, err
	}
	lines.literal = o.Comments == "keep"
	for range o.Skip {
		if _, err := lines.next(); errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("the input has only %d lines, fewer than --skip %d", lines.count, o.Skip)
		} else if err != nil {
			return nil, err
		}
	}
	l, err := findLayout(lines, o)
	if err != nil {
		return nil, err
	}
	rows := newRowReader(lines, l.separator)
	if o.Comments != "skip" {
		rows.checkComment = l.checkComment
	}
	return readData(rows, l, o)
}

func readData(rows *rowReader, l *layout, o Options) (*Column, error) {
	c := &Column{Name: l.header.cell(l.column), Number: l.column + 1, Type: cmp.Or(o.Type, op.Float64)}
	mark := decimalMarks[o.Decimal]
	p := parser{elem: c.Type, mark: mark, given: mark != 0, proved: mark != 0}
	watchTotals := o.Totals != "keep" && l.width > 1
	var labels labelWatch
	var lastRow string
	for {
		r, err := rows.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if watchTotals && hasTotalsLabel(r) {
			if o.Totals == "skip" {
				continue
			}
			return nil, totalsError(r.number)
		}
		if err := l.checkRow(r); err != nil {
			return nil, err
		}
		labels.see(r.cell(0))
		lastRow = r.text
		if err := c.addCell(&p, r.cell(l.column), r.number); err != nil {
			return nil, l.errorAt(r.number, adviseOnTop(err, l, c.Len()-1))
		}
	}
	standsOut := hasSumWord(lastRow) || l.column > 0 && labels.unusual && c.Len() > 2
	if watchTotals && standsOut && c.endsInItsSum() {
		if o.Totals != "skip" {
			return nil, totalsError(c.Line(c.Len() - 1))
		}
		c.Data = c.Data[:len(c.Data)-c.Type.Size()]
	}
	if err := p.finish(l, rows.lines.utf16); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Column) addCell(p *parser, cell string, lineNumber int) error {
	element := c.add(lineNumber)
	switch {
	case cell != "" && isDigit(cell[0]), !isMissing(cell):
		return p.parse(element, cell, lineNumber)
	case c.Type.IsInteger():
		return fmt.Errorf("the value is missing, and %v has no NaN to stand for it; use --type float64", c.Type)
	}
	c.Missing++
	return number.Parse(element, c.Type, "NaN")
}

// adviseOnTop adds the way out for a word in row i of the data, if only text lies above it.
func adviseOnTop(err error, l *layout, i int) error {
	switch {
	case !errors.Is(err, number.ErrSyntax) || i >= len(l.data):
		return err
	case i == 0 && l.header.cells == nil:
		return fmt.Errorf("%w; if this line is the header, use --header yes", err)
	case slices.ContainsFunc(l.data[:i], func(r row) bool { return isValue(r.cell(0)) }), l.data[i].has(isValue):
		return err
	}
	return fmt.Errorf("%w%s", err, l.skipAdvice(l.data[i].number))
}
