// Package npy reads any part of a NumPy .npy file, and writes the header of one.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// Limits on a header.
const (
	MaxHeader     = 64 << 10 // bytes
	MaxDimensions = 64       // as in NumPy
)

// Magic starts every .npy file.
const Magic = "\x93NUMPY"

// ErrNotNPY is in the error for a file that does not start with Magic.
var ErrNotNPY = errors.New("not an .npy file")

// A header says how a file's elements are stored.
type header struct {
	encoding
	shape   []int
	fortran bool
	offset  int64 // of the first element, in bytes
}

// HeaderBytes is the length of what [Header] returns, unless the shape has very many dimensions.
const HeaderBytes = 128

// Header returns the start of a file that holds elements of type t in the given shape. The
// elements follow as they lie in memory, with the last index changing fastest.
func Header(t op.Type, shape ...int) ([]byte, error) {
	if t == op.Opaque || t >= op.TypeCount {
		return nil, errors.New("an .npy file holds only numeric types")
	}
	tuple := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	tuple = "(" + tuple + ")"
	if _, err := parseShape(tuple); err != nil {
		return nil, fmt.Errorf("an .npy file cannot have the shape %.100s", tuple)
	}
	order := "<"
	if t.Size() == 1 {
		order = "|"
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", order+typeCodes[t], tuple)
	const textStart = len(Magic) + 4
	textLength := (textStart+len(text))/HeaderBytes*HeaderBytes + HeaderBytes - textStart
	head := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(textLength))
	return fmt.Appendf(head, "%-*s\n", textLength-1, text), nil
}

func (h *header) count() int {
	count := 1
	for _, n := range h.shape {
		count *= n
	}
	return count
}

// preambleBytes is enough of a file to hold its version and the length of its header's text.
const preambleBytes = 12

var errHeaderCutShort = errors.New("the file ends inside its header")

// parsePreamble returns where the header's text lies, in a file that has the given start.
func parsePreamble(start []byte) (at, length int64, err error) {
	if !bytes.HasPrefix(start, []byte(Magic)) {
		return 0, 0, notNPY(start)
	}
	if len(start) < preambleBytes {
		return 0, 0, errHeaderCutShort
	}
	switch major, minor := start[6], start[7]; {
	case major == 1 && minor == 0:
		at, length = 10, int64(binary.LittleEndian.Uint16(start[8:]))
	case (major == 2 || major == 3) && minor == 0:
		at, length = 12, int64(binary.LittleEndian.Uint32(start[8:]))
	default:
		return 0, 0, fmt.Errorf(".npy version %d.%d is not supported; 1.0, 2.0 and 3.0 are", major, minor)
	}
	if length > MaxHeader {
		return 0, 0, fmt.Errorf("the header has %d bytes; the limit is %d", length, MaxHeader)
	}
	return at, length, nil
}

func readHeader(r io.ReaderAt, size int64) (header, error) {
	start := make([]byte, min(max(size, 0), preambleBytes))
	if err := readFull(r, start, 0); err != nil {
		return header{}, err
	}
	at, length, err := parsePreamble(start)
	if err != nil {
		return header{}, err
	}
	if at+length > size {
		return header{}, errHeaderCutShort
	}
	text := make([]byte, length)
	if err := readFull(r, text, at); err != nil {
		return header{}, err
	}
	h, err := parseHeader(string(text))
	h.offset = at + length
	return h, err
}

func notNPY(start []byte) error {
	switch {
	case len(start) == 0:
		return fmt.Errorf("%w: it is empty", ErrNotNPY)
	case bytes.HasPrefix(start, []byte("PK")):
		return fmt.Errorf("%w: it is a zip archive, such as an .npz; unzip it to get one .npy file for each array", ErrNotNPY)
	case start[0] == 0x80:
		return fmt.Errorf("%w: it is a Python pickle; save the array with numpy.save", ErrNotNPY)
	}
	return ErrNotNPY
}

// entry matches one key and value of the header's Python dictionary. A list is matched
// only by its bracket, since it describes a structured type, which is refused.
var entry = regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([^()]*\)|\[)\s*(,?)\s*`)

func parseHeader(text string) (h header, err error) {
	damaged := fmt.Errorf("the header is damaged: %.100q", strings.TrimSpace(text))
	rest, more := strings.CutPrefix(strings.TrimSpace(text), "{")
	var seen []string
	for more && rest != "}" {
		match := entry.FindStringSubmatch(rest)
		if match == nil || slices.Contains(seen, match[1]) {
			return h, damaged
		}
		switch key, value := match[1], match[2]; {
		case key == "descr" && value == "[":
			err = errors.New("the array has a structured type; save one field of it, as in numpy.save(file, array['field'])")
		case key == "descr" && (value[0] == '\'' || value[0] == '"'):
			h.encoding, err = parseDescr(value[1 : len(value)-1])
		case key == "fortran_order" && (value == "True" || value == "False"):
			h.fortran = value == "True"
		case key == "shape" && value[0] == '(':
			h.shape, err = parseShape(value)
		default:
			err = damaged
		}
		if err != nil {
			return h, err
		}
		seen = append(seen, match[1])
		rest = rest[len(match[0]):]
		more = match[3] == ","
	}
	if rest != "}" || len(seen) != 3 {
		return h, damaged
	}
	return h, nil
}

// parseShape also makes sure that no product of dimensions, in bytes, overflows.
func parseShape(tuple string) ([]int, error) {
	inner := strings.TrimSpace(tuple[1 : len(tuple)-1])
	if inner == "" {
		return nil, nil
	}
	var shape []int
	room := math.MaxInt / 32
	for field := range strings.SplitSeq(strings.TrimSuffix(inner, ","), ",") {
		n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(field), "L")) // Python 2 wrote 3L
		if err != nil || n < 0 || n > room {
			return nil, fmt.Errorf("the header has the impossible shape %.100q", tuple)
		}
		shape = append(shape, n)
		room /= max(n, 1)
		if len(shape) > MaxDimensions {
			return nil, fmt.Errorf("the array has more than %d dimensions", MaxDimensions)
		}
	}
	return shape, nil
}

func readFull(r io.ReaderAt, b []byte, at int64) error {
	n, err := r.ReadAt(b, at)
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the file shrank while it was being read: %w", io.ErrUnexpectedEOF)
	}
	return err
}
