package main_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/testing/gputest"
)

// answers returns every line that --json prints.
func (s shell) answers(line string, args ...string) (all []answer) {
	s.Helper()
	stdout, _ := s.run(0, line+" --json", args...)
	for text := range strings.Lines(stdout) {
		var a answer
		s.check(json.Unmarshal([]byte(text), &a))
		all = append(all, a)
	}
	return all
}

// bitsOf returns what must not depend on how the values came.
func bitsOf(answers []answer) (all []string) {
	for _, a := range answers {
		all = append(all, fmt.Sprintln(a.Op, a.Type, a.Count, a.Missing, a.Bits))
	}
	return all
}

func (s shell) expectBits(want []answer, line string) {
	s.Helper()
	if got := s.answers(line); len(want) == 0 || !slices.Equal(bitsOf(got), bitsOf(want)) {
		s.Errorf("%s: got\n%v\nwant\n%v", line, bitsOf(got), bitsOf(want))
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	_ = w.Close() // a buffer takes everything
	return packed.String()
}

func wideValues(n int) []float64 {
	values, at := make([]float64, n), datagen.Wide[float64](5)
	for i := range values {
		values[i] = at(i)
	}
	values[n/2] = math.NaN()
	return values
}

func vector(values []float64) string {
	return npyFile("<f8", "False", fmt.Sprintf("(%d,)", len(values)), values)
}

const (
	folds      = " --op sum-ignore-nan,mean-ignore-nan,max-ignore-nan,exact-sum "
	statistics = " --op std-ignore-nan,sum-ignore-nan,p90-ignore-nan,median "
)

func sameBitsEndToEnd(s shell, jobs ...string) {
	values := wideValues(60_001)
	text := "v\n"
	for _, v := range values[10_007:10_500] {
		text += fmt.Sprintln(v)
	}
	s.write("all.npy", vector(values))
	s.write("a.npy", vector(values[:10_007]))
	s.write("b.csv.gz", gzipped(text))
	s.write("none.csv", "v\n")
	s.write("none.npy", vector(values[:0]))
	s.write("c.npy.gz", gzipped(vector(values[10_500:20_003])))
	s.write("d.npy", vector(values[20_003:]))
	for _, operators := range []string{folds, statistics} {
		want := s.answers("reduce all.npy --block 1000" + operators)
		for _, job := range jobs {
			s.expectBits(want, "reduce a.npy b.csv.gz none.csv none.npy c.npy.gz d.npy"+operators+job)
		}
	}
}

func TestFilesLieEndToEnd(t *testing.T) { sameBitsEndToEnd(newShell(t), "", "-n 3") }

func sameBitsInGroups(s shell, jobs ...string) {
	const rows, columns = 9001, 3
	values := wideValues(rows * columns)
	parts := make([][]float64, columns)
	var text, keyed = new(strings.Builder), []float64{}
	text.WriteString("site,v\n")
	for i, v := range values {
		parts[i%columns] = append(parts[i%columns], v)
		fmt.Fprintf(text, "%s,%v\n", []string{"weir", "007", "\"a, b\""}[i%columns], v)
		keyed = append(keyed, float64(i%columns), v)
	}
	s.write("long.csv", text.String())
	s.write("long.npy", npyFile("<f8", "False", fmt.Sprintf("(%d, 2)", len(values)), keyed))
	s.write("c.npy", npyFile("<f8", "False", "(9001, 3)", values))
	s.write("top.npy", npyFile("<f8", "False", "(1000, 3)", values[:3000]))
	s.write("rest.npy.gz", gzipped(npyFile("<f8", "False", "(8001, 3)", values[3000:])))
	s.write("f.npy", npyFile("<f8", "True", "(9001, 3)", slices.Concat(parts...)))
	s.write("t.npy", npyFile("<f8", "True", "(3, 9001)", values))
	for _, operators := range []string{folds, statistics} {
		var want []answer
		for _, part := range parts {
			want = append(want, s.given([]byte(vector(part))).answers("reduce -"+operators)...)
		}
		for i, input := range []string{
			"long.csv --by site", "long.npy --by 1 --column 2", "c.npy --axis 0", "top.npy rest.npy.gz --axis 0",
			"f.npy --axis 0", "t.npy --axis 1", "f.npy --columns 1,2,3", "top.npy rest.npy.gz --columns 1,2,3",
		} {
			s.expectBits(want, "reduce "+input+operators+jobs[i%len(jobs)])
		}
	}
}

func TestEachGroupHasTheBitsOfItsValuesAlone(t *testing.T) {
	sameBitsInGroups(newShell(t), "-n 2", "", "-n 4")
}

func TestFilesAndGroupsOnTheGPU(t *testing.T) {
	gputest.Open(t)
	jobs := []string{"--device gpu", "-n 2 --device gpu", "-n 2 --block 100 --device gpu"}
	sameBitsEndToEnd(newShell(t), jobs...)
	sameBitsInGroups(newShell(t), jobs...)
	sameBitsInPieces(newShell(t), "--device gpu", "-n 2 --device gpu")
}

// sameBitsInPieces compares files of several pieces with calls on whole arrays, which --block asks for.
func sameBitsInPieces(s shell, jobs ...string) {
	for _, test := range []struct{ gen, flags string }{
		{"wide --type float64 --count 2200001", "--exclusive"},
		{"uniform --type int16 --count 2200001", ""},
		{"uniform --type float16 --nans 0.001 --count 70001", "--op sum-ignore-nan"},
	} {
		s.run(0, "gen "+test.gen+" -o in.npy")
		want := s.answers("prefix in.npy -o want.npy --block 0 " + test.flags)
		reduced := s.answers("reduce in.npy --block 0 --op sum,mean,min-ignore-nan")
		for i, job := range jobs {
			input := []string{"in.npy", "-"}[i%2]
			piped := s.given(s.read("in.npy"))
			piped.expectBits(want, "prefix "+input+" -o got.npy "+test.flags+" "+job)
			if !bytes.Equal(s.read("got.npy"), s.read("want.npy")) {
				s.Errorf("%s, %s: other prefixes", test.gen, job)
			}
			if got := piped.answers("reduce " + input + " --op sum,mean,min-ignore-nan " + job); !slices.Equal(got, reduced) {
				s.Errorf("%s, %s: got %+v, want %+v", test.gen, job, got, reduced)
			}
		}
	}
}

func TestPiecesHaveTheBitsOfWholeArrays(t *testing.T) { sameBitsInPieces(newShell(t), "-n 3", "") }

func TestTablesOfResults(t *testing.T) {
	s := newShell(t)
	s.write("a.csv", "site,rain,wind\n=1+1,1,10\n007,2,20\n=1+1,3,30\n")
	s.write("b.csv", "wind;site;rain\n40;-5;4\n50;\"x,\ty\";5\n60;;6\n")
	s.write("none.npy", npyFile("<i4", "False", "(0, 2)", []int32{}))
	s.write("bins.npy", npyFile("<f8", "False", "(2, 2)", []float64{math.Copysign(0, -1), 1, 0, 2}))
	for line, want := range map[string]string{
		"a.csv b.csv --by site --column rain --op sum,max --csv": "site,column,count,missing,sum,max\n'=1+1,rain,2,0,4,3\n007,rain,1,0,2,2\n" +
			"-5,rain,1,0,4,4\n\"x,\ty\",rain,1,0,5,5\n,rain,1,0,6,6\n",
		"b.csv --by site --column rain": "site     column  count  missing  sum\n-5       rain    1      0        4\n" +
			"\"x,\\ty\"  rain    1      0        5\n\"\"       rain    1      0        6\n",
		"a.csv --columns wind,rain --op var,p25":       "column  count  missing  var  p25\nwind    3      0        100  15\nrain    3      0        1    1.5\n",
		"a.csv b.csv --column wind --op max":           "60\nmax of 6 float64 values in column \"wind\", 0 missing; at index 5, line 4 in b.csv; bits 404e000000000000\n",
		"none.npy --axis 0 --op sum,median --csv -n 3": "column,count,missing,sum,median\n1,0,0,0,NaN\n2,0,0,0,NaN\n",
		"bins.npy --by 1 --column 2 --csv":             "1,column,count,missing,sum\n0,2,2,0,3\n",
		"none.npy --axis 1 --csv":                      "row,count,missing,sum\n",
	} {
		if got, _ := s.run(0, "reduce "+line); got != want {
			t.Errorf("%s: got\n%swant\n%s", line, got, want)
		}
	}
	stdout, _ := s.run(0, "reduce a.csv b.csv --by site --column rain --json")
	s.contains(stdout, `"group":"=1+1","count":2`, `"group":"","count":1`)
}

func TestNotes(t *testing.T) {
	s := newShell(t)
	s.write("wraps.npy", npyFile("<i8", "False", "(2,)", []int64{5e18, 5e18}))
	s.write("returns.npy", npyFile("<i8", "False", "(3,)", []int64{5e18, 5e18, -5e18}))
	s.write("large.npy", npyFile("<f4", "False", "(2,)", []float32{3e38, 3e38}))
	s.write("infinite.txt", "1\nInf\n")
	s.write("ns.csv", "ns\n1700000000000000001\n1700000000000000003\n")
	s.write("small.csv", "n\n100\n100\n")
	s.write("keys.csv", "site,day,v\nweir,Mon,1\n")
	s.write("swapped.csv", "day,site,v\nTue,weir,2\n")
	for line, want := range map[string]string{
		"reduce wraps.npy -n 2":                         "overflowed int64, and has wrapped; it should be about 1e+19",
		"reduce wraps.npy --op median,prod":             "prod: the result overflowed int64",
		"reduce small.csv --type int8":                  "overflowed int8",
		"prefix wraps.npy -o out.npy":                   "overflowed int64",
		"prefix small.csv --type int8 -o out.npy":       "overflowed int8",
		"prefix wraps.npy -o out.npy --exclusive":       "",
		"reduce returns.npy":                            "",
		"reduce large.npy -n 2":                         "finite, but the result overflowed float32; --type float64",
		"reduce large.npy --block 1":                    "overflowed float32",
		"reduce large.npy --type float64":               "",
		"reduce infinite.txt --op sum,max,var":          "",
		"reduce ns.csv --op max":                        "--type int64",
		"reduce ns.csv --op max,prod":                   "15 digits\n",
		"reduce ns.csv --type float64":                  "--type int64",
		"reduce keys.csv swapped.csv --by 1 --column v": `swapped.csv: its column "day" was taken to continue "site"`,
		"reduce ns.csv --op max --type int64":           "",
		"reduce small.csv ns.csv --type int64":          `ns.csv: its column "ns" was taken to continue "n"`,
		"reduce small.csv --op min --op max -n 2":       "--op was given more than once",
		"reduce small.csv --missing x --missing y -n 2": "",
	} {
		if _, notes := s.run(0, line); !strings.Contains(notes, want) || strings.Count(notes, "\n") != min(len(want), 1) {
			t.Errorf("%s: got the notes %q, want %q", line, notes, want)
		}
	}
	if got := s.ask("reduce small.csv --op mean --op sum"); got.Value != "200" {
		t.Errorf("a repeated flag gives %+v", got)
	}
}

func TestRefusalsOfFilesAndFlags(t *testing.T) {
	s := newShell(t)
	zip := "PK\x03\x04" + strings.Repeat("\x00", 26)
	for want, start := range map[string]string{
		"Parquet": "PAR1\x15\x04", "Arrow": "ARROW1\x00\x00", "safetensors": "\x40\x00\x00\x00\x00\x00\x00\x00{\"w\":",
		"spreadsheet": zip + "[Content_Types].xml", "gzip data is damaged or cut short": gzipped("1\n2\n")[:20],
	} {
		s.given([]byte(start)).fails(1, want, "reduce -")
	}
	s.write("a.csv", "PAR1,v\n1,2\n")
	s.write("two.npy", npyFile("<i4", "False", "(1, 2)", []int32{1, 2}))
	s.write("one.npy", npyFile("<i4", "False", "(1, 1)", []int32{1}))
	s.write("tall.npy", npyFile("<i4", "False", "(99999999999, 0)", []int32{}))
	s.fails(2, "--columns", "reduce a.csv --columns", "v\nPAR1")
	s.fails(1, "only once", "reduce - -")
	s.fails(1, "stacks the rows", "reduce two.npy one.npy --axis 0")
	s.fails(1, "the limit is", "reduce tall.npy --axis 1")
	for line, want := range map[string]string{
		"a.csv two.npy --column 1 -n 2": "--type", "a.csv --axis 0": "2-D .npy", "two.npy --axis 2": "--axis", "two.npy --by 1": "--column",
		"two.npy --axis 0 --by 1": "axis", "two.npy --missing 0": "for text", "a.csv --op p101": "p100", "a.csv --op sum,": "--op",
		"a.csv --columns a,,b": "--columns", "a.csv --by=": "--by", "a.csv --op var --type complex64": "not defined",
	} {
		s.fails(2, want, "reduce "+line)
	}
}

func TestAdviceOnOneFileDropsNoRowOfAnother(t *testing.T) {
	s := newShell(t)
	s.write("plain.csv", "1,10\n2,20\n3,30\n")
	s.write("named.csv", "day,v\n1,10\n2,20\n3,30\n")
	for _, test := range []struct{ text, other, advice string }{
		{"day,v\n4,1\n5,2\nSource: none\n", "named.csv", "--footer 1"},
		{"day,v\nd,kg\n4,1\n5,2\n", "named.csv", "--units 1"},
		{"Made up\n4,1\n5,2\n", "plain.csv", "--skip 1"},
		{"4th,v\n4,1\n5,2\n", "plain.csv", "--header yes"},
	} {
		s.write("odd.csv", test.text)
		s.fails(1, test.advice, "reduce --column 2 odd.csv "+test.other)
		s.fails(1, test.other+" looks like data", "reduce --column 2 odd.csv "+test.other+" "+test.advice)
		s.fails(1, test.other+" looks like data", "reduce --column 2 --op median "+test.other+" odd.csv "+test.advice)
		if got := s.ask("reduce --column 2 odd.csv odd.csv " + test.advice); got.Value != "6" {
			t.Errorf("%s on files that are alike gives %+v", test.advice, got)
		}
	}
	if got := s.ask("reduce --column 2 named.csv named.csv --skip 2 --footer 1"); got.Value != "40" {
		t.Errorf("dropping rows of every file gives %+v", got)
	}
}

func TestManyFilesNeedFewDescriptors(t *testing.T) {
	s := newShell(t)
	for i := range 100 {
		s.write(fmt.Sprint(i, ".csv"), "1\n")
	}
	path, err := binary()
	s.check(err)
	stdout, _ := s.run(0, "run -- sh -c", `ulimit -n 64; exec "$0" reduce *.csv`, path)
	s.contains(stdout, "100\n")
}
