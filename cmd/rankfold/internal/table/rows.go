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
	switch cells := r.row.cells[:0]; r.separator {
	case noSeparator:
		r.row.cells = append(cells, text)
	case spaces:
		r.row.cells = splitAtSpaces(cells, text)
	default:
		r.row.cells = splitAt(cells, text, r.separator)
	}
}

func splitAtSpaces(cells []string, text string) []string {
	text = strings.Trim(text, " \t")
	start := 0
	for i := range len(text) {
		if text[i] == ' ' || text[i] == '\t' {
			if i > start {
				cells = append(cells, text[start:i])
			}
			start = i + 1
		}
	}
	return append(cells, text[start:])
}

// splitAt marks the separators of 64 bytes at a time, and only then cuts. Its branches thus depend
// on the number of cells and hardly on their lengths, so the processor predicts them.
func splitAt(cells []string, text string, separator byte) []string {
	start := 0
	for at := 0; at < len(text); at += 64 {
		for found := places(text[at:min(at+64, len(text))], separator); found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)
			cells = append(cells, text[start:end])
			start = end + 1
		}
	}
	return append(cells, text[start:])
}

// places returns a bit for each byte of s that is c. There are at most 64.
func places(s string, c byte) (found uint64) {
	if len(s) < 8 {
		for i := range len(s) {
			if s[i] == c {
				found |= 1 << i
			}
		}
		return found
	}
	last := len(s) - 8 // the last word may overlap the one before it
	for at := 0; at < last; at += 8 {
		found |= placesInWord(s[at:], c) << (at & 63)
	}
	return found | placesInWord(s[last:], c)<<(last&63)
}

// placesInWord is places for the first 8 bytes of s.
func placesInWord(s string, c byte) uint64 {
	const ones, low, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	x := binary.LittleEndian.Uint64([]byte(s[:8])) ^ ones*uint64(c)
	zeros := ^(x&low + low | x | low) // the high bit of each byte that is 0
	return zeros * gather >> 56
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
