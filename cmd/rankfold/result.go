package main

import (
	"encoding/json"
	"fmt"
	"os"
)

// An outcome is what reduce and prefix print.
type outcome struct {
	Op      string  `json:"op"`
	Type    string  `json:"type"`
	Column  string  `json:"column,omitempty"`
	Group   *string `json:"group,omitempty"` // with --by; it may be empty
	Row     int     `json:"row,omitempty"`   // with --axis 1, from 1
	Count   int     `json:"count"`
	Missing int     `json:"missing"`
	Value   string  `json:"value"`
	Bits    string  `json:"bits"`

	Index *int   `json:"index,omitempty"` // of a minimum or maximum
	Line  int    `json:"line,omitempty"`
	File  string `json:"file,omitempty"` // if there are several

	Output    string `json:"output,omitempty"` // of a prefix, whose last element is Value
	Exclusive bool   `json:"exclusive,omitempty"`
}

func (o *outcome) print(asJSON bool) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(o)
	}
	_, err := fmt.Println(o)
	return err
}

// title tells o from the other results of its command.
func (o *outcome) title() string {
	title := o.Op
	if o.Column != "" {
		title += fmt.Sprintf(" of column %q", o.Column)
	}
	if o.Row > 0 {
		title += fmt.Sprintf(" of row %d", o.Row)
	}
	if o.Group != nil {
		title += fmt.Sprintf(" in group %q", *o.Group)
	}
	return title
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
	if o.File != "" {
		text += " in " + o.File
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
