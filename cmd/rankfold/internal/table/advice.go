package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rankfold/rankfold/internal/arith/number"
)

// People follow advice without checking it. So a flag that drops lines is offered only after a
// look at every line that it would drop, and only if none of them may be data.

// mayBeData reports whether r starts as the rows of data do, with a number or a date, or has
// their shape, or has a number or a gap where they have a number.
func (l *layout) mayBeData(r row) bool {
	model, first := l.model, r.cell(0)
	if len(r.cells) == len(model.cells) {
		return r.has(holdsData) || r.has(hidesNumber)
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

func holdsData(cell string) bool { return cell != "" && !isName(cell) }

// hidesNumber reports whether cell may be a number that cannot be read, as "about 5" or "５".
func hidesNumber(cell string) bool {
	_, afterWord, _ := strings.Cut(cell, " ")
	return isAmount(afterWord) || strings.IndexFunc(cell, unicode.IsNumber) == 0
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

// droppedRow is for [Table.DroppedRow]. With it, a caller can see that advice on one file does not suit another.
func (d *dataReader) droppedRow() int {
	if d.passesForData(d.header) {
		return d.header.number
	}
	lines := d.rows.lines
	dropped := slices.Concat(splitSample([]line{lines.skipped}, d.separator), d.unitRows, splitSample(lines.held, d.separator))
	if i := slices.IndexFunc(dropped, d.mayBeData); i >= 0 {
		return dropped[i].number
	}
	return 0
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
	case d.count == 0 && !slices.ContainsFunc(d.data, func(r row) bool { return holdsData(r.cell(column)) }):
		advice = "the column starts with words alone, so check --column and --separator"
	case d.count == 0 && d.header.cells == nil:
		advice = cmp.Or(d.skipAdvice(r.number), "if this line is the header, use --header yes")
	case d.width == 1:
		advice = cmp.Or(d.skipAdvice(r.number), d.footerAdvice(r))
	default:
		advice = d.skipAdvice(r.number)
	}
	if advice == "" && mayBeMark(cell) {
		advice = missingAdvice(cell)
	}
	if advice != "" {
		err = fmt.Errorf("%w; %s", err, advice)
	}
	return d.errorAt(r.number, column, err)
}

// mayBeMark reports whether cell is a short text without a digit, which can be printed and typed.
func mayBeMark(cell string) bool {
	return len(cell) <= 40 && utf8.ValidString(cell) &&
		!strings.ContainsFunc(cell, func(r rune) bool { return unicode.IsNumber(r) || !unicode.IsGraphic(r) })
}

func missingAdvice(cell string) string {
	if strings.ContainsAny(cell, " \"'`$&*?!#;<>()[]{}|\\~") { // ready for a shell
		cell = "'" + strings.ReplaceAll(cell, "'", `'\''`) + "'"
	}
	return "if it marks a missing value, use --missing " + cell
}
