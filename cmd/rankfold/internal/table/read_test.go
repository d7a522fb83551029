package table

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

func spell(c *Column) string {
	var texts []string
	for element := range slices.Chunk(c.Data, c.Type.Size()) {
		texts = append(texts, number.Format(c.Type, element))
	}
	return strings.Join(texts, " ")
}

func readColumn(r io.Reader, o Options) (*Column, error) {
	t, err := Read(r, o)
	if err != nil {
		return nil, err
	}
	return t.Columns[0], nil
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, s string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(s)
	return encoded
}

type example struct {
	text string
	o    Options
	want string // the values, or part of the error
}

var (
	auto   = Options{}
	named  = Options{Columns: []string{"v"}}
	second = Options{Columns: []string{"2"}}
)

var readable = []example{
	{"1\n2.5\n-3e2", auto, "1 2.5 -300"},
	{"v\n", auto, ""},
	{"k,v\n", named, ""},
	{"NA\n1\n\n\"\"\nnan\n", auto, "NaN 1 NaN NaN"},
	{"k,v\na,\nb,NA\n,\n\nc,1.5\n", auto, "NaN NaN 1.5"},
	{"\ufeffv,k\r\n1.5,a\r\n2,b\r\n", named, "1.5 2"},
	{"k,v\ra,1.5\rb,2\r", named, "1.5 2"},
	{utf16(unicode.LittleEndian, unicode.UseBOM, "é\tv\r\na\t1,5\r\n"), named, "1.5"},
	{utf16(unicode.BigEndian, unicode.UseBOM, "k,v\na,1.5\n"), named, "1.5"},
	{utf16(unicode.BigEndian, unicode.UseBOM, "k,v\na,1.234\n"), named, "1.234"},
	{"k,v\ncaf\xe9,1\n", named, "1"},
	{"k;v\na;1,234\nb;2,5\n;\nc;1.234,5\n", named, "1.234 2.5 1234.5"},
	{"k;v\n0,5;1,234\n", named, "1.234"},
	{"k;v\na;1.234\n", Options{Decimal: "comma"}, "1234"},
	{"k,v\na,\"1,234\"\n", Options{Decimal: "point"}, "1234"},
	{"k,v\na,\"1,234.5\"\nb,\"1,234,567\"\nc,−1\u00a0234\n", auto, "1234.5 1234567 -1234"},
	{"v\n1,5\n2\n", Options{Decimal: "comma"}, "1.5 2"},
	{"1,234\n2,345\n", Options{Separator: "none", Decimal: "point"}, "1234 2345"},
	{"1,5\n2,6\n", second, "5 6"},
	{"1.234\n", auto, "1.234"},
	{"k,t,v\n1,a;b,3\n2,c;d,4\n", named, "3 4"},
	{"k,\tv\na,\t3\n", named, "3"},
	{"\"k\nk\",\"v\"\n\"a,\n\n# b\", \"1.5\"\n5\" nail,2\n", named, "1.5 2"},
	{"k\tw\tv\n\"a\"\t\t3\n", named, "3"},
	{"sep=;\nk;v\na;1,5\n", auto, "1.5"},
	{"Weekly report\n\nk,v\na,1\n", auto, "1"},
	{"Report,,\n,,\nk,v,w\na,1,x\n", auto, "1"},
	{"Station,42\nHeight,19\nk, V \na,1\n", Options{Columns: []string{"v"}, Skip: 2}, "1"},
	{"Station,north\nYear,2024,final\nk,v\na,1\nb,2\n", named, "1 2"},
	{"Report\nv\n1\n", named, "1"},
	{"# note\n#more\nk,v\n#1,5\n# b,6\nc,7\n", Options{Comments: "skip"}, "5 7"},
	{"# note\n#more\nk,v\n#1,5\n# checked, twice\n# 1,2,3\nc,7\n", auto, "5 7"},
	{"# seed 42\n1 2 3\n4 5 6\n", Options{Columns: []string{"3"}}, "3 6"},
	{"# note\nk,v\n# of visits,12\nb,2\nc,3\n", Options{Comments: "keep"}, "12 2 3"},
	{"k v\n#ff0000 5\n#00ff00 6\n", Options{Comments: "keep"}, "5 6"},
	{"v\n# nothing yet\n", auto, ""},
	{"########################\n# note\nv\n1\n", auto, "1"},
	{"k,Body Mass\n1,2\n", Options{Columns: []string{"body_mass"}}, "2"},
	{"k v\n1 100\n2 200\n", named, "100 200"},
	{"v\n1 100\n2\n", Options{Separator: "none"}, "1100 2"},
	{"k;v\na;1.234,5\nb;3.000\nc;3,000\n", auto, "1234.5 3000 3"},
	{"# k v\n1 2\n3 4\n", named, "2 4"},
	{"  k      v\n---  ---\n\"a b\"  1.5\n  c\t\t2\n", named, "1.5 2"},
	{"k,v\na,1,\nb,2,\n", auto, "1 2"},
	{",v\n0,1.5\n1,2\n", named, "1.5 2"},
	{"2024-01-01,\n2024-01-02,3\n", auto, "NaN 3"},
	{"k,2019,2020\na,1,2\n", Options{Columns: []string{"2020"}}, "2"},
	{"k,2019\na,1\n", Options{Header: "yes"}, "1"},
	{"a,3\nb,4\n", Options{Header: "no"}, "3 4"},
	{"k,v\na,1\nb,2\nc,3\n", auto, "1 2 3"},
	{"k,v\na,1\nTotal,1\n", Options{Totals: "skip"}, "1"},
	{"k,v\na,1\nb,2\n,3\n", Options{Totals: "skip"}, "1 2"},
	{"k,v\na,1\nTotal,1\n", Options{Totals: "keep"}, "1 1"},
	{"k,v\na,1\nb,2\nc,3\nTotal sales,6\n", Options{Totals: "skip"}, "1 2 3"},
	{"v,k\n1,a\n2,b\n3,Subtotal\n4,c\n7,Total\n", Options{Totals: "skip"}, "1 2 4"},
	{"k;v\na;1\nb;2\nSumme;3\n", Options{Totals: "keep"}, "1 2 3"},
	{"k,v\nAlien,1\nBrazil,2\nTotal Recall,3\nUp,4\n", auto, "1 2 3 4"},
	{"k,v\nAlien,1\nBrazil,2\nTotal Recall,4\n", auto, "1 2 4"},
	{"k,v\nwinter,1\nspring,2\nsummer,3\n", auto, "1 2 3"},
	{"year,sex,v\n2023,Total,5\n2024,Total,6\n", named, "5 6"},
	{"k\tv\na\t1.234\nb\t2.500\n", auto, "1.234 2.5"},
	{utf16(unicode.LittleEndian, unicode.UseBOM, "k\tv\na\t1.234\nb\t2.500\n"), Options{Decimal: "comma"}, "1234 2500"},
	{"9007199254740993\n3.0\n1e3\n", Options{Type: op.Int64}, "9007199254740993 3 1000"},
	{"v\n(1.5+2j)\n3\n", Options{Type: op.Complex64}, "(1.5+2i) (3+0i)"},
}

