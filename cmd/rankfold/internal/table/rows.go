package table

import (
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"
)

// A row is the cells of a line, or of several if a quoted cell holds line breaks.
// Cells keep their surrounding space.
type row struct {
	line
	cells []string
}

// cell returns cell i without surrounding space, or "" if the row is shorter.
func (r *row) cell(i int) string {
	if i >= len(r.cells) {
		return ""
	}
	cell := r.cells[i]
	if cell != "" && isGraphic(cell[0]) && isGraphic(cell[len(cell)-1]) {
		return cell
	}
	return strings.TrimSpace(cell)
}

func isGraphic(c byte) bool { return '!' <= c && c <= '~' }

// extent returns the number of cells up to the last that is not empty.
func (r *row) extent() int {
	n := len(r.cells)
	for n > 0 && r.cell(n-1) == "" {
		n--
	}
	return n
}

// has reports whether any cell passes the test.
func (r *row) has(test func(cell string) bool) bool {
	for i := range r.cells {
		if test(r.cell(i)) {
			return true
		}
	}
	return false
}

func (r *row) countValues() (count int) {
	for i := range r.cells {
		if isValue(r.cell(i)) {
			count++
		}
	}
	return count
}

func isBlank(text string) bool {
	return text == "" || !isDigit(text[0]) && text[0] != '-' && strings.TrimLeft(text, " \t,;|\u00a0\x1a") == ""
}

// A rowReader splits lines into cells, and passes over blank rows and comments.
// Only rows with a quoted cell take the slower way through encoding/csv.
type rowReader struct {
	lines        *lineReader
	separator    byte
	row          row
	quoted       *csv.Reader
	feed         feed
	checkComment func(line) error // may be nil
}

func newRowReader(lines *lineReader, separator byte) *rowReader {
	r := &rowReader{lines: lines, separator: separator, feed: feed{lines: lines, spaced: separator == spaces}}
	r.quoted = csv.NewReader(&r.feed)
	r.quoted.Comma = rune(separator)
	if separator == noSeparator {
		r.quoted.Comma = '\uffff' // not a character, so never found
	}
	r.quoted.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	r.quoted.FieldsPerRecord = -1
	r.quoted.ReuseRecord = true
	return r
}

// next returns the next row, which lasts until the next call, or io.EOF.
func (r *rowReader) next() (*row, error) {
	for {
		l, err := r.lines.next()
		if err != nil {
			return nil, err
		}
		if isBlank(l.text) {
			continue
		}
		if l.text[0] <= '#' && l.isComment(r.separator) {
			if r.checkComment != nil {
				if err := r.checkComment(l); err != nil {
					return nil, err
				}
			}
			continue
		}
		r.row.line = l
		r.split(l.text)
		if l.bare || !r.row.has(func(cell string) bool { return strings.HasPrefix(cell, `"`) }) {
			return &r.row, nil
		}
		r.feed.start(l.text)
		cells, err := r.quoted.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			err = bad.Err
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w; mend the quotes, or check --separator", l.number, err)
		}
		// A lone "" is how writers tell a missing value from a blank line.
		if quoted := (row{l, cells}); len(cells) == 1 || quoted.extent() > 0 {
			return &quoted, nil
		}
	}
}

func (r *rowReader) split(text string) {
	cells, start := r.row.cells[:0], 0
	switch r.separator {
	case noSeparator:
	case spaces:
		text = strings.Trim(text, " \t")
		for i := range len(text) {
			if text[i] == ' ' || text[i] == '\t' {
				if i > start {
					cells = append(cells, text[start:i])
				}
				start = i + 1
			}
		}
	default:
		at := 0
		for ; at+8 <= len(text); at += 8 {
			for found := matches(text[at:], r.separator); found != 0; found &= found - 1 {
				end := at + bits.TrailingZeros64(found)/8
				cells, start = append(cells, text[start:end]), end+1
			}
		}
		for ; at < len(text); at++ {
			if text[at] == r.separator {
				cells, start = append(cells, text[start:at]), at+1
			}
		}
	}
	r.row.cells = append(cells, text[start:])
}

// matches returns the high bit of each of the first 8 bytes of s that is c.
func matches(s string, c byte) uint64 {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	x := binary.LittleEndian.Uint64([]byte(s[:8])) ^ ones*uint64(c)
	return ^(x&low + low | x | low)
}

// A feed hands encoding/csv one line at a time, so that it takes no more than one row.
type feed struct {
	lines  *lineReader
	spaced bool
	unread []byte
	buffer []byte
	size   int // of the row so far
}

func (f *feed) start(text string) {
	f.size = 0
	f.offer(text)
}

func (f *feed) offer(text string) {
	f.size += len(text) + 1
	if f.spaced {
		text = strings.ReplaceAll(text, "\t", " ")
	}
	f.buffer = append(append(f.buffer[:0], strings.TrimRight(text, " ")...), '\n')
	f.unread = f.buffer
}

func (f *feed) Read(p []byte) (int, error) {
	if len(f.unread) == 0 {
		l, err := f.lines.next()
		if errors.Is(err, io.EOF) {
			return 0, errors.New("a quote is never closed")
		} else if err != nil {
			return 0, err
		}
		if f.size+len(l.text) > MaxLine {
			return 0, fmt.Errorf("a quote is not closed within the limit of %d bytes", MaxLine)
		}
		f.offer(l.text)
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}
