package main

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/summary"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/internal/arith/number"
)

// A report is the results of a job, on rank 0. It has a row for each series, with a value for each operator.
type report struct {
	*foldJob
	summaries    []summary.Summary
	severalFiles bool
}

// series returns the summary of a row, and which of the chosen columns and groups it is of. The rows
// of a group are together.
func (r *report) series(row int) (s *summary.Summary, column, group int) {
	width := r.set.Width()
	column, group = row%width, row/width
	return &r.summaries[column*(len(r.summaries)/width)+group], column, group
}

// outcome returns the result of operator i in a row.
func (r *report) outcome(row, i int) *outcome {
	s, column, group := r.series(row)
	t, value := r.plan.Type(i), &s.Values[i]
	o := &outcome{
		Op: r.operators[i].Name, Type: t.String(), Column: r.set.Names[column], Count: s.Count, Missing: s.Missing,
		Value: number.Format(t, value.Data), Bits: number.Hex(t, value.Data),
	}
	if r.operators[i].Kind.IsExtremum() && r.set.By == "" {
		o.Index = &value.Index
	}
	switch {
	case r.set.By != "":
		o.Group = &r.set.Groups.Keys[group]
	case r.set.Axis == dataset.DownColumns:
		o.Column = strconv.Itoa(row + 1)
	case r.set.Axis == dataset.AlongRows:
		o.Row = row + 1
	case o.Index != nil && value.Index >= 0:
		path, line := r.set.Locate(value.Index)
		o.Line = max(line, value.Line)
		if r.severalFiles {
			o.File = path
		}
	}
	return o
}

func (r *report) printJSON() error {
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	for row := range r.summaries {
		for i := range r.operators {
			if err := encoder.Encode(r.outcome(row, i)); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// rows yields the header and the rows of a table, with users' text passed through spell.
func (r *report) rows(spell func(string) string) iter.Seq[[]string] {
	hasColumns := r.set.Names[0] != "" || r.set.Axis == dataset.DownColumns
	labels := func(group, column, row string) (cells []string) {
		if r.set.By != "" {
			cells = append(cells, spell(group))
		}
		if hasColumns {
			cells = append(cells, spell(column))
		}
		if r.set.Axis == dataset.AlongRows {
			cells = append(cells, row)
		}
		return cells
	}
	return func(yield func([]string) bool) {
		cells := append(labels(r.set.KeyName, "column", "row"), "count", "missing")
		for _, o := range r.operators {
			cells = append(cells, o.Name)
		}
		for row := 0; yield(cells) && row < len(r.summaries); row++ {
			o, group := r.outcome(row, 0), ""
			if o.Group != nil {
				group = *o.Group
			}
			cells = append(labels(group, o.Column, strconv.Itoa(o.Row)), strconv.Itoa(o.Count), strconv.Itoa(o.Missing))
			for i := range r.operators {
				cells = append(cells, r.outcome(row, i).Value)
			}
		}
	}
}

func (r *report) printCSV() error {
	out := csv.NewWriter(os.Stdout)
	for cells := range r.rows(table.Defuse) {
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func (r *report) printTable() error {
	buffered := bufio.NewWriter(os.Stdout)
	out := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for cells := range r.rows(visible) {
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

// visible quotes a text that is empty, or that would disturb a terminal or a table.
func visible(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
