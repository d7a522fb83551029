package table

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// splitSample returns the rows of a sample. It passes over a row with bad quotes, which
// may only have been cut off; reading the file reports it.
func splitSample(sample []line, separator byte) []row {
	var rows []row
	reader := newRowReader(&lineReader{replay: sample}, separator)
	for {
		r, err := reader.next()
		if errors.Is(err, io.EOF) {
			return rows
		} else if err == nil {
			rows = append(rows, row{r.line, slices.Clone(r.cells)})
		}
	}
}

// declaredSeparator returns the separator of a line like Excel's "sep=;", or 0.
func declaredSeparator(text string) byte {
	text = strings.Trim(text, `"`)
	if len(text) >= 5 && strings.EqualFold(text[:4], "sep=") && isBlank(text[5:]) {
		return separators[text[4:5]]
	}
	return 0
}

// guessSeparator returns the first candidate that finds values in more than half as many
// rows as the best does. Those least likely to occur inside a cell come first.
func guessSeparator(sample []line, decimalMark byte) byte {
	candidates := []byte{'\t', ';', '|', ',', noSeparator, spaces}
	if decimalMark == ',' {
		candidates = []byte{'\t', ';', '|', noSeparator, spaces, ','}
	}
	scores := make([]int, len(candidates))
	for i, separator := range candidates {
		for _, r := range splitSample(sample, separator) {
			splits := len(r.cells) > 1 || separator == noSeparator && !strings.Contains(r.cell(0), " ")
			if splits && r.has(isValue) {
				scores[i]++
			}
		}
	}
	best := slices.Max(scores)
	for i, separator := range candidates {
		if 2*scores[i] > best && (separator != '\t' || !alignedWithTabs(sample)) {
			return separator
		}
	}
	if best > 0 {
		return spaces
	}
	for _, separator := range candidates[:4] {
		if rows := splitSample(sample, separator); len(rows) > 0 && len(rows[len(rows)-1].cells) > 1 {
			return separator
		}
	}
	return noSeparator
}

// alignedWithTabs reports whether tabs only follow commas or semicolons, as padding.
func alignedWithTabs(sample []line) bool {
	tabs, padding := 0, 0
	for _, l := range sample {
		tabs += strings.Count(l.text, "\t")
		padding += strings.Count(l.text, ",\t") + strings.Count(l.text, ";\t")
	}
	return tabs == padding
}

// commasMayBeMarks reports whether every comma of the rows could lie inside a number,
// as in "1,5" or "north 1,234".
func commasMayBeMarks(rows []row) bool {
	for _, r := range rows {
		for word := range strings.FieldsSeq(r.text) {
			if strings.Contains(word, ",") && (word[0] == ',' || !isNumberWith(word, ',') && !isNumberWith(word, '.')) {
				return false
			}
		}
	}
	return len(rows) > 0
}
