package main_test

import (
	encoding "encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
)

// npyFile returns a version 1.0 file, whose header has no padding.
func npyFile(descr, fortran, shape string, values any) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape)
	file := append(encoding.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	file, err := encoding.Append(file, encoding.LittleEndian, values)
	if err != nil {
		panic(err)
	}
	return string(file)
}

func TestShapesOrdersAndTypesOfArrays(t *testing.T) {
	s := newShell(t)
	s.write("rows.npy", npyFile("<f4", "False", "(3, 2)", []float32{1, 20, 3, 40, 2, 30}))
	s.write("columns.npy", npyFile("<f4", "True", "(3, 2)", []float32{1, 3, 2, 20, 40, 30}))
	s.write("box.npy", npyFile("<i8", "False", "(2, 1, 2)", []int64{100, 101, 102, 104}))
	s.write("gaps.npy", npyFile("<f8", "False", "(4,)", []float64{2, math.NaN(), math.Inf(-1), 0}))
	for line, want := range map[string]string{
		"rows.npy -n 2":                     "96 float32 6 0 0",
		"rows.npy --column 2":               "90 float32 3 0 0",
		"columns.npy --column 2 -n 3":       "90 float32 3 0 0",
		"columns.npy --op max":              "40 float32 6 0 3",
		"columns.npy --op max --column 1":   "3 float32 3 0 1",
		"box.npy --type int8":               "-105 int8 4 0 0",
		"box.npy --op mean":                 "101.75 float64 4 0 0",
		"gaps.npy --op min-ignore-nan -n 5": "-Inf float64 4 1 2",
		"gaps.npy --op logical-or":          "1 float64 4 1 0",
		"gaps.npy --op min":                 "NaN float64 4 1 1",
	} {
		a := s.ask("reduce " + line)
		if got := fmt.Sprintf("%s %s %d %d %d", a.Value, a.Type, a.Count, a.Missing, a.Index); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
	s.fails(1, "int32", "reduce gaps.npy --type int32 -n 2")
}

func TestATableWithGaps(t *testing.T) {
	s := newShell(t)
	s.write("in.csv", "site,depth,flow\nweir,1.5,12\nford,0.5,\nmill,2,30.25\nlock,3,NA\nquay,4,7\n")
	want := answer{
		Op: "max-ignore-nan", Type: "float64", Column: "flow", Count: 5, Missing: 2, Index: 2, Line: 4,
		Value: "30.25", Bits: fmt.Sprintf("%x", math.Float64bits(30.25)),
	}
	for _, column := range []string{"FLOW -n 4", "3"} {
		if got := s.ask("reduce in.csv --op max-ignore-nan --column " + column); got != want {
			t.Errorf("--column %s: got %+v, want %+v", column, got, want)
		}
	}
	stdout, stderr := s.run(0, "reduce in.csv --column flow --op max")
	s.contains(stdout, "NaN\nmax of 5", `column "flow", 2 missing; at index 1, line 3`)
	s.contains(stderr, "--op max-ignore-nan")
	s.fails(1, `"depth"`, "reduce in.csv -n 3")
}

// Added from left to right, these values give a mean that is wrong in its 15th digit.
func TestAMeanBelowAPreamble(t *testing.T) {
	s := newShell(t)
	s.write("in.txt", "Made-up readings\nTaken on 3 days, by 2 gauges\n\nLevel in mm\n-----------\n"+strings.Repeat("  5000000.1\n  5000000.5\n", 2000))
	s.fails(1, "--skip 5,", "reduce in.txt --op mean")
	var mean float64
	if _, err := fmt.Sscan(s.ask("reduce in.txt --op mean --skip 5").Value, &mean); err != nil || math.Abs(mean/5000000.3-1) > 1e-15 {
		t.Errorf("got %v (%v)", mean, err)
	}
}

// zeros counts the bytes that it has given, and ends after 256 MiB.
type zeros struct{ given int }

func (z *zeros) Read(b []byte) (int, error) {
	if z.given >= 256<<20 {
		return 0, io.EOF
	}
	clear(b)
	z.given += len(b)
	return len(b), nil
}

func TestABadStreamIsRefusedBeforeItIsRead(t *testing.T) {
	s := newShell(t)
	for want, start := range map[string]string{
		"the limit is 65536":  "\x93NUMPY\x02\x00\x00\x00\x00\x80",
		"structured":          strings.Replace(npyFile("<f8", "False", "(99999999,)", []byte{}), "'<f8'", "[(1)]", 1),
		"follow the array's":  npyFile("<f8", "False", "(1,)", []float64{1}),
		"version 9.0 is not ": "\x93NUMPY\x09\x00",
	} {
		p, rest := s.command("reduce -"), &zeros{}
		p.Stdin = io.MultiReader(strings.NewReader(start), rest)
		s.check(p.Start())
		if status := p.wait(); status != 1 || rest.given > 4<<20 {
			t.Errorf("%s: the status is %d, after %d bytes", want, status, rest.given)
		}
		s.contains(p.stderr.String(), want)
	}
	whole := npyFile("<f8", "False", "(2,)", []float64{1, 2})
	s.given([]byte(whole[:len(whole)-1])).fails(1, "cut short", "reduce -")
	s.given([]byte(whole[:20])).fails(1, "ends inside its header", "reduce -")
}
