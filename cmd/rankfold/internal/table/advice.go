package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/rankfold/rankfold/internal/arith/number"
)

// People follow advice without checking it. So a flag that drops lines is offered only after a
// look at every line that it would drop, and only if none of them may be data.

// mayBeData reports whether r starts as the rows of data do, with a number or a date, or has
// their shape, or has a number or a gap where they have a number.
func (l *layout) mayBeData(r row) bool {
	model, first := l.model, r.cell(0)
	holdsData := func(cell string) bool { return cell != "" && !isName(cell) }
	if len(r.cells) == len(model.cells) {
		return r.has(holdsData)
	}
	if !isName(model.cell(0)) {
		return holdsData(first) && !isRule(r)
	}
	for i := range model.cells {
		if isValue(model.cell(i)) && holdsData(r.cell(i)) {
			return true
		}
	}
	return false
}

// dataStart returns the first row of the sample that may be data, or -1. Above a rule of dashes, prose that
// merely starts with a number does not count, unless a row of the table's width is up there too.
func (l *layout) dataStart() int {
	// A short table may have fewer rows than its preamble, so rows count by how much of them is numbers.
	width, weights := 0, map[int]float64{}
	for _, r := range l.data {
		n := len(r.cells)
		share := float64(r.countValues()) / float64(n)
		weights[n] += share * share
		if weights[n] > weights[width] {
			width = n
		}
	}
	start := slices.IndexFunc(l.data, func(r row) bool { return len(r.cells) == width && r.has(isValue) })
	for i := start - 1; i >= 0 && !isRule(l.data[i]); i-- {
		if l.mayBeData(l.data[i]) {
			start = i
		}
	}
	return start
}

// skipAdvice says how to pass over a preamble that includes the given line, or returns "".
func (l *layout) skipAdvice(lineNumber int) string {
	start := l.dataStart()
	if start < 0 || l.data[start].number <= lineNumber {
		return ""
	}
	first := l.data[start].number
	if l.header.cells != nil && l.header.number <= l.top && start == 1 && isHeader(l.data[0]) {
		return fmt.Sprintf("if the numbers start on line %d, use --units %d", first, l.units+1)
	}
	return fmt.Sprintf("if the numbers start on line %d, use --skip %d, or less to keep a header above them", first, first-1)
}

// footerAdvice says how to drop r and all below it, or returns "". It reads on.
func (d *dataReader) footerAdvice(r row) string {
	if d.count == 0 || d.mayBeData(r) {
		return ""
	}
	for range sampleLines {
		next, err := d.rows.next()
		if errors.Is(err, io.EOF) {
			return fmt.Sprintf("if the table ends above this line, use --footer %d", d.rows.lines.count-r.number+1)
		}
		if err != nil || d.mayBeData(*next) {
			break
		}
	}
	return ""
}

// endsInRemark reports whether r is a row of data with words after it. Its numbers must stand
// where those of other rows do, or a separator inside a cell may have pushed them along.
func (l *layout) endsInRemark(r row) bool {
	for i := range r.cells {
		cell := r.cell(i)
		wanted := i < l.width && isValue(l.model.cell(i))
		if !isMissing(cell) && !slices.Contains(l.marks, cell) && isValue(cell) != wanted {
			return false
		}
	}
	return len(r.cells) > l.width
}

// widthError is for a row that has too few or too many cells.
func (d *dataReader) widthError(r row) error {
	advice := "if a remark follows its last column, use --remarks skip"
	if !d.endsInRemark(r) {
		advice = cmp.Or(d.skipAdvice(r.number), d.footerAdvice(r), "mend it, or check --separator and --decimal")
	}
	return fmt.Errorf("line %d has %d cells where other rows have %d: %.60q; %s", r.number, len(r.cells), d.width, r.text, advice)
}

// cellError places the error of a cell, and adds the way past a word among the numbers.
func (d *dataReader) cellError(r row, column int, err error) error {
	if !errors.Is(err, number.ErrSyntax) {
		return d.errorAt(r.number, column, err)
	}
	cell := r.cell(column)
	var advice string
	switch {
	case isGapWord(cell) && d.count == 0 && d.header.cells == nil && d.width == 1:
		advice = missingAdvice(cell) + ", and if it names the column, --header yes"
	case isGapWord(cell) && d.count == 0 && d.top > 0 && d.header.number == d.top && !strings.ContainsFunc(r.text, unicode.IsNumber):
		advice = fmt.Sprintf("%s, and if the line holds units, --units 1", missingAdvice(cell))
	case isGapWord(cell):
		advice = missingAdvice(cell)
	case d.count == 0 && d.header.cells == nil:
		advice = cmp.Or(d.skipAdvice(r.number), "if this line is the header, use --header yes")
	case d.width == 1:
		advice = cmp.Or(d.skipAdvice(r.number), d.footerAdvice(r))
	default:
		advice = d.skipAdvice(r.number)
	}
	if advice == "" && !strings.ContainsFunc(cell, unicode.IsNumber) && len(cell) <= 40 {
		advice = missingAdvice(cell)
	}
	if advice != "" {
		err = fmt.Errorf("%w; %s", err, advice)
	}
	return d.errorAt(r.number, column, err)
}

func missingAdvice(cell string) string {
	if strings.ContainsAny(cell, " \t\"'`$&*?!#;<>()[]{}|\\~") { // ready for a shell
		cell = "'" + strings.ReplaceAll(cell, "'", `'\''`) + "'"
	}
	return "if it marks a missing value, use --missing " + cell
}
