package main_test

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

func TestCarbonDioxide(t *testing.T) {
	s, path := newShell(t), shareddata.Path(t, "csv/co2.csv")
	want := answer{
		Op: "max-ignore-nan", Type: "float64", Column: "co2", Count: 2284, Missing: 59, Index: 2250, Line: 2252,
		Value: "373.9", Bits: fmt.Sprintf("%x", math.Float64bits(373.9)),
	}
	if got := s.ask("reduce --column CO2 --op max-ignore-nan -n 4", path); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	stdout, stderr := s.run(0, "reduce --column co2 --op max", path)
	s.contains(stdout, "NaN\nmax of 2284", `column "co2", 59 missing; at index 6, line 8`)
	s.contains(stderr, "--op max-ignore-nan")
}

func TestPenguins(t *testing.T) {
	s, path := newShell(t), shareddata.Path(t, "csv/penguins.csv")
	for operator, want := range map[string]string{"min-ignore-nan": "2700", "max-ignore-nan": "6300", "sum-ignore-nan": "1437000", "sum": "NaN"} {
		if got := s.ask("reduce --column 6 --op "+operator, path); got.Value != want || got.Count != 344 || got.Missing != 2 || got.Column != "body_mass_g" {
			t.Errorf("%s: got %+v, want %s", operator, got, want)
		}
	}
	s.fails(1, `"bill_depth_mm"`, "reduce -n 3", path)
}

func TestCertifiedMeansAndDeviations(t *testing.T) {
	s := newShell(t)
	for name, test := range map[string]struct {
		skip            int
		mean, deviation float64
	}{
		"Lew": {52, -177.435, 277.332168044316}, "Lottery": {43, 518.958715596330, 291.699727470969},
		"Mavro": {60, 2.001856, 0.000429123454003053}, "Michelso": {60, 299.8524, 0.0790105478190518},
		"NumAcc1": {60, 10000002, 1}, "NumAcc2": {60, 1.2, 0.1}, "NumAcc3": {60, 1000000.2, 0.1}, "NumAcc4": {60, 10000000.2, 0.1},
		"PiDigits": {60, 4.5348, 2.86733906028871},
	} {
		path := shareddata.Path(t, "nist/"+name+".txt")
		got, err := strconv.ParseFloat(s.ask(fmt.Sprint("reduce --op mean --skip ", test.skip), path).Value, 64)
		if err != nil || fmt.Sprintf("%.14e", got) != fmt.Sprintf("%.14e", test.mean) {
			t.Errorf("%s: got the mean %v (%v), want %v", name, got, err, test.mean)
		}
		got, err = strconv.ParseFloat(s.ask(fmt.Sprint("reduce --op std --skip ", test.skip), path).Value, 64)
		if err != nil || !(math.Abs(got/test.deviation-1) < 1e-8) {
			t.Errorf("%s: got the deviation %v (%v), want %v", name, got, err, test.deviation)
		}
	}
}

func TestFilesThatNumPyWrote(t *testing.T) {
	s := newShell(t)
	for _, test := range []struct{ file, flags, want string }{
		{"data_float32_2x3_corder", "-n 2", "15 float32 6 0 0"},
		{"data_float32_2x3_corder", "--column 2", "5 float32 2 0 0"},
		{"data_float32_2x3_forder", "--column 3 -n 3", "9 float32 2 0 0"},
		{"data_float32_2x3_forder", "--op max --column 1", "1 float32 2 0 1"},
		{"data_float64_2x3x4_corder", "--type int8", "20 int8 24 0 0"},
		{"data_int64_6x1_corder", "--op mean", "2.5 float64 6 0 0"},
		{"nans_inf", "--op min-ignore-nan -n 5", "-Inf float64 4 1 1"},
		{"nans_inf", "--op logical-or", "1 float64 4 1 0"},
		{"nans_inf", "--op min", "NaN float64 4 1 0"},
	} {
		a := s.ask("reduce "+test.flags, shareddata.Path(t, "npy/"+test.file+".npy"))
		if got := fmt.Sprintf("%s %s %d %d %d", a.Value, a.Type, a.Count, a.Missing, a.Index); got != test.want {
			t.Errorf("%s %s: got %s, want %s", test.file, test.flags, got, test.want)
		}
	}
	s.fails(1, "int32", "reduce --type int32 -n 2", shareddata.Path(t, "npy/nans_inf.npy"))
}

