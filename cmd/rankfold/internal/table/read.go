// Package table reads columns of numbers from delimited or aligned text, as people and
// spreadsheets save it, and writes one. Where a file could mean two things, reading it is
// an error that names the flag that settles it.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/ballast"
)

// batchRows is how many rows [Scan] keeps, so few that their elements stay in cache.
const batchRows = 1 << 14

// A Table is the chosen columns of some rows.
type Table struct {
	Columns []*Column

	// DroppedRow is a line that may be data, and that Options made a header or dropped from the top
	// or the bottom; or 0. Only the last batch has it.
	DroppedRow int

	// With Options.By:
	KeyName string // "" without a header
	Groups
}

// Groups sort rows by a text, their key.
type Groups struct {
	Keys    []string // the distinct ones, in the order of their first rows
	GroupOf []int64  // for each row, the place of its key in Keys
	places  map[string]int64
}

// Add adds a row.
func (g *Groups) Add(key string) {
	place, known := g.places[key]
	if !known {
		if g.places == nil {
			g.places = map[string]int64{}
		}
		key = strings.Clone(key) // or it would keep the text around it in memory
		place = int64(len(g.Keys))
		g.places[key] = place
		g.Keys = append(g.Keys, key)
	}
	g.GroupOf = append(g.GroupOf, place)
}

// Read reads r in one pass. It keeps the chosen columns and a sample of the first lines, not the text.
func Read(r io.Reader, o Options) (whole *Table, err error) {
	err = scan(r, o, math.MaxInt, func(t *Table) error {
		whole = t
		return nil
	})
	return whole, err
}

// Scan is [Read] in bounded memory, without Options.By. It gives visit the rows in batches, at least
// one, each of which lasts until visit returns. An error may follow batches that seemed right.
func Scan(r io.Reader, o Options, visit func(*Table) error) error {
	return scan(r, o, batchRows, visit)
}

func scan(r io.Reader, o Options, batch int, visit func(*Table) error) error {
	if err := o.Validate(); err != nil {
		return err
	}
	ballast.Take() // each chunk of text is garbage soon
	lines, err := newLineReader(r)
	if err != nil {
		return err
	}
	lines.literal, lines.footer = o.Comments == "keep", o.Footer
	if err := lines.skip(o.Skip); err != nil {
		return err
	}
	l, err := findLayout(lines, o)
	if err != nil {
		return err
	}
	return newDataReader(lines, l, o).read(batch, visit)
}

// A dataReader reads the rows below a table's top.
type dataReader struct {
	*layout
	Table
	rows       *rowReader
	skipTotals bool
	seeTotals  bool

	count   int // rows so far
	lastRow string
	labels  labelWatch
}

func newDataReader(lines *lineReader, l *layout, o Options) *dataReader {
	d := &dataReader{layout: l, rows: newRowReader(lines, l.separator)}
	d.skipTotals, d.seeTotals = o.Totals == "skip", o.Totals != "keep" && l.width > 1
	if o.Comments != "skip" {
		d.rows.checkComment = l.checkComment
	}
	for _, i := range l.columns {
		d.Columns = append(d.Columns, newColumn(l.header.cell(i), i, cmp.Or(o.Type, op.Float64), o))
	}
	if l.key >= 0 {
		d.KeyName = l.header.cell(l.key)
	}
	return d
}

func (d *dataReader) read(batch int, visit func(*Table) error) error {
	for {
		r, err := d.rows.next()
		if err != nil {
			if errors.Is(err, io.EOF) {
				break
			}
			return err
		}
		if d.seeTotals && hasTotalsLabel(r) {
			if d.skipTotals {
				continue
			}
			return totalsError(r.number)
		}
		// A batch goes only once another row has come, since the last row may have to be taken back.
		if d.Columns[0].count == batch {
			if err := d.handOver(visit); err != nil {
				return err
			}
		}
		if err := d.add(r); err != nil {
			return err
		}
	}
	if err := d.finish(); err != nil {
		return err
	}
	return visit(&d.Table)
}

func (d *dataReader) handOver(visit func(*Table) error) error {
	err := visit(&d.Table)
	for _, c := range d.Columns {
		if d.seeTotals {
			c.sum.add(c.Type, c.Data)
		}
		c.Data, c.runs, c.count = c.Data[:0], c.runs[:0], 0
	}
	return err
}

func (d *dataReader) add(r *row) error {
	if len(r.cells) != d.width && (!d.skipRemarks || !d.endsInRemark(*r)) {
		return d.widthError(*r)
	}
	if err := d.checkRow(r); err != nil {
		return err
	}
	if d.seeTotals {
		d.labels.see(r.cell(0))
		d.lastRow = r.text
	}
	for _, c := range d.Columns {
		cell := r.cell(c.Number - 1)
		if err := c.addCell(cell, r.number); err != nil {
			return d.cellError(*r, c.Number-1, err)
		}
	}
	d.count++
	if d.key < 0 {
		return nil
	}
	key := r.cell(d.key)
	if !utf8.ValidString(key) {
		return d.errorAt(r.number, d.key, fmt.Errorf("%.40q is in another encoding than UTF-8; save the file as UTF-8", key))
	}
	d.Add(key)
	return nil
}

// finish settles what only the whole table shows.
func (d *dataReader) finish() error {
	isTotal := func(c *Column) bool {
		standsOut := hasSumWord(d.lastRow) || c.Number > 1 && d.labels.unusual && d.count > 2
		return standsOut && c.endsInItsSum()
	}
	if d.seeTotals && slices.ContainsFunc(d.Columns, isTotal) {
		if first := d.Columns[0]; !d.skipTotals {
			return totalsError(first.Line(first.Len() - 1))
		}
		d.dropLastRow()
	}
	for _, c := range d.Columns {
		if err := c.parser.finish(d.layout, c.Number-1, d.rows.lines.utf16); err != nil {
			return err
		}
	}
	d.DroppedRow = d.droppedRow()
	return nil
}

func (t *Table) dropLastRow() {
	for _, c := range t.Columns {
		c.Data = c.Data[:len(c.Data)-c.Type.Size()]
	}
	if last := len(t.GroupOf) - 1; last >= 0 {
		if slices.Index(t.GroupOf, t.GroupOf[last]) == last {
			t.Keys = t.Keys[:len(t.Keys)-1]
		}
		t.GroupOf = t.GroupOf[:last]
	}
}
