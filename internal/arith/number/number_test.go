package number

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
)

func parseAll(t *testing.T, typ op.Type, texts ...string) []byte {
	t.Helper()
	b := make([]byte, len(texts)*typ.Size())
	for i, s := range texts {
		if err := Parse(b[i*typ.Size():], typ, s); err != nil {
			t.Fatal(Explain(err, typ, s))
		}
	}
	return b
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}

func TestParseAndFormat(t *testing.T) {
	for _, c := range []struct {
		typ             op.Type
		text, hex, back string
	}{
		{op.Float64, "1.437e6", "4135ed4800000000", "1437000"},
		{op.Float64, "-0", "8000000000000000", "-0"},
		{op.Float64, "-nan", "7ff8000000000000", "NaN"},
		{op.Float64, "1e16", "4341c37937e08000", "1e+16"},
		{op.Float32, "NaN", "7fc00000", "NaN"},
		{op.Float32, "1.00000005960464477539062501", "3f800001", "1.0000001"},
		{op.Float16, "1.00048828125", "3c00", "1"},
		{op.Float16, "1.00048828125000000000001", "3c01", "1.001"},
		{op.Float16, "-1.00146484374999999999999", "bc01", "-1.001"},
		{op.Float16, "65519.99999999999999999", "7bff", "65500"},
		{op.Float16, "0.015625", "2400", "0.01563"},
		{op.Float16, "infinity", "7c00", "Inf"},
		{op.BFloat16, "1.00390625000000000000001", "3f81", "1.01"},
		{op.Int8, "-128", "80", "-128"},
		{op.Int16, "1e3", "03e8", "1000"},
		{op.Uint8, "3.0", "03", "3"},
		{op.Uint8, "-0e999999999", "00", "0"},
		{op.Int64, "9007199254740993.00", "0020000000000001", "9007199254740993"},
		{op.Uint64, "18446744073709551615", "ffffffffffffffff", "18446744073709551615"},
		{op.Complex64, "1e+0-2j", "3f800000c0000000", "(1-2i)"},
		{op.Complex64, "2i", "0000000040000000", "(0+2i)"},
	} {
		b := parseAll(t, c.typ, c.text)
		if Hex(c.typ, b) != c.hex || Format(c.typ, b) != c.back {
			t.Errorf("%v %s gives %s and %s, want %s and %s", c.typ, c.text, Hex(c.typ, b), Format(c.typ, b), c.hex, c.back)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct {
		typ   op.Type
		texts string
		want  error
	}{
		{op.Float64, " 1_000 0x1p3 1,5 1e 2i " + strings.Repeat("1", MaxText+1), ErrSyntax},
		{op.Complex128, "i 1+i (1 1+2", ErrSyntax},
		{op.Float64, "1e309", ErrRange},
		{op.Float32, "1e39", ErrRange},
		{op.Float16, "65520 -1e300", ErrRange},
		{op.Int8, "128 -129 1e3 inf 1e999999999", ErrRange},
		{op.Uint64, "-1 -1e0 18446744073709551616", ErrRange},
		{op.Int64, "3.5 nan 1e-999999999 1.00000000000000000001", ErrFraction},
	} {
		for s := range strings.SplitSeq(c.texts, " ") {
			if err := Parse(make([]byte, 16), c.typ, s); !errors.Is(err, c.want) {
				t.Errorf("%v %q: %v, want %v", c.typ, s, err, c.want)
			}
		}
	}
}

func TestFormatParsesBack(t *testing.T) {
	for typ := op.Int8; typ < op.TypeCount; typ++ {
		data := randomBytes(2000 * typ.Size())
		if typ.Size() == 2 && !testing.Short() {
			data = nil
			for i := range 1 << 16 {
				data = append(data, byte(i), byte(i>>8))
			}
		}
		for ; len(data) > 0; data = data[typ.Size():] {
			b := data[:typ.Size()]
			if back := parseAll(t, typ, Format(typ, b)); CountNaN(typ, b) == 0 && !bytes.Equal(back, b) {
				t.Fatalf("%v %s comes back as %s", typ, Hex(typ, b), Hex(typ, back))
			}
		}
	}
}

// exactText spells a real element with all its digits.
func exactText(typ op.Type, b []byte) string {
	if f := floatValue(typ, bitsAt(b, typ)); typ.IsFloat() && !math.IsNaN(f) {
		return big.NewFloat(f).Text('g', 780)
	}
	return Format(typ, b)
}

func TestConvertAgreesWithParse(t *testing.T) {
	edges := strings.Fields("0 1 -1 0.5 127 128 -128 -129 255 256 65519 65520 2147483648 4294967296 inf nan " +
		"9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551615 1152921573326323713")
	for from := op.Int8; from <= op.Float64; from++ {
		data := randomBytes(100 * from.Size())
		for _, s := range edges {
			if b := make([]byte, from.Size()); Parse(b, from, s) == nil {
				data = append(data, b...)
			}
		}
		for ; len(data) > 0; data = data[from.Size():] {
			text := exactText(from, data)
			for to := op.Int8; to < op.TypeCount; to++ {
				got, want := make([]byte, to.Size()), make([]byte, to.Size())
				err, wantErr := Convert(got, to, data[:from.Size()], from), Parse(want, to, text)
				if !errors.Is(err, wantErr) || err == nil && Format(to, got) != Format(to, want) {
					t.Fatalf("%v %s to %v: %x, %v; want %x, %v", from, text, to, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestConvertNamesTheElement(t *testing.T) {
	good := strings.Fields(strings.Repeat("1 2 3 ", 400))
	for _, c := range []struct {
		from, to op.Type
		bad      string
		want     error
	}{
		{op.Int32, op.Uint8, "256", ErrRange},
		{op.Float32, op.Int64, "0.5", ErrFraction},
		{op.Float64, op.Complex64, "1e39", ErrRange},
		{op.Complex128, op.Complex64, "1+1e39i", ErrRange},
		{op.Complex64, op.Int16, "1+2i", ErrImaginary},
	} {
		dst := make([]byte, (len(good)+1)*c.to.Size())
		err := Convert(dst, c.to, append(parseAll(t, c.from, good...), parseAll(t, c.from, c.bad)...), c.from)
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), "element 1200 ") || !bytes.HasPrefix(dst, parseAll(t, c.to, good...)) {
			t.Errorf("%v to %v: %v, or wrong elements before it", c.from, c.to, err)
		}
	}
}

func TestCountNaN(t *testing.T) {
	for typ := op.Float16; typ <= op.Float64; typ++ {
		data := append(parseAll(t, typ, "inf", "-inf", "nan", "-0"), randomBytes(50_003*typ.Size())...)
		var want, wantInfinite int
		for element := range slices.Chunk(data, typ.Size()) {
			if value := floatValue(typ, bitsAt(element, typ)); math.IsNaN(value) {
				want++
			} else if math.IsInf(value, 0) {
				wantInfinite++
			}
		}
		if got := CountNaN(typ, data); got != want || want < 2 {
			t.Errorf("%v: %d NaNs, want %d", typ, got, want)
		}
		if nans, infinities := Census(typ, data); nans != want || infinities != wantInfinite {
			t.Errorf("%v: %d NaNs and %d infinities, want %d and %d", typ, nans, infinities, want, wantInfinite)
		}
	}
	if got := CountNaN(op.Complex64, parseAll(t, op.Complex64, "1", "nan+nani", "1+nani")); got != 2 {
		t.Errorf("%d complex NaNs, want 2", got)
	}
}

func BenchmarkCountNaN(b *testing.B) {
	data := make([]byte, 1<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		CountNaN(op.Float64, data)
	}
}

func BenchmarkWidenInt32(b *testing.B) {
	src, dst := randomBytes(1<<20), make([]byte, 2<<20)
	b.SetBytes(int64(len(src)))
	for b.Loop() {
		if err := Convert(dst, op.Int64, src, op.Int32); err != nil {
			b.Fatal(err)
		}
	}
}

func TestShortNumbersHaveTheBitsOfTheLongWay(t *testing.T) {
	random, short := rand.New(rand.NewPCG(1, 2)), 0
	for range 200_000 {
		text := make([]byte, random.IntN(18))
		for i := range text {
			text[i] = "012345678901234567890123456789099..-"[random.IntN(36)]
		}
		if got, ok := parseShort(string(text)); ok {
			short++
			if want, err := parseFloat(op.Float64, string(text)); err != nil || math.Float64bits(got) != want {
				t.Fatalf("%s gives %v, want the bits %x (%v)", text, got, want, err)
			}
		}
	}
	if short < 50_000 {
		t.Errorf("only %d numbers were short", short)
	}
}
