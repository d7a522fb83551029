package spec_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/spec/reference"
)

// Rules: NAN-2, ZERO-1.
func TestTablesAgreeWithTheReference(t *testing.T) {
	text, err := os.ReadFile("arithmetic.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range []string{"NAN-2", "ZERO-1"} {
		_, after, _ := strings.Cut(strings.ReplaceAll(string(text), "−", "-"), "**["+rule+"]**")
		table := strings.Split(strings.Split(after, "\n\n")[1], "\n")
		inputs := cells(table[0])[1:]
		for _, row := range table[2:] {
			for op := range strings.SplitSeq(strings.ReplaceAll(cells(row)[0], "`", ""), ", ") {
				for i, want := range cells(row)[1:] {
					if got := describe(t, op, inputs[i]); got != want {
						t.Errorf("%s: %s of %s is %s, but the table says %s", rule, op, inputs[i], got, want)
					}
				}
			}
		}
	}
}

func cells(row string) []string { return strings.Split(strings.Trim(row, "| "), " | ") }

// describe spells the result of a list of values as the tables do.
func describe(t *testing.T, op, values string) string {
	var x []byte
	for value := range strings.SplitSeq(values, ", ") {
		v, err := strconv.ParseFloat(value, 64)
		if err != nil {
			t.Fatal(err)
		}
		x = binary.LittleEndian.AppendUint64(x, math.Float64bits(v))
	}
	result, err := reference.Reduce(op, "float64", x)
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(math.Float64frombits(binary.LittleEndian.Uint64(result)))
	if text == "0" {
		text = "+0"
	}
	if index, err := reference.Locate(op, "float64", x); err == nil {
		text += fmt.Sprint(" at ", index)
	}
	return text
}
