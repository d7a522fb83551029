package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The top of a table is any number of titles, a header, and perhaps a rule of dashes.
// Dropping a row of data by mistake would silently change the result, so titles are
// dropped only above a header, and a row that could be either is an error.

const headerAdvice = "use --header yes or --header no"

// findHeader divides the sample's rows into the top and the data.
func (l *layout) findHeader(rows []row, o Options) {
	l.data = rows
	if o.Header == "no" {
		return
	}
	at := l.namedRow(rows, o.Column)
	if at < 0 {
		at = slices.IndexFunc(rows, func(r row) bool { return !l.isTitle(r) })
		if at < 0 || !l.fits(rows[at]) || o.Header != "yes" && !isHeader(rows[at]) {
			at = -1
		}
	}
	if o.Header == "yes" && (at < 0 || rows[at].has(isValue) && l.fits(rows[0]) && rows[0].extent() > 1) {
		at = 0
	}
	if at < 0 {
		return
	}
	l.header, l.top, l.data = rows[at], rows[at].number, rows[at+1:]
	if strings.Contains(l.header.text, `"`) {
		l.top += strings.Count(strings.Join(l.header.cells, ""), "\n")
	}
	if len(l.data) > 0 && isRule(l.data[0]) {
		l.top, l.data = l.data[0].number, l.data[1:]
	}
}

// namedRow returns the row that holds the column name that the user gave, or -1.
func (l *layout) namedRow(rows []row, name string) int {
	if _, isPosition := l.position(name); isPosition || name == "" {
		return -1
	}
	titled := true // only titles lie above
	for i, r := range rows {
		named := r.has(func(cell string) bool { return sameName(cell, name) })
		if named && l.fits(r) && (r.extent() > 1 || l.used == 1) && (titled || isHeader(r)) {
			return i
		}
		if isValue(r.cell(0)) {
			break
		}
		titled = titled && l.isTitle(r)
	}
	return -1
}

// fits reports whether r has a cell for each column, give or take empty ones at the end.
func (l *layout) fits(r row) bool {
	return r.cells != nil && len(r.cells) >= l.used && r.extent() <= l.width
}

// isTitle reports whether r is text that does not span the table. Spreadsheets pad a
// title with empty cells.
func (l *layout) isTitle(r row) bool {
	if isValue(r.cell(0)) {
		return false
	}
	padded := r.cell(0) != "" && 2*r.extent() <= l.used && !r.has(isValue)
	return !l.fits(r) || padded || isRule(r)
}

func isHeader(r row) bool { return r.has(isName) && !r.has(isValue) }

func isRule(r row) bool {
	return strings.Trim(r.text, "-=_+:|,; \t") == "" && (strings.Contains(r.text, "---") || strings.Contains(r.text, "==="))
}

// eraseBanners blanks the long rows of # that frame a file's opening comments. Further
// down, such a row is a spreadsheet's number that did not fit its cell.
func eraseBanners(sample []line) {
	for i, ln := range sample {
		if len(ln.text) >= 20 && strings.Trim(ln.text, "#-=* ") == "" && ln.text[0] == '#' {
			sample[i].text = ""
		} else if !isBlank(ln.text) && !ln.isComment(noSeparator) {
			return
		}
	}
}

// skipAdvice suggests how to pass over a preamble that includes the given line, if the
// sample ends in an unbroken stretch of values below it.
func (l *layout) skipAdvice(lineNumber int) string {
	i := len(l.data)
	for i > 0 && (l.data[i-1].has(isValue) || l.data[i-1].has(isMissing)) && len(l.data[i-1].cells) == len(l.data[len(l.data)-1].cells) {
		i--
	}
	if i == len(l.data) || l.data[i].number <= lineNumber {
		return ""
	}
	start := l.data[i].number
	return fmt.Sprintf("; if the numbers start on line %d, use --skip %d, or less to keep a header above them", start, start-1)
}

// findCommentedHeader takes names from a comment just above the data, where
// numpy.savetxt puts them.
func (l *layout) findCommentedHeader(sample []line) {
	i := slices.IndexFunc(sample, func(ln line) bool { return ln.number == l.data[0].number-1 })
	if i < 0 || !sample[i].isComment(l.separator) {
		return
	}
	bare := line{number: sample[i].number, text: strings.TrimLeft(sample[i].text, "# ")}
	if rows := splitSample([]line{bare}, l.separator); len(rows) == 1 && len(rows[0].cells) == l.width {
		l.header = rows[0]
	}
}

// checkTop refuses a first row of data that could be a title or a header.
func (l *layout) checkTop(o Options) error {
	if l.header.cells != nil || o.Header == "no" {
		return nil
	}
	first, rest := l.data[0], l.data[1:]
	if !l.fits(first) {
		return fmt.Errorf("line %d is neither the header nor a row of %d cells: %.60q; check --separator and --decimal%s",
			first.number, l.width, first.text, l.skipAdvice(first.number))
	}
	if l.width == 1 || len(rest) == 0 {
		return nil
	}
	doubtful := isNumbering(first) && !isNumbering(rest[0])
	for i := range first.cells {
		// A word that comes again further down is a label in the data.
		cell := first.cell(i)
		if isName(cell) || i == 0 && cell == "" {
			doubtful = doubtful || !slices.ContainsFunc(rest, func(r row) bool { return r.cell(i) == cell })
		}
	}
	if doubtful {
		return fmt.Errorf("line %d could be a header or data: %.60q; %s, or --skip %d if it is a title", first.number, first.text, headerAdvice, first.number)
	}
	return nil
}

// isNumbering reports whether r counts up from 0 or through years, as names of columns do.
func isNumbering(r row) bool {
	start, err := strconv.Atoi(r.cell(0))
	for i := range r.cells {
		if r.cell(i) != strconv.Itoa(start+i) {
			return false
		}
	}
	return err == nil && (start == 0 || 1900 <= start && start <= 2100)
}

// passesForData reports whether r has the table's shape, and a value in the chosen column.
func (l *layout) passesForData(r row) bool { return l.fits(r) && isValue(r.cell(l.column)) }

// checkTitles refuses to drop, as a title, a row that would pass for data.
func (l *layout) checkTitles(rows []row) error {
	for _, r := range rows {
		if r.number < l.header.number && l.passesForData(r) {
			return fmt.Errorf("line %d looks like data, but lies above the header on line %d: %.60q; use --skip %d to drop all above the header",
				r.number, l.header.number, r.text, l.header.number-1)
		}
	}
	return nil
}

// checkHeader refuses a guessed header that could be data with a gap or a slip in the
// chosen column.
func (l *layout) checkHeader(o Options) error {
	name := l.header.cell(l.column)
	if len(name) > MaxName {
		return fmt.Errorf("line %d: the name of column %d is longer than the limit of %d bytes", l.header.number, l.column+1, MaxName)
	}
	if l.header.cells == nil || l.header.number > l.top || o.Header == "yes" || sameName(name, o.Column) {
		return nil
	}
	first := l.header.cell(0)
	if !isName(name) || first != "" && isDigit(first[0]) {
		return fmt.Errorf("line %d could be a header or data: %.60q; %s", l.header.number, l.header.text, headerAdvice)
	}
	return nil
}
