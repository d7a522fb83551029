package number

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// MaxText is the longest text of a real number, in bytes.
const MaxText = 800

// These errors say why a text or a value does not fit a type. Each reads well after "x is".
var (
	ErrSyntax    = errors.New("not a number")
	ErrRange     = errors.New("out of range")
	ErrFraction  = errors.New("not a whole number")
	ErrImaginary = errors.New("not a real number")
)

// Parse stores the value of the decimal text s at the start of dst. A float is rounded
// once, straight to t, and any NaN is the canonical one. An integer must be exact, but
// may be spelt as 3.0 or 1e3. A complex number is 1+2i or 1+2j, with or without
// parentheses, or either part alone. The error is one of this package's, unwrapped, so
// that asking whether a text is a number is cheap; Explain words it for a user.
func Parse(dst []byte, t op.Type, s string) error {
	if t == op.Float64 {
		if f, ok := parseShort(s); ok {
			binary.LittleEndian.PutUint64(dst, math.Float64bits(f))
			return nil
		}
	}
	if t.IsComplex() {
		part := Part(t)
		re, im := splitComplex(s)
		if err := Parse(dst, part, re); err != nil {
			return err
		}
		return Parse(dst[part.Size():], part, im)
	}
	parse := parseFloat
	if t.IsInteger() {
		parse = parseInteger
	}
	bits, err := parse(t, s)
	if err == nil {
		putBits(dst, t, bits)
	}
	return err
}

// Explain wraps an error of Parse with the text, cut short if long, and the type.
func Explain(err error, t op.Type, s string) error {
	if errors.Is(err, ErrSyntax) {
		return fmt.Errorf("%.40q is %w", s, err)
	}
	return fmt.Errorf("%.40q does not fit %v: it is %w", s, t, err)
}

func splitComplex(s string) (re, im string) {
	if strings.HasPrefix(s, "(") && strings.HasSuffix(s, ")") {
		s = s[1 : len(s)-1]
	}
	if !strings.HasSuffix(s, "i") && !strings.HasSuffix(s, "j") {
		return s, "0"
	}
	s = s[:len(s)-1]
	for i := len(s) - 1; i > 0; i-- {
		if (s[i] == '+' || s[i] == '-') && s[i-1] != 'e' && s[i-1] != 'E' {
			return s[:i], s[i:]
		}
	}
	return "0", s
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// parseShort is parseFloat for most numbers of a table: up to 15 characters after any minus, all digits but
// for a point. Their digits and the power of ten are exact as floats, so the one division rounds correctly.
func parseShort(s string) (f float64, ok bool) {
	negative := s != "" && s[0] == '-'
	if negative {
		s = s[1:]
	}
	if s == "" || s == "." || len(s) > len(powersOfTen) {
		return 0, false
	}
	var digits int64
	decimals := -1
	for i := range len(s) {
		if digit := s[i] - '0'; digit <= 9 {
			digits = 10*digits + int64(digit)
		} else if s[i] == '.' && decimals < 0 {
			decimals = len(s) - 1 - i
		} else {
			return 0, false
		}
	}
	f = float64(digits) / powersOfTen[max(decimals, 0)]
	if negative {
		return -f, true
	}
	return f, true
}

func parseFloat(t op.Type, s string) (uint64, error) {
	if len(s) > MaxText {
		return 0, ErrSyntax
	}
	// Go's own literals are labels in a data file.
	isHex := len(s) > 2 && (s[1]|0x20 == 'x' || s[2]|0x20 == 'x') // in either case, and after any sign
	if isHex || strings.IndexByte(s, '_') >= 0 {
		return 0, ErrSyntax
	}
	precision := 64
	if t == op.Float32 {
		precision = 32
	}
	f, err := strconv.ParseFloat(s, precision)
	if errors.Is(err, strconv.ErrRange) {
		return 0, ErrRange
	}
	if err != nil && !strings.EqualFold(s, "-nan") && !strings.EqualFold(s, "+nan") {
		return 0, ErrSyntax
	}
	if err != nil || math.IsNaN(f) {
		return floatBits(t, math.Float64frombits(0x7ff8<<48)), nil
	}
	if t.Size() > 2 || f == 0 || math.IsInf(f, 0) {
		return floatBits(t, f), nil
	}
	bits := nearestHalf(t, f, s)
	if math.IsInf(floatValue(t, bits), 0) {
		return 0, ErrRange
	}
	return bits, nil
}

// nearestHalf rounds s, whose nearest float64 is f. If f lies midway between two
// halves, only the text can tell which is nearer.
func nearestHalf(t op.Type, f float64, s string) uint64 {
	below := floatBits(t, math.Nextafter(f, math.Inf(-1)))
	above := floatBits(t, math.Nextafter(f, math.Inf(1)))
	if below == above {
		return below
	}
	exact, _ := new(big.Rat).SetString(s)
	switch exact.Cmp(new(big.Rat).SetFloat64(f)) {
	case -1:
		return below
	case 1:
		return above
	}
	return floatBits(t, f)
}

func parseInteger(t op.Type, s string) (uint64, error) {
	lowest, highest := limits(t)
	if v, err := strconv.ParseInt(strings.TrimSuffix(s, ".0"), 10, 64); err == nil {
		if v < lowest || v > 0 && uint64(v) > highest {
			return 0, ErrRange
		}
		return uint64(v), nil
	}
	// The nearest float settles the extremes, whose exact values could be huge.
	bits, err := parseFloat(op.Float64, s)
	if err != nil {
		return 0, err
	}
	switch size := math.Abs(math.Float64frombits(bits)); {
	case size > 1<<64:
		return 0, ErrRange
	case size != size:
		return 0, ErrFraction
	case size == 0:
		if digits, _, _ := strings.Cut(strings.ToLower(s), "e"); strings.ContainsAny(digits, "123456789") {
			return 0, ErrFraction
		}
		return 0, nil
	}
	exact, _ := new(big.Rat).SetString(s)
	switch v := exact.Num(); {
	case !exact.IsInt():
		return 0, ErrFraction
	case v.IsUint64() && v.Uint64() <= highest:
		return v.Uint64(), nil
	case v.Sign() < 0 && v.IsInt64() && v.Int64() >= lowest:
		return uint64(v.Int64()), nil
	}
	return 0, ErrRange
}
