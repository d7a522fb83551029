package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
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
	unitRows  []row // those that Options.Units drops
	data      []row // the sample's rows of data
	top       int   // the last line before the data
	model     row   // a typical one of them
	columns   []int // those chosen, from 0
	key       int   // the column of Options.By, or -1
	unseen    []int // columns with only gaps so far, which could still rival a guessed one

	// From the options:
	marks       []string
	units       int
	skipRemarks bool
}

// findLayout looks at the lines ahead, and consumes those above the data.
func findLayout(lines *lineReader, o Options) (*layout, error) {
	sample, err := lines.peek(sampleLines)
	if err != nil {
		return nil, err
	}
	l := &layout{separator: separators[o.Separator], key: -1, marks: o.Missing, units: o.Units, skipRemarks: o.Remarks == "skip"}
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
	spellGaps(rows, o.Missing)
	l.measure(rows)
	if err := l.findHeader(sample, rows, o); err != nil {
		return nil, err
	}
	if err := l.checkOnlyComments(sample, o); err != nil {
		return nil, err
	}
	if l.guessed && l.separator == ',' && !l.fits(l.header) && !slices.Contains(o.Columns, "2") && o.By == "" && commasMayBeMarks(l.valueRows()) {
		r := l.valueRows()[0]
		return nil, fmt.Errorf("line %d: the commas in %.40q may separate columns or lie inside numbers; use --separator comma for columns, --decimal comma for decimal commas, or --separator none --decimal point for thousands", r.number, r.text)
	}
	if err := l.checkTop(o); err != nil {
		return nil, err
	}
	if l.header.cells == nil && o.Header != "no" {
		l.header = l.commentAbove(l.data[0], sample)
	}
	if err := l.chooseColumns(o); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.checkTitles(rows), l.checkHeader(o)); err != nil {
		return nil, err
	}
	lines.replay = slices.DeleteFunc(lines.replay, func(ln line) bool { return ln.number <= l.top })
	return l, nil
}

// spellGaps writes the user's marks of a missing value as NA, so that they count as data.
func spellGaps(rows []row, marks []string) {
	for _, r := range rows {
		for i := range r.cells {
			if slices.Contains(marks, r.cell(i)) {
				r.cells[i] = "NA"
			}
		}
	}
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
			if r.countValues() >= l.model.countValues() {
				l.model = r
			}
		}
	}
}

func (l *layout) valueRows() []row {
	return slices.DeleteFunc(slices.Clone(l.data), func(r row) bool { return !r.has(isValue) })
}

func (l *layout) chooseColumns(o Options) (err error) {
	if o.By != "" {
		if l.key, err = l.find(o.By, "--by"); err != nil {
			return err
		}
	}
	if len(o.Columns) == 0 {
		return l.guessColumn()
	}
	l.columns = make([]int, len(o.Columns))
	for i, wanted := range o.Columns {
		if l.columns[i], err = l.find(wanted, "--column"); err != nil {
			return err
		}
	}
	return nil
}

// find takes a number as a position if there is such a column, and else as a name.
func (l *layout) find(wanted, flag string) (int, error) {
	if n, ok := l.position(wanted); ok {
		return n - 1, nil
	}
	var all, exact, alike []int
	for i := range l.width {
		all = append(all, i)
		if name := l.header.cell(i); name == wanted {
			exact = append(exact, i)
		} else if SameName(name, wanted) {
			alike = append(alike, i)
		}
	}
	if exact != nil {
		alike = exact
	}
	switch {
	case len(alike) > 1:
		return 0, fmt.Errorf("several columns are named %q: %s; give %s a number", wanted, l.list(alike), flag)
	case len(alike) == 1:
		return alike[0], nil
	case l.header.cells == nil:
		return 0, fmt.Errorf("there is no column %q: the file has no header, so give %s a number from 1 to %d", wanted, flag, l.width)
	case !utf8.ValidString(l.header.text):
		return 0, fmt.Errorf("no column is named %q in UTF-8, but line %d is in another encoding, such as Latin-1; save the file as UTF-8, or give %s a number: %s",
			wanted, l.header.number, flag, l.list(all))
	}
	return 0, fmt.Errorf("there is no column %q; line %d has %s", wanted, l.header.number, l.list(all))
}

func (l *layout) position(wanted string) (int, bool) {
	n, err := strconv.Atoi(wanted)
	return n, err == nil && 1 <= n && n <= l.width
}

func (l *layout) guessColumn() error {
	var numeric []int
	for i := range l.width {
		if i == l.key {
			continue
		}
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
		l.columns = numeric
	case l.width > 1:
		return errors.New("no column starts with numbers; choose one with --column, or check --separator")
	default:
		l.columns, l.unseen = []int{0}, nil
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

// errorAt places err in a cell.
func (l *layout) errorAt(lineNumber, column int, err error) error {
	return fmt.Errorf("line %d, column %s: %w", lineNumber, l.list([]int{column}), err)
}

// checkRow refuses a row whose cells may have slipped into the wrong columns.
func (l *layout) checkRow(r *row) error {
	switch {
	case l.guessed && l.separator == noSeparator && strings.IndexByte(r.text, ' ') >= 0 && strings.Contains(r.cell(0), " ") && isNumber(r.cell(0)):
		return fmt.Errorf("line %d: the space in %.40q may separate columns or group thousands; use --separator space or --separator none", r.number, r.text)
	case l.header.cells != nil && len(l.header.cells) < l.width && r.extent() > len(l.header.cells):
		return fmt.Errorf("line %d has %d cells, but the header on line %d has %d; check --separator and --decimal", r.number, r.extent(), l.header.number, len(l.header.cells))
	}
	for _, i := range l.unseen {
		if isAmount(r.cell(i)) {
			return l.severalColumns([]int{min(i, l.columns[0]), max(i, l.columns[0])})
		}
	}
	return nil
}
