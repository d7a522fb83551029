package table

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// WriteHeader writes the first line of a one-column CSV file. A name that a spreadsheet
// would take for a formula, or Read for data, gets an apostrophe in front. Control
// characters become spaces, and a name beyond MaxName is cut short.
func WriteHeader(w io.Writer, name string) error {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\uffff' {
			return ' '
		}
		return r
	}, name)
	name = strings.ToValidUTF8(name[:min(len(name), MaxName-1)], "")
	name = cmp.Or(strings.TrimSpace(name), "value")
	if !isName(name) || startsFormula(name) || declaredSeparator(name) != 0 {
		name = "'" + name
	}
	// encoding/csv would leave semicolons and spaces bare, which other readers split at.
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }) {
		name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	_, err := io.WriteString(w, name+"\n")
	return err
}

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?(e[+-]\d+)?$`)

func startsFormula(cell string) bool { return strings.IndexAny(cell, "=+-@") == 0 }

// Defuse puts an apostrophe before a cell that a spreadsheet would run as a formula.
func Defuse(cell string) string {
	if startsFormula(cell) && !negativeNumber.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

// WriteValues writes elements of type t, one a line, and may be called again for more.
// Read with the same type gives back the same bits, but every NaN as the canonical one.
func WriteValues(w io.Writer, t op.Type, data []byte) error {
	out := bufio.NewWriterSize(w, 64<<10)
	for element := range slices.Chunk(data, t.Size()) {
		if _, err := out.Write(append(number.Append(out.AvailableBuffer(), t, element), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}
