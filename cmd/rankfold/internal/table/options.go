package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// Options choose columns and settle what a file leaves open. The zero value reads the
// only numeric column as float64. Errors name each field as the flag of the same name,
// and the strings hold what the user typed; "" and "auto" leave the choice to Read.
type Options struct {
	Columns   []string // each a name, or a number from 1
	By        string   // likewise: the column whose cells are the rows' keys
	Type      op.Type  // Opaque stands for Float64
	Separator string   // comma, semicolon, tab, pipe, space or none; or the character
	Decimal   string   // point or comma; or the character
	Header    string   // yes or no
	Totals    string   // skip or keep: what to do with rows that look like totals
	Comments  string   // skip or keep: what to do with comments that look like rows
	Remarks   string   // skip: what to do with words after a row's last column
	Missing   []string // further marks of a missing value
	Skip      int      // lines to drop from the top, whatever they hold
	Units     int      // rows to drop below the header
	Footer    int      // lines to drop from the bottom
}

// NeedText reports whether any option is set that only a text can have.
func (o Options) NeedText() bool {
	return o.Separator+o.Decimal+o.Header+o.Totals+o.Comments+o.Remarks != "" || o.Missing != nil || max(o.Skip, o.Units, o.Footer) > 0
}

// names returns all that the user calls columns by.
func (o Options) names() []string {
	if o.By == "" {
		return o.Columns
	}
	return append(slices.Clip(o.Columns), o.By)
}

func (o Options) hasName(cell string) bool {
	return slices.ContainsFunc(o.names(), func(name string) bool { return SameName(cell, name) })
}

// Two separators are not quite characters.
const (
	spaces      = ' '  // any run of spaces and tabs
	noSeparator = '\n' // one cell a line
)

var (
	separators = map[string]byte{
		"comma": ',', "semicolon": ';', "tab": '\t', "pipe": '|', "space": spaces, "none": noSeparator,
		",": ',', ";": ';', "\t": '\t', `\t`: '\t', "|": '|', " ": spaces,
	}
	decimalMarks = map[string]byte{"point": '.', "comma": ',', ".": '.', ",": ','}
)

// Choices lists the words that each flag takes.
var Choices = map[string][]string{
	"separator": {"auto", "comma", "semicolon", "tab", "pipe", "space", "none"},
	"decimal":   {"auto", "point", "comma"},
	"header":    {"auto", "yes", "no"},
	"totals":    {"auto", "skip", "keep"},
	"comments":  {"auto", "skip", "keep"},
	"remarks":   {"auto", "skip"},
}

// Validate reports options that are wrong whatever the file holds. Read calls it too.
func (o Options) Validate() error {
	for _, flag := range []struct {
		name, value string
		isAlias     bool
	}{
		{"separator", o.Separator, separators[o.Separator] != 0},
		{"decimal", o.Decimal, decimalMarks[o.Decimal] != 0},
		{"header", o.Header, false},
		{"totals", o.Totals, false},
		{"comments", o.Comments, false},
		{"remarks", o.Remarks, false},
	} {
		if flag.value != "" && !flag.isAlias && !slices.Contains(Choices[flag.name], flag.value) {
			return fmt.Errorf("unknown --%s %q; choose from %s", flag.name, flag.value, strings.Join(Choices[flag.name], ", "))
		}
	}
	if o.Skip < 0 {
		return fmt.Errorf("--skip %d is negative", o.Skip)
	}
	if min(o.Units, o.Footer) < 0 || max(o.Units, o.Footer) > sampleLines {
		return fmt.Errorf("--units and --footer take a number from 0 to %d", sampleLines)
	}
	if o.Type >= op.TypeCount {
		return fmt.Errorf("unknown %v", o.Type)
	}
	return nil
}
