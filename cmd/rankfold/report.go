package main

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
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

// summary returns that of a row. The rows of a group are together, but the summaries of a column.
func (r *report) summary(row int) *summary.Summary {
	width := r.set.Width()
	column, group := row%width, row/width
	return &r.summaries[column*(len(r.summaries)/width)+group]
}

// subject returns an outcome with only the fields that tell which series a row is of.
func (r *report) subject(row int) *outcome {
	width := r.set.Width()
	o := &outcome{Column: r.set.Names[row%width]}
	switch {
	case r.set.By != "":
		o.Group = &r.set.Groups.Keys[row/width]
	case r.set.Axis == dataset.DownColumns:
		o.Column = strconv.Itoa(row + 1)
	case r.set.Axis == dataset.AlongRows:
		o.Row = row + 1
	}
	return o
}

// outcome returns the result of operator i in a row.
func (r *report) outcome(row, i int) *outcome {
	o, s := r.subject(row), r.summary(row)
	t, value := r.plan.Type(i), &s.Values[i]
	o.Op, o.Type = r.operators[i].Name, t.String()
	o.Count, o.Missing = s.Count, s.Missing
	o.Value, o.Bits = number.Format(t, value.Data), number.Hex(t, value.Data)
	if !r.operators[i].Kind.IsExtremum() || r.set.By != "" {
		return o
	}
	o.Index = &value.Index
	if value.Index >= 0 && r.set.Axis == dataset.NoAxis {
		path, line := r.set.Locate(value.Index)
		o.Line = max(line, value.Line) // one is of a text that is held, the other of one that was streamed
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

// labels returns the first cells of a table's line: those that this table has of a group, a column and a row.
func (r *report) labels(group, column, row string) (cells []string) {
	if r.set.By != "" {
		cells = append(cells, group)
	}
	if r.set.Names[0] != "" || r.set.Axis == dataset.DownColumns {
		cells = append(cells, column)
	}
	if r.set.Axis == dataset.AlongRows {
		cells = append(cells, row)
	}
	return cells
}

// header and cells return the lines of a table, with users' text passed through spell.
func (r *report) header(spell func(string) string) []string {
	cells := append(r.labels(spell(r.set.KeyName), "column", "row"), "count", "missing")
	for _, o := range r.operators {
		cells = append(cells, o.Name)
	}
	return cells
}

func (r *report) cells(row int, spell func(string) string) []string {
	o, s := r.subject(row), r.summary(row)
	var group string
	if o.Group != nil {
		group = spell(*o.Group)
	}
	cells := append(r.labels(group, spell(o.Column), strconv.Itoa(o.Row)), strconv.Itoa(s.Count), strconv.Itoa(s.Missing))
	for i := range r.operators {
		cells = append(cells, number.Format(r.plan.Type(i), s.Values[i].Data))
	}
	return cells
}

func (r *report) printCSV() error {
	out := csv.NewWriter(os.Stdout)
	if err := out.Write(r.header(table.Defuse)); err != nil {
		return err
	}
	for row := range r.summaries {
		if err := out.Write(r.cells(row, table.Defuse)); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func (r *report) printTable() error {
	buffered := bufio.NewWriter(os.Stdout)
	out := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, strings.Join(r.header(visible), "\t"))
	for row := range r.summaries {
		fmt.Fprintln(out, strings.Join(r.cells(row, visible), "\t"))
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