var refused = []example{
	{"\n\n", auto, "no rows"},
	{"1\n", Options{Skip: 2}, "only 1 lines"},
	{"1\n", Options{Separator: "x"}, "unknown --separator"},
	{"k,v\na,1\nb,oops\n", auto, `line 3, column 2 ("v"): "oops" is not a number`},
	{"k,v\na,oops\nb,1\n", auto, "line 2, column 2"},
	{"v\noops\n1\n", auto, "line 2, column 1"},
	{"k,v\nday,kg\na,1\nb,\nc,2\n", named, "start on line 3,"},
	{"v\n1\n########################\n", auto, "line 3"},
	{"1 100\n2 200\n", auto, "several columns hold"},
	{"k v\n1 100\n2\n3\n", auto, "--separator space or --separator none"},
	{"v\n1\n#N/A\n", auto, "line 3"},
	{"v\n1\n1+2i\n", auto, "--type complex128"},
	{"v\n1\nNA\n", Options{Type: op.Int8}, "line 3, column 1 (\"v\"): the value is missing"},
	{"v\n300\n", Options{Type: op.Int8}, "out of range"},
	{"k,v,w\na,1,2\n", auto, `2 ("v"), 3 ("w"); choose one with --column`},
	{"k,v\n1,$5\n", auto, "several columns hold"},
	{"k,v\n" + strings.Repeat("1,\n", sampleLines) + "1,2\n", auto, "several columns hold"},
	{"v,v\n1,2\n", named, "several columns are named"},
	{"a,b\n1,2\n", named, `no column "v"; line 1 has 1 ("a"), 2 ("b")`},
	{"1,234\n2,345\n", Options{Columns: []string{"1"}}, "--separator comma"},
	{"v\n1,5\n2,5\n", named, "--decimal comma"},
	{"a 1,5\nb 2,5\n", auto, "--decimal comma"},
	{"k,v\na,\"1,234\"\nb,5\n", auto, "group thousands"},
	{"k;v\na;1.234\n", auto, "group thousands"},
	{"k\tv\na\t1.234\nb\t2,5\n", auto, "different decimal marks"},
	{"k;v\na;1.5\n", Options{Decimal: "comma"}, "check --decimal"},
	{"k,v\na,1\nb,1,234\nc,2\n", named, "line 3 has 3 cells"},
	{"k,v\na,1,234\nb,2,345\n", second, "--decimal"},
	{"k v w\n1 2 3\n4   6\n7 8 9\n", named, "line 3 has 2 cells"},
	{"5\n1,2,x\n3,4,x\n", second, "line 1 is neither the header nor a row of 3 cells"},
	{"k,2019\na,1\n", auto, "--header yes"},
	{"2019,2020\n1,5\n", second, "--header yes"},
	{",0,1\n0,5,6\n", second, "--header yes"},
	{"1O0\n2\n", auto, "--header yes"},
	{"null\n2\n", auto, "--header yes"},
	{"2024-01-01,oops\n2024-01-02,3\n", auto, "--header yes"},
	{"a,\nb,3\n", auto, "--header yes"},
	{"k,v\na,1\nb,2\nTotal:,3\n", auto, "line 4 looks like a row of totals"},
	{"k,v\n1,1\n2,2\nSumme,3\n", named, "line 4 looks like a row of totals"},
	{"apple,1\nbanana,2\nk,v\npear,3", named, "line 1 looks like data, but lies above the header on line 3"},
	{"Station,42\nHeight,19\nk, V \na,1\n", named, "--skip 2 "},
	{"k,v\na,1\nb,2\nc,3\nTotal sales,6\n", auto, "line 5 looks like a row of totals"},
	{"v,k\n1,a\n2,b\n3,c\n6,Total\n", auto, "line 5 looks like a row of totals"},
	{"n,k,v\n1,a,1\n2,b,2\n3,c,3\n4,Total,6\n", named, "line 5 looks like a row of totals"},
	{"k;v\na;1\nb;2\nc;3\nSumme;6\n", auto, "line 5 looks like a row of totals"},
	{utf16(unicode.LittleEndian, unicode.UseBOM, "k\tv\na\t1.234\nb\t2.500\n"), auto, "group thousands"},
	{utf16(unicode.BigEndian, unicode.UseBOM, "v\n1.234\n"), auto, "group thousands"},
	{"k,v\n# of visits,12\nb,2\nc,3\n", auto, "line 2 could be a comment or data"},
	{"# note\n#more\nk,v\n#1,5\n# b,6\nc,7\n", auto, "line 5 could be a comment or data"},
	{"# of visits,12\nb,2\nc,3\n", Options{Header: "no"}, "--comments keep"},
	{"k,v\na,1\n# of visits,\"1,234.5\"\n", auto, "--comments keep"},
	{"k v\nred 1\n#ff0000 5\n", auto, "--comments keep"},
	{"k v\n#ff0000 5\n#00ff00 6\n", auto, "--comments keep"},
	{"#ff0000 5\n", auto, "--comments keep"},
	{"k,v\n" + strings.Repeat("a,1\n", sampleLines) + "# b,2\n", auto, "line 1002 could be a comment"},
	{"k,v\na,1\n\"b,2\nc,3\n", named, "line 3: a quote is never closed"},
	{utf16(unicode.LittleEndian, unicode.IgnoreBOM, "v\n1\n"), auto, "byte-order mark"},
}

