package main

import (
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/summary"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
)

// A remark returns what the user should know of the result of operator i in a row, or "".
type remark func(r *report, s *summary.Summary, i int) string

// printNotes tells of whatever may surprise in the results. Each remark is made once for each operator.
func (r *report) printNotes() {
	notes := slices.Clone(r.set.Notes)
	for _, flag := range r.repeated {
		note := fmt.Sprintf("--%s was given more than once, and only the last counts", flag)
		if flag == "op" || flag == "column" || flag == "columns" {
			note += "; reduce takes lists, as in --op mean,max and --columns a,b"
		}
		notes = append(notes, note)
	}
	for i := range r.operators {
		for _, remark := range []remark{(*report).onMissing, (*report).onOverflow} {
			if note := r.firstRemark(remark, i); note != "" {
				notes = append(notes, note)
			}
		}
	}
	if r.set.Rounded {
		notes = append(notes, r.onRounding())
	}
	for _, note := range notes {
		fmt.Fprintln(os.Stderr, "rankfold:", note)
	}
}

// firstRemark returns the remark on the first row that has one. Among several results, it says which that is.
func (r *report) firstRemark(remark remark, i int) string {
	var first string
	var firstRow, rows int
	for row := range r.summaries {
		if note := remark(r, r.summary(row), i); note != "" {
			if rows == 0 {
				first, firstRow = note, row
			}
			rows++
		}
	}
	if rows == 0 || len(r.summaries)*len(r.operators) == 1 {
		return first
	}
	which := r.outcome(firstRow, i).title()
	if rows > 1 {
		which += fmt.Sprintf(", and %d more like it", rows-1)
	}
	return which + ": " + first
}

func (r *report) onMissing(s *summary.Summary, i int) string {
	t := r.plan.Type(i)
	if s.Missing == 0 || number.CountNaN(t, s.Values[i].Data) == 0 {
		return ""
	}
	note := fmt.Sprintf("the result is NaN, with %d of %d values missing", s.Missing, s.Count)
	if other := r.operators[i].IgnoringNaN(); other != "" && !t.IsComplex() && s.Missing < s.Count {
		note += fmt.Sprintf("; --op %s ignores them", other)
	}
	return note
}

func (r *report) onOverflow(s *summary.Summary, i int) string {
	t := r.plan.Type(i)
	if estimate, wrapped := r.plan.Wrapped(s, i); wrapped {
		note := fmt.Sprintf("the result overflowed %v, and has wrapped", t)
		if !math.IsInf(estimate, 0) {
			note += fmt.Sprintf("; it should be about %.6g, which --type float64 gives", estimate)
		}
		return note
	}
	if !r.plan.Overflowed(s, i) {
		return ""
	}
	note := fmt.Sprintf("the values are finite, but the result overflowed %v", t)
	if t.IsFloat() && t != op.Float64 {
		note += "; --type float64 has more room"
	}
	return note
}

// onRounding names int64 only if that holds every result, since a type is for all of them.
func (r *report) onRounding() string {
	const note = "float64 has rounded integers of the text that have more than 15 digits"
	for i, o := range r.operators {
		fails := func(s summary.Summary) bool {
			return s.Missing > 0 || math.Abs(r.plan.Float(&s, i)) > 0.999*math.MaxInt64
		}
		if !o.IsFold() || !o.Kind.Accepts(op.Int64) || slices.ContainsFunc(r.summaries, fails) {
			return note
		}
	}
	return note + "; --type int64 keeps them exact"
}
