package table

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isMissing(cell string) bool {
	return cell == "" || cell == "NA" || len(cell) <= 4 && strings.EqualFold(strings.TrimLeft(cell, "+-"), "nan")
}

// isNumber reports whether cell is a number of any type, with either decimal mark.
func isNumber(cell string) bool { return isNumberWith(cell, '.') || isNumberWith(cell, ',') }

func isNumberWith(cell string, mark byte) bool {
	if cell == "" || len(cell) > 2*number.MaxText {
		return false
	}
	var value [16]byte
	plain, ok := respell(cell, mark)
	return ok && !errors.Is(number.Parse(value[:], op.Complex128, plain), number.ErrSyntax)
}

// hasImaginaryPart is for a cell that is a number.
func hasImaginaryPart(cell string) bool {
	cell = strings.ToLower(strings.TrimRight(cell, ") "))
	return strings.HasSuffix(cell, "i") || strings.HasSuffix(cell, "j")
}

// isValue reports whether cell can only be data: a number, or a spelt-out gap.
func isValue(cell string) bool { return cell == "NA" || isNumber(cell) }

// isAmount reports whether cell is a number, perhaps with a currency or percent sign.
func isAmount(cell string) bool {
	return isNumber(strings.TrimFunc(cell, func(r rune) bool {
		return r == '%' || unicode.IsSpace(r) || unicode.Is(unicode.Sc, r)
	}))
}

// gapWords are what other programs write for a missing or failed value.
var gapWords = []string{"n/a", "#n/a", "null", "none", "nil", "missing", "error", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "-", "--", "?", "."}

func isGapWord(cell string) bool { return slices.Contains(gapWords, strings.ToLower(cell)) }

// isName reports whether cell could name a column and is unlike data, which dates and
// mistyped numbers are not.
func isName(cell string) bool {
	bare := strings.TrimLeft(cell, "+-−.,<>~($€£ ")
	return cell != "" && (bare == "" || !isDigit(bare[0])) && !isValue(cell) && !isGapWord(cell)
}

// SameName compares column names, whatever their case and spacing. An underscore is a space.
func SameName(a, b string) bool {
	tidy := func(name string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimLeft(name, "'# "), "_", " ")), " ")
	}
	return a == b || tidy(a) != "" && strings.EqualFold(tidy(a), tidy(b))
}

var typography = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "’", "'")

// respell rewrites a number that uses the given decimal mark as number.Parse wants it.
// Digits before the mark may be grouped in threes, by the other mark, a space or an
// apostrophe. It reports false if the marks are not where a number's would be.
func respell(cell string, mark byte) (string, bool) {
	if strings.ContainsFunc(cell, func(r rune) bool { return r > unicode.MaxASCII }) {
		cell = typography.Replace(cell)
	}
	other := '.' + ',' - mark
	start := len(cell) - len(strings.TrimLeft(cell, "+-"))
	end := skipDigits(cell, start)
	if end < len(cell) && (cell[end] == other || cell[end] == ' ' || cell[end] == '\'') {
		if end == start || end > start+3 || cell[start] == '0' {
			return "", false
		}
		group := cell[end : end+1]
		for strings.HasPrefix(cell[end:], group) {
			if skipDigits(cell, end+1) != end+4 {
				return "", false
			}
			end += 4
		}
		if end < len(cell) && cell[end] != mark {
			return "", false
		}
		cell = strings.ReplaceAll(cell[:end], group, "") + cell[end:]
	}
	if strings.IndexByte(cell, other) >= 0 || strings.HasSuffix(cell, ",") {
		return "", false
	}
	return strings.ReplaceAll(cell, ",", "."), true
}

func skipDigits(s string, i int) int {
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return i
}
