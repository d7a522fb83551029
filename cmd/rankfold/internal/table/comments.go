package table

import (
	"fmt"
	"strings"
)

// isComment tells comments from data that starts with #, such as "#1,5" and "#N/A".
func (ln line) isComment(separator byte) bool {
	text := strings.TrimLeft(ln.text, " ")
	if ln.literal || text == "" || text[0] != '#' {
		return false
	}
	if text == "#" || strings.HasPrefix(strings.TrimLeft(text, "#"), " ") {
		return true
	}
	return strings.ToUpper(text) != text && (separator == spaces || strings.IndexByte(text, separator) < 0)
}

// isCommentInAnyTable reports whether ln is a comment whatever the separator turns out to be.
func (ln line) isCommentInAnyTable() bool {
	return ln.isComment(',') && ln.isComment(';') && ln.isComment('\t') && ln.isComment('|')
}

// errTooManyComments is for a sample that filled up before it showed any data.
func errTooManyComments(sample []line) error {
	return fmt.Errorf("no data starts in the first %d lines, which is past the limit on comments and blank lines; remove them", sample[len(sample)-1].number)
}

func commentError(ln line) error {
	return fmt.Errorf("line %d could be a comment or data: %.60q; use --comments skip to leave comments out, or --comments keep to read them as rows", ln.number, ln.text)
}

// checkComment refuses a comment that would pass for a row of data.
func (l *layout) checkComment(ln line) error {
	ln.literal = true
	for _, r := range splitSample([]line{ln}, l.separator) {
		// Spaces split an opening "# seed 42" into what only looks like cells.
		opening := l.top == 0 && r.cell(0) == "#" && ln.number < l.data[0].number
		if !opening && l.passesForData(r) {
			return commentError(ln)
		}
	}
	return nil
}

// checkOnlyComments refuses a table without data if comments with numbers stand in its
// place, since no row shows what data would look like.
func (l *layout) checkOnlyComments(sample []line, o Options) error {
	if len(l.data) > 0 || o.Comments == "skip" {
		return nil
	}
	for _, ln := range sample {
		if ln.number > l.top && ln.isComment(l.separator) && strings.ContainsAny(ln.text, "0123456789") {
			return commentError(ln)
		}
	}
	return nil
}
