package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

const decimalAdvice = "use --decimal point or --decimal comma"

// A parser reads one column's numbers, and learns their decimal mark on the way.
//
// 1.5 and 1.234,5 prove which mark is the decimal one. 1,234 proves nothing: it is read
// with a decimal comma for now, and is an error unless the rest of the file agrees.
type parser struct {
	elem   op.Type
	mark   byte // 0 until a cell has one
	given  bool // the user gave the mark
	proved bool
	groups bool // a cell has proved that the other mark groups thousands
	first  line // the first cell with a mark
}

func (p *parser) parse(dst []byte, cell string, lineNumber int) error {
	plainMark := p.mark == '.' || strings.IndexByte(cell, '.') < 0
	if plainMark && (p.proved || p.mark == 0) && number.Parse(dst, p.elem, cell) == nil {
		return nil
	}
	if !p.given {
		if err := p.learn(cell, lineNumber); err != nil {
			return err
		}
	}
	err := number.ErrSyntax
	if plain, ok := respell(cell, max(p.mark, ',')); ok {
		err = number.Parse(dst, p.elem, plain)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, number.ErrSyntax) && isNumber(cell) && isNumberWith(cell, '.') != isNumberWith(cell, ','):
		return fmt.Errorf("%.40q is not a number with the decimal mark %q; check --decimal", cell, p.mark)
	case errors.Is(err, number.ErrSyntax) && isNumber(cell) && !hasImaginaryPart(cell): // a complex type would read (4) as 4
		return fmt.Errorf("%.40q is in parentheses; if that makes it negative, write it with a minus sign", cell)
	case errors.Is(err, number.ErrSyntax) && isNumber(cell):
		return fmt.Errorf("%.40q is not a real number; use --type complex128", cell)
	case errors.Is(err, number.ErrFraction) && !p.proved:
		return fmt.Errorf("%w; if its mark groups thousands, %s", number.Explain(err, p.elem, cell), decimalAdvice)
	}
	return number.Explain(err, p.elem, cell)
}

func (p *parser) learn(cell string, lineNumber int) error {
	mark, proved := markOf(cell)
	switch {
	case mark == 0, p.groups && !proved:
		return nil
	case p.mark == 0:
		p.mark, p.first = mark, line{number: lineNumber, text: cell}
	case mark != p.mark:
		if !isNumber(cell) {
			return nil // a word, which parsing reports
		}
		return fmt.Errorf("%.40q and %.40q on line %d seem to have different decimal marks; %s", cell, p.first.text, p.first.number, decimalAdvice)
	}
	p.proved = p.proved || proved
	p.groups = p.groups || proved && strings.IndexByte(cell, '.'+','-mark) >= 0
	return nil
}

// markOf returns the decimal mark that cell suggests, if any, and whether it could
// not be the other one.
func markOf(cell string) (mark byte, proved bool) {
	i := strings.LastIndexAny(cell, ".,")
	if i < 0 {
		return 0, false
	}
	mark = cell[i]
	other := '.' + ',' - mark
	if _, ok := respell(cell, other); !ok {
		return mark, true
	}
	if strings.IndexByte(cell, mark) < i { // 1,234,567
		return other, true
	}
	return mark, false
}

// finish reports a mark that the column never proved, unless the other columns show the
// same one. A point also gets the benefit of the doubt where nothing hints at commas.
// Semicolons do, and so does UTF-16, which Excel writes with tabs in every locale.
func (p *parser) finish(l *layout, column int, utf16 bool) error {
	if p.mark == 0 || p.proved {
		return nil
	}
	shown := map[byte]bool{}
	for _, r := range l.data {
		for i := range r.cells {
			if mark, proved := markOf(r.cell(i)); proved && isNumber(r.cell(i)) {
				shown[mark] = true
			}
		}
	}
	commaSeparated := l.separator == ',' && l.width > 1
	hintsAtCommas := l.separator == ';' || utf16 && !commaSeparated
	if !shown['.'+','-p.mark] && (shown[p.mark] || p.mark == '.' && !hintsAtCommas) {
		return nil
	}
	return l.errorAt(p.first.number, column, fmt.Errorf("in %q, %q may be a decimal mark or group thousands; %s", p.first.text, p.mark, decimalAdvice))
}