func TestReadable(t *testing.T) {
	for _, e := range readable {
		c, err := readColumn(iotest.OneByteReader(strings.NewReader(e.text)), e.o)
		if err != nil {
			t.Errorf("%q: %v", e.text, err)
		} else if spell(c) != e.want || number.CountNaN(c.Type, c.Data) != strings.Count(e.want, "NaN") {
			t.Errorf("%q gives %q with %d missing, want %q", e.text, spell(c), number.CountNaN(c.Type, c.Data), e.want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, e := range append([]example{
		{"v\n" + strings.Repeat("1", MaxLine+1), auto, "line 2 is longer than the limit"},
		{strings.Repeat("v", MaxName+1) + "\n1\n", auto, "longer than the limit"},
		{"v\n1\n\"" + strings.Repeat(strings.Repeat("x", 999)+"\n", 1100), auto, "not closed within the limit"},
	}, refused...) {
		if _, err := readColumn(strings.NewReader(e.text), e.o); err == nil || !strings.Contains(err.Error(), e.want) {
			t.Errorf("%.60q: got %v, want %q", e.text, err, e.want)
		}
	}
}

func TestTruncatedSourceIsAnError(t *testing.T) {
	r := io.MultiReader(strings.NewReader("1\n2\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := readColumn(r, auto); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestLineOfEachElement(t *testing.T) {
	var text strings.Builder
	for n := 1; n <= 60_000; n++ {
		if n%10_000 != 0 && (n < 50_000 || n%2 == 1) {
			fmt.Fprint(&text, n)
		}
		text.WriteString("\r\n")
	}
	c, err := readColumn(strings.NewReader(text.String()), auto)
	if err != nil {
		t.Fatal(err)
	}
	for i, value := range strings.Fields(spell(c)) {
		if fmt.Sprint(c.Line(i)) != value {
			t.Fatalf("element %d is on line %s, not %d", i, value, c.Line(i))
		}
	}
	if c.Len() != 54_995 || len(c.runs) != 6 {
		t.Errorf("%d elements in %d runs", c.Len(), len(c.runs))
	}
}

func FuzzRead(f *testing.F) {
	for _, e := range slices.Concat(readable, refused) {
		f.Add(e.text, strings.Join(e.o.Columns, ""), uint16(0))
	}
	f.Fuzz(func(t *testing.T, text, column string, flags uint16) {
		pick := func(choices ...string) string {
			choice := choices[int(flags)%len(choices)]
			flags /= uint16(len(choices))
			return choice
		}
		o := Options{Columns: strings.Fields(column), Header: pick("", "yes", "no"), Decimal: pick("", ".", ","), Totals: pick("", "skip"), Comments: pick("", "keep"), Separator: pick("", ",", "tab", "space", "none")}
		o.Type = op.Type(flags % uint16(op.TypeCount))
		c, err := readColumn(strings.NewReader(text), o)
		if err != nil {
			return
		}
		for i := 1; i < c.Len(); i++ {
			if c.Line(i) <= c.Line(i-1) {
				t.Fatalf("element %d is not below the one before", i)
			}
		}
		expectRoundTrip(t, column, c.Type, c.Data)
	})
}

func BenchmarkRead(b *testing.B) {
	var text strings.Builder
	text.WriteString("time,v,w\n")
	for i := range 200_000 {
		fmt.Fprintf(&text, "2026-03-02T%08d,%.2f,%d\n", i, float64(i)/7, i%97)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if err := Scan(strings.NewReader(text.String()), named, func(*Table) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSplitIsThatOfTheLibrary(t *testing.T) {
	random, reader := rand.New(rand.NewPCG(1, 2)), newRowReader(nil, ',')
	for range 20_000 {
		text := make([]byte, random.IntN(40))
		for i := range text {
			text[i] = ",,-+\xac\x001a"[random.IntN(8)]
		}
		if reader.split(string(text)); !slices.Equal(reader.row.cells, strings.Split(string(text), ",")) {
			t.Fatalf("%q gives %q", text, reader.row.cells)
		}
	}
}
