package table

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

var totalsLabels = []string{"total", "totals", "subtotal", "grand total", "sum", "mean", "average"}

// sumWords mark a total only beside a value that is one, for they are also in names such
// as "Total Recall" and "Somme".
var sumWords = strings.Fields(`total totals subtotal sum overall totale totales totaal totalt totali
	summe gesamt gesamtsumme gesamtergebnis ergebnis insgesamt somme somma suma summa soma som
	razem celkem összesen yhteensä toplam итого итог всего сумма 合計 総計 總計 合计 总计 합계`)

func hasSumWord(text string) bool {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(sumWords, word) })
}

func totalsError(lineNumber int) error {
	return fmt.Errorf("line %d looks like a row of totals; use --totals skip to leave such rows out, or --totals keep to read them as data", lineNumber)
}

// hasTotalsLabel reports whether the first thing in r is a word such as "Total".
// Further along, those words are often categories of ordinary data, but "Subtotal" is not.
func hasTotalsLabel(r *row) bool {
	const subtotal = "subtotal"
	for _, cell := range r.cells {
		if len(cell) >= len(subtotal) && !isDigit(cell[len(cell)-1]) && strings.EqualFold(strings.TrimSpace(cell), subtotal) {
			return true
		}
	}
	if first := r.cells[0]; first != "" && isDigit(first[len(first)-1]) { // as most rows start, and no such word ends
		return false
	}
	for i := range r.cells {
		if label := strings.TrimSuffix(r.cell(i), ":"); label != "" {
			const suffix = " total" // as in a spreadsheet's subtotals
			return len(label) > len(suffix) && strings.EqualFold(label[len(label)-len(suffix):], suffix) ||
				!isDigit(label[0]) && slices.ContainsFunc(totalsLabels, func(s string) bool {
					return len(s) == len(label) && strings.EqualFold(s, label)
				})
		}
	}
	return false
}

// A labelWatch notices when a row starts unlike every row above it: with nothing, or
// with a word below numbers or dates. Totals in any language do.
type labelWatch struct {
	sawEmpty, sawWord bool
	unusual           bool // the latest row started unlike those above it
}

func (w *labelWatch) see(label string) {
	empty := label == ""
	word := !empty && !isDigit(label[0])
	w.unusual = empty && !w.sawEmpty || word && !w.sawWord
	w.sawEmpty, w.sawWord = w.sawEmpty || empty, w.sawWord || word
}

// A runningSum is the latest element of a column, and the sum of those before it.
type runningSum struct{ sum, last float64 }

func (s *runningSum) add(t op.Type, elements []byte) {
	buffer := make([]float64, 1024)
	for chunk := range slices.Chunk(elements, len(buffer)*t.Size()) {
		if number.Convert(view.Bytes(buffer), op.Float64, chunk, t) != nil {
			s.sum = math.NaN()
		}
		sum, last := s.sum, s.last
		for _, v := range buffer[:len(chunk)/t.Size()] {
			if !math.IsNaN(last) {
				sum += last
			}
			last = v
		}
		s.sum, s.last = sum, last
	}
}

// endsInItsSum reports whether the last element is, to the digits that a spreadsheet
// shows, the sum of the others.
func (c *Column) endsInItsSum() bool {
	s := c.sum
	s.add(c.Type, c.Data)
	return math.Abs(s.last-s.sum) < 1e-3*math.Abs(s.sum)
}
