package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// An outcome is what reduce and prefix print.
type outcome struct {
	Op      string `json:"op"`
	Type    string `json:"type"`
	Column  string `json:"column,omitempty"`
	Count   int    `json:"count"`
	Missing int    `json:"missing"`
	Value   string `json:"value"`
	Bits    string `json:"bits"`

	Index *int `json:"index,omitempty"` // of a minimum or maximum
	Line  int  `json:"line,omitempty"`

	Output    string `json:"output,omitempty"` // of a prefix, whose last element is Value
	Exclusive bool   `json:"exclusive,omitempty"`

	advice string
}

// ignoringNaN has the operators whose result any NaN makes NaN, and for each the nearest that ignores them.
var ignoringNaN = map[op.Kind]op.Kind{
	op.Sum: op.SumIgnoreNaN, op.ExactSum: op.SumIgnoreNaN, op.Mean: op.MeanIgnoreNaN,
	op.Min: op.MinIgnoreNaN, op.Max: op.MaxIgnoreNaN,
}

func isNaN(t op.Type, value []byte) bool { return number.CountNaN(t, value) > 0 }

func (f *foldFlags) outcomeOf(in *input, value []byte, missing int) *outcome {
	t := in.Type()
	o := &outcome{
		Op: f.kind.String(), Type: t.String(), Column: f.columnName(in), Count: in.Len(), Missing: missing,
		Value: number.Format(t, value), Bits: number.Hex(t, value),
	}
	if missing > 0 && isNaN(t, value) {
		o.advice = fmt.Sprintf("the result is NaN, with %d of %d values missing", missing, in.Len())
		if other, ok := ignoringNaN[f.kind]; ok && other.Accepts(t) && missing < in.Len() {
			o.advice += fmt.Sprintf("; --op %v ignores them", other)
		}
	}
	return o
}

func (o *outcome) print(asJSON bool) (err error) {
	if asJSON {
		err = json.NewEncoder(os.Stdout).Encode(o)
	} else {
		_, err = fmt.Println(o)
	}
	if o.advice != "" {
		fmt.Fprintln(os.Stderr, "rankfold:", o.advice)
	}
	return err
}

// String returns the value on a line of its own, and then what it is.
func (o *outcome) String() string {
	what := o.Op
	if o.Exclusive {
		what = "last exclusive prefix " + what
	} else if o.Output != "" {
		what = "last prefix " + what
	}
	text := fmt.Sprintf("%s\n%s of %s", o.Value, what, counted(o.Count, o.Type+" value"))
	if o.Column != "" {
		text += fmt.Sprintf(" in column %q", o.Column)
	}
	text += fmt.Sprintf(", %d missing", o.Missing)
	if o.Index != nil && *o.Index >= 0 {
		text += fmt.Sprintf("; at index %d", *o.Index)
	}
	if o.Line > 0 {
		text += fmt.Sprintf(", line %d", o.Line)
	}
	text += "; bits " + o.Bits
	if o.Output != "" {
		text += "; wrote " + o.Output
	}
	return text
}

// counted returns "1 rank" or "2 ranks".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
