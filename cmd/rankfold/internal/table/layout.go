package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// sampleLines is how many lines, besides blank ones and comments, show a file's layout.
const sampleLines = 1000

// A layout is what the top of a file says about the rest.
type layout struct {
	separator byte
	guessed   bool  // the separator was guessed, not given
	width     int   // cells in a row of data
	used      int   // cells up to the last that any row of the sample fills
	header    row   // without cells if there is none
	data      []row // the sample's rows of data
	top       int   // the last line before the data
	column    int   // the chosen column, from 0
	unseen    []int // columns with only gaps so far, which could still rival a guessed one
}

// findLayout looks at the lines ahead, and consumes those above the data.
func findLayout(lines *lineReader, o Options) (*layout, error) {
	sample, err := lines.peek(sampleLines)
	if err != nil {
		return nil, err
	}
	l := &layout{separator: separators[o.Separator]}
	if len(sample) > 0 && declaredSeparator(sample[0].text) != 0 {
		if l.separator == 0 {
			l.separator = declaredSeparator(sample[0].text)
		}
		l.top, sample = sample[0].number, sample[1:]
	}
	eraseBanners(sample)
	l.guessed = l.separator == 0
	if l.guessed {
		l.separator = guessSeparator(sample, decimalMarks[o.Decimal])
	}
	rows := splitSample(sample, l.separator)
	if len(rows) == 0 {
		if _, err := newRowReader(&lineReader{replay: sample}, l.separator).next(); !errors.Is(err, io.EOF) {
			return nil, err
		}
		if lines.hasUnseen() {
			return nil, errTooManyComments(sample)
		}
		return nil, cmp.Or(l.checkOnlyComments(sample, o), errors.New("the input holds no rows"))
	}
	l.measure(rows)
	l.findHeader(rows, o)
	if err := l.checkOnlyComments(sample, o); err != nil {
		return nil, err
	}
	if l.guessed && l.separator == ',' && !l.fits(l.header) && o.Column != "2" && commasMayBeMarks(l.valueRows()) {
		r := l.valueRows()[0]
		return nil, fmt.Errorf("line %d: the commas in %.40q may separate columns or lie inside numbers; use --separator comma for columns, --decimal comma for decimal commas, or --separator none --decimal point for thousands", r.number, r.text)
	}
	if err := l.checkTop(o); err != nil {
		return nil, err
	}
	if l.header.cells == nil && o.Header != "no" {
		l.findCommentedHeader(sample)
	}
	if err := l.chooseColumn(o.Column); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.checkTitles(rows), l.checkHeader(o)); err != nil {
		return nil, err
	}
	lines.replay = slices.DeleteFunc(lines.replay, func(ln line) bool { return ln.number <= l.top })
	return l, nil
}

// measure takes the width from the commonest row with a value in it.
func (l *layout) measure(rows []row) {
	l.width = len(rows[len(rows)-1].cells)
	counts := map[int]int{}
	for _, r := range rows {
		if n := len(r.cells); r.has(isValue) {
			counts[n]++
			if counts[n] > counts[l.width] {
				l.width = n
			}
		}
	}
	for _, r := range rows {
		if len(r.cells) == l.width {
			l.used = max(l.used, r.extent())
		}
	}
}

func (l *layout) valueRows() []row {
	return slices.DeleteFunc(slices.Clone(l.data), func(r row) bool { return !r.has(isValue) })
}

// chooseColumn takes a number as a position if there is such a column, and else as a name.
func (l *layout) chooseColumn(wanted string) error {
	if wanted == "" {
		return l.guessColumn()
	}
	if n, ok := l.position(wanted); ok {
		l.column = n - 1
		return nil
	}
	var all, exact, alike []int
	for i := range l.width {
		all = append(all, i)
		if name := l.header.cell(i); name == wanted {
			exact = append(exact, i)
		} else if sameName(name, wanted) {
			alike = append(alike, i)
		}
	}
	if exact != nil {
		alike = exact
	}
	switch {
	case len(alike) > 1:
		return fmt.Errorf("several columns are named %q: %s; give --column a number", wanted, l.list(alike))
	case len(alike) == 1:
		l.column = alike[0]
		return nil
	case l.header.cells == nil:
		return fmt.Errorf("there is no column %q: the file has no header, so give --column a number from 1 to %d", wanted, l.width)
	}
	return fmt.Errorf("there is no column %q; line %d has %s", wanted, l.header.number, l.list(all))
}

func (l *layout) position(wanted string) (int, bool) {
	n, err := strconv.Atoi(wanted)
	return n, err == nil && 1 <= n && n <= l.width
}

func (l *layout) guessColumn() error {
	var numeric []int
	for i := range l.width {
		if slices.ContainsFunc(l.data, func(r row) bool { return isAmount(r.cell(i)) }) {
			numeric = append(numeric, i)
		} else if !slices.ContainsFunc(l.data, func(r row) bool { return !isMissing(r.cell(i)) }) {
			l.unseen = append(l.unseen, i)
		}
	}
	switch {
	case len(numeric) > 1:
		return l.severalColumns(numeric)
	case len(numeric) == 1:
		l.column = numeric[0]
	case l.width > 1:
		return errors.New("no column starts with numbers; choose one with --column, or check --separator and --skip")
	default:
		l.unseen = nil
	}
	return nil
}

func (l *layout) severalColumns(numeric []int) error {
	return fmt.Errorf("several columns hold numbers: %s; choose one with --column", l.list(numeric))
}

// list names columns for a message.
func (l *layout) list(columns []int) string {
	const most = 50
	var labels []string
	for _, i := range columns[:min(len(columns), most)] {
		label := strconv.Itoa(i + 1)
		if name := l.header.cell(i); name != "" {
			label += fmt.Sprintf(" (%.60q)", name)
		}
		labels = append(labels, label)
	}
	if len(columns) > most {
		labels = append(labels, fmt.Sprintf("and %d more", len(columns)-most))
	}
	return strings.Join(labels, ", ")
}

// errorAt places err in the chosen column of a line.
func (l *layout) errorAt(lineNumber int, err error) error {
	return fmt.Errorf("line %d, column %s: %w", lineNumber, l.list([]int{l.column}), err)
}

// checkRow refuses a row whose cells may have slipped into the wrong columns.
func (l *layout) checkRow(r row) error {
	switch {
	case len(r.cells) != l.width:
		return fmt.Errorf("line %d has %d cells where other rows have %d: %.60q; mend it, or check --separator, --decimal and --skip", r.number, len(r.cells), l.width, r.text)
	case l.guessed && l.separator == noSeparator && strings.Contains(r.cell(0), " ") && isNumber(r.cell(0)):
		return fmt.Errorf("line %d: the space in %.40q may separate columns or group thousands; use --separator space or --separator none", r.number, r.text)
	case l.header.cells != nil && r.extent() > len(l.header.cells):
		return fmt.Errorf("line %d has %d cells, but the header on line %d has %d; check --separator, --decimal and --skip", r.number, r.extent(), l.header.number, len(l.header.cells))
	}
	for _, i := range l.unseen {
		if isAmount(r.cell(i)) {
			return l.severalColumns([]int{min(i, l.column), max(i, l.column)})
		}
	}
	return nil
}