// TestEveryOperatorAndType pairs each operator and each type with some of the other kind, or in a long run with all.
func TestEveryOperatorAndType(t *testing.T) {
	s := newShell(t).given([]byte("3\n1\n6\n2\n"))
	want := [op.KindCount]int{
		op.Sum: 12, op.Prod: 36, op.Min: 1, op.Max: 6, op.MinIgnoreNaN: 1, op.MaxIgnoreNaN: 6, op.And: 0, op.Or: 7, op.Xor: 6,
		op.LogicalAnd: 1, op.LogicalOr: 1, op.SumIgnoreNaN: 12, op.Mean: 3, op.MeanIgnoreNaN: 3, op.ExactSum: 12,
	}
	for kind := op.Sum; kind < op.KindCount; kind++ {
		for typ := op.Int8; typ < op.TypeCount; typ++ {
			if kind != op.Sum && (int(kind)+int(typ))%4 != 0 && os.Getenv("RANKFOLD_TEST_LONG") != "1" {
				continue
			}
			line, value := fmt.Sprintf("reduce - --op %v --type %v", kind, typ), strconv.Itoa(want[kind])
			if typ.IsComplex() {
				value = "(" + value + "+0i)"
			}
			if !kind.Accepts(typ) {
				s.fails(2, "not defined on", line)
			} else if got := s.ask(line); got.Value != value || len(got.Bits) != 2*typ.Size() {
				t.Errorf("%s: got %+v, want %s", line, got, value)
			}
		}
	}
}

func TestIntegersWiden(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen keys --count 256 --type uint8 -o u.npy")
	s.run(0, "gen keys --count 100 --type int8 -o i.npy")
	for line, want := range map[string]string{
		"reduce u.npy": "32640 uint64", "reduce i.npy -n 2": "4950 int64", "reduce u.npy --type uint8": "128 uint8",
		"reduce u.npy --op max": "255 uint8", "reduce u.npy --op mean": "127.5 float64", "prefix i.npy -o out.npy": "4950 int64",
	} {
		if got := s.ask(line); got.Value+" "+got.Type != want {
			t.Errorf("%s: got %+v, want %s", line, got, want)
		}
	}
}

func TestTextFlags(t *testing.T) {
	s := newShell(t)
	for _, test := range []struct{ text, flags, want string }{
		{"day;rain\na;1,234\nb;2,5\n", "", "3.734 rain"},
		{"1,5\n2,25\n", "--decimal comma", "3.75 "},
		{"1 234\n2 000\n", "--separator none", "3234 "},
		{"7\n1\n2\n", "--header yes", "3 7"},
		{"item,cost\na,1\nb,2\nTotal,3\n", "--totals skip", "3 cost"},
		{"item,cost\na,1\nb,2\nTotal,3\n", "--totals keep", "6 cost"},
		{"item,cost\n# of visits,12\nb,2\n", "--comments keep", "14 cost"},
		{"item,cost\n# of visits,12\nb,2\n", "--comments skip", "2 cost"},
		{"a,1\nb,2\n", "--header no", "3 2"},
	} {
		if got := s.given([]byte(test.text)).ask("reduce - " + test.flags); got.Value+" "+got.Column != test.want {
			t.Errorf("%q %s: got %+v, want %s", test.text, test.flags, got, test.want)
		}
	}
}

func TestEmptyArray(t *testing.T) {
	s := newShell(t)
	s.run(0, "gen wide --count 0 -o empty.npy")
	if got := s.ask("reduce empty.npy --op min -n 2"); got.Value != "Inf" || got.Index != -1 {
		t.Errorf("got %+v", got)
	}
	if got := s.ask("prefix empty.npy --op prod -o out.npy -n 2"); got.Value != "1" || string(s.read("out.npy")) != string(s.read("empty.npy")) {
		t.Errorf("got %+v", got)
	}
}
