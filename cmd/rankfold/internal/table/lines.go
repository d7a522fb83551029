package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits, in bytes of UTF-8.
const (
	MaxLine = 1 << 20 // a row or the header, with any line breaks inside quotes
	MaxName = 1 << 10 // the chosen column's name

	maxComments = 128 << 20 // comments and blank lines above the first row of data
)

// A line is one line of text, without its ending.
type line struct {
	number  int // from 1
	text    string
	literal bool // never a comment
	bare    bool // known to hold no quote
}

// A lineReader splits text at LF, CRLF or CR. Its lines are slices of one string for
// each chunk of input, so a line costs no allocation.
type lineReader struct {
	replay  []line    // to be returned first
	source  io.Reader // nil once it has ended
	chunk   []byte
	text    string // read, but not yet returned
	beyond  [4]int // for each byte that find looks for, the length of text from its next place on
	count   int
	skipped line   // the last with something in it that skip dropped
	footer  int    // how many lines at the end are never returned
	held    []line // the latest so many
	utf16   bool
	literal bool // no line is a comment
}

func newLineReader(r io.Reader) (*lineReader, error) {
	raw := bufio.NewReaderSize(r, 64<<10) // the decoder asks for a page at a time
	start, err := raw.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &lineReader{
		source: transform.NewReader(raw, unicode.BOMOverride(transform.Nop)),
		chunk:  make([]byte, 128<<10),
		utf16:  string(start) == "\xff\xfe" || string(start) == "\xfe\xff",
	}, nil
}

// skip drops so many lines.
func (r *lineReader) skip(count int) error {
	for range count {
		l, err := r.next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the input has only %d lines, fewer than --skip %d", r.count, count)
		} else if err != nil {
			return err
		}
		if !isBlank(l.text) && !l.isCommentInAnyTable() {
			r.skipped = l
		}
	}
	return nil
}

// next returns the next line, or io.EOF.
func (r *lineReader) next() (line, error) {
	if len(r.replay) > 0 {
		l := r.replay[0]
		r.replay = r.replay[1:]
		return l, nil
	}
	if r.footer == 0 {
		return r.read()
	}
	for len(r.held) <= r.footer {
		l, err := r.read()
		if err != nil {
			return line{}, err
		}
		r.held = append(r.held, l)
	}
	l := r.held[0]
	r.held = r.held[1:]
	return l, nil
}

func (r *lineReader) read() (line, error) {
	for {
		text, end := r.text, min(r.find(0, '\n'), r.find(1, '\r'), r.find(2, 0))
		switch {
		case end < len(text) && text[end] == 0:
			return line{}, fmt.Errorf("line %d holds a zero byte, so this is not a text table; save it as CSV, in UTF-8 or in UTF-16 with a byte-order mark", r.count+1)
		case end > MaxLine:
			return line{}, fmt.Errorf("line %d is longer than the limit of %d bytes", r.count+1, MaxLine)
		case end+1 >= len(text) && r.source != nil: // one byte more tells CR from CRLF
			if err := r.fill(); err != nil {
				return line{}, err
			}
			continue
		case text == "":
			return line{}, io.EOF
		}
		bare := r.find(3, '"') >= end
		r.text = text[min(end+1, len(text)):]
		if end+1 < len(text) && text[end] == '\r' && text[end+1] == '\n' {
			r.text = r.text[1:]
		}
		r.count++
		return line{r.count, text[:end], r.literal, bare}, nil
	}
}

// find returns the index in the text of c, which always comes with the same k, or the text's length. It searches
// again only once the last place has been passed, so a byte that never comes costs one search for each chunk.
func (r *lineReader) find(k int, c byte) int {
	if r.beyond[k] > len(r.text) {
		r.search(k, c)
	}
	return len(r.text) - r.beyond[k]
}

func (r *lineReader) search(k int, c byte) {
	r.beyond[k] = 0
	if i := strings.IndexByte(r.text, c); i >= 0 {
		r.beyond[k] = len(r.text) - i
	}
}

// fill reads a whole chunk. io.ReadFull would not do: it reports a short last chunk with
// the error that a truncated source returns.
func (r *lineReader) fill() error {
	filled := 0
	for filled < len(r.chunk) && r.source != nil {
		n, err := r.source.Read(r.chunk[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			r.source = nil
		} else if err != nil {
			return err
		}
	}
	r.text += string(r.chunk[:filled])
	r.beyond = [4]int{math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt}
	return nil
}

// peek returns the lines ahead without consuming them: enough to hold the given number
// with something in them, within a few lines' limit of memory. Comments and blank lines
// have a limit of their own.
func (r *lineReader) peek(wanted int) ([]line, error) {
	const lineOverhead = 32
	var lines []line
	for rowBytes, commentBytes := 0, 0; wanted > 0 && rowBytes < 8*MaxLine && commentBytes < maxComments; {
		l, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		blank := isBlank(l.text)
		if !blank && !l.isComment(noSeparator) {
			wanted--
		}
		if blank || l.isCommentInAnyTable() {
			commentBytes += len(l.text) + lineOverhead
		} else {
			rowBytes += len(l.text) + lineOverhead
		}
		lines = append(lines, l)
	}
	r.replay = lines
	return lines, nil
}

// hasUnseen reports whether text follows the lines that peek returned.
func (r *lineReader) hasUnseen() bool { return r.source != nil || r.text != "" }
