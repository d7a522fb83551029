package table

import (
	"cmp"
	"errors"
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
func (l *layout) findHeader(sample []line, rows []row, o Options) error {
	l.data = rows
	at, err := l.headerRow(sample, rows, o)
	if err != nil {
		return err
	}
	if at < 0 {
		if o.Units > 0 {
			return errors.New("--units drops rows below a header, and none was found")
		}
		return nil
	}
	l.header = rows[at]
	last := at
	if last+1 < len(rows) && isRule(rows[last+1]) {
		last++
	}
	l.unitRows = rows[last+1 : min(last+1+o.Units, len(rows))]
	last += len(l.unitRows)
	if last+1 < len(rows) && o.Units > 0 && isRule(rows[last+1]) {
		last++
	}
	l.top, l.data = rows[last].number, rows[last+1:]
	if strings.Contains(rows[last].text, `"`) {
		l.top += strings.Count(strings.Join(rows[last].cells, ""), "\n")
	}
	return nil
}

// headerRow returns the index of the header among rows, or -1.
func (l *layout) headerRow(sample []line, rows []row, o Options) (int, error) {
	if o.Header == "no" {
		return -1, nil
	}
	for _, name := range o.names() {
		if at := l.namedRow(rows, name); at >= 0 {
			return at, nil
		}
	}
	at := slices.IndexFunc(rows, func(r row) bool { return !l.isTitle(r) })
	if at > 0 && l.standsOverRowNames(rows[at-1], rows[at:]) {
		return at - 1, l.widenHeader(&rows[at-1], o)
	}
	if at < 0 || !l.fits(rows[at]) || o.Header != "yes" && !isHeader(rows[at]) {
		at = -1
	}
	if o.Header == "yes" && (at < 0 || rows[at].has(isValue) && l.fits(rows[0]) && rows[0].extent() > 1) {
		at = 0
	}
	if at == 0 && rows[0].has(isValue) && l.checkTop(o) == nil && isHeader(l.commentAbove(rows[0], sample)) {
		return -1, nil // the header that the user means is that comment
	}
	return at, nil
}

// standsOverRowNames reports whether header lacks just the first cell, and the rows below start
// with their names, as R writes a table.
func (l *layout) standsOverRowNames(header row, below []row) bool {
	if len(header.cells) != l.width-1 || !isHeader(header) || !below[0].has(isValue) {
		return false
	}
	if isName(below[0].cell(0)) && isNumbering(row{cells: below[0].cells[1:]}) {
		return false // a title, above a header of years
	}
	if strings.HasPrefix(header.text, `"`) && strings.HasPrefix(below[0].text, `"`) {
		return true
	}
	for i, r := range below {
		if name := r.cell(0); !isName(name) && name != strconv.Itoa(i+1) {
			return false
		}
	}
	return l.separator != ',' // or the extra cell may be half of a number
}

// widenHeader gives a header above row names the cell that it lacks, if the user vouches for it.
func (l *layout) widenHeader(header *row, o Options) error {
	named := header.has(func(cell string) bool { return o.hasName(cell) })
	if !named && o.Header != "yes" {
		return fmt.Errorf("line %d is one cell short of the rows below it: %.60q; if it is a header above row names, as R writes, use --header yes, and if it is a title, --skip %d",
			header.number, header.text, header.number)
	}
	header.cells = slices.Insert(header.cells, 0, "")
	return nil
}

// namedRow returns the row that holds the column name that the user gave, or -1.
func (l *layout) namedRow(rows []row, name string) int {
	if _, isPosition := l.position(name); isPosition || name == "" {
		return -1
	}
	titled := true // only titles lie above
	for i, r := range rows {
		named := r.has(func(cell string) bool { return SameName(cell, name) })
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

// commentAbove returns the comment just above r if it has a cell for each column, as the names that
// numpy.savetxt writes do. Otherwise it returns a row without cells.
func (l *layout) commentAbove(r row, sample []line) row {
	i := slices.IndexFunc(sample, func(ln line) bool { return ln.number == r.number-1 })
	if i < 0 || !sample[i].isComment(l.separator) {
		return row{}
	}
	bare := line{number: sample[i].number, text: strings.TrimLeft(sample[i].text, "# ")}
	if rows := splitSample([]line{bare}, l.separator); len(rows) == 1 && len(rows[0].cells) == l.width {
		return rows[0]
	}
	return row{}
}

// checkTop refuses a first row of data that could be a title or a header.
func (l *layout) checkTop(o Options) error {
	if l.header.cells != nil || o.Header == "no" {
		return nil
	}
	first, rest := l.data[0], l.data[1:]
	if !l.fits(first) {
		advice := "check --separator and --decimal"
		// A short header may show that commas lie inside the numbers below it.
		if l.separator != ',' || len(first.cells) == 1 || !isHeader(first) {
			advice = cmp.Or(l.skipAdvice(first.number), advice)
		}
		return fmt.Errorf("line %d is neither the header nor a row of %d cells: %.60q; %s", first.number, l.width, first.text, advice)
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
		return fmt.Errorf("line %d could be a header or data: %.60q; %s", first.number, first.text, headerAdvice)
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

// passesForData reports whether r has the table's shape, and a value in a chosen column.
func (l *layout) passesForData(r row) bool {
	return l.fits(r) && slices.ContainsFunc(l.columns, func(i int) bool { return isValue(r.cell(i)) })
}

// checkTitles refuses to drop, as a title, a row that would pass for data.
func (l *layout) checkTitles(rows []row) error {
	for _, r := range rows {
		if r.number < l.header.number && l.passesForData(r) {
			return fmt.Errorf("line %d looks like data, but lies above the header on line %d: %.60q; if it is data, move the header to the top, and if it only describes the table, use --skip %d to drop all above the header",
				r.number, l.header.number, r.text, l.header.number-1)
		}
	}
	return nil
}

// checkHeader refuses a guessed header that could be data with a gap or a slip in a
// chosen column.
func (l *layout) checkHeader(o Options) error {
	for _, column := range l.columns {
		if err := l.checkName(column, o); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) checkName(column int, o Options) error {
	name := l.header.cell(column)
	if len(name) > MaxName {
		return fmt.Errorf("line %d: the name of column %d is longer than the limit of %d bytes", l.header.number, column+1, MaxName)
	}
	if l.header.cells == nil || l.header.number > l.top || o.Header == "yes" || o.hasName(name) {
		return nil
	}
	first := l.header.cell(0)
	if isGapWord(name) {
		return l.errorAt(l.header.number, column, fmt.Errorf("%.40q is not a name; %s", name, missingAdvice(name)))
	}
	if !isName(name) || first != "" && isDigit(first[0]) {
		return fmt.Errorf("line %d could be a header or data: %.60q; %s", l.header.number, l.header.text, headerAdvice)
	}
	return nil
}
