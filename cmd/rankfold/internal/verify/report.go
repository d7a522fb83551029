package verify

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

// mostFailures is how many wrong results a report spells out.
const mostFailures = 10

// A Report is what [Run] found.
type Report struct {
	Layouts  []string
	ByKind   [op.KindCount]Tally
	Total    Tally
	Failures []string // the first few
}

// A Tally counts cases, and their results over all calls and layouts. A result is wrong if it
// is wrong on any rank.
type Tally struct{ Cases, Results, Wrong int }

// Err returns nil if every bit was right.
func (r *Report) Err() error {
	if r.Total.Wrong == 0 {
		return nil
	}
	return fmt.Errorf("wrong bits in %d of %d results:\n  %s", r.Total.Wrong, r.Total.Results, strings.Join(r.Failures, "\n  "))
}

// WriteTable writes a row for each operator, and one for all.
func (r *Report) WriteTable(w io.Writer) error {
	table := fmt.Appendf(nil, "%-16s %7s %8s %6s\n", "operator", "cases", "results", "wrong")
	row := func(name string, t Tally) {
		table = fmt.Appendf(table, "%-16s %7d %8d %6d\n", name, t.Cases, t.Results, t.Wrong)
	}
	for kind, tally := range r.ByKind {
		if tally.Cases > 0 {
			row(op.Kind(kind).String(), tally)
		}
	}
	row("all", r.Total)
	_, err := w.Write(table)
	return err
}

// findings are one rank's. The first two lists have an entry for each result.
type findings struct {
	kinds    []op.Kind
	wrong    []uint8
	failures []string
}

func (r *runner) note(c *vectors.Case, wrong error) {
	r.kinds = append(r.kinds, c.Kind)
	r.wrong = append(r.wrong, 0)
	if wrong == nil {
		return
	}
	r.wrong[len(r.wrong)-1] = 1
	if len(r.failures) < mostFailures {
		r.failures = append(r.failures, fmt.Sprintf("rank %d, layout %q: %v\n", r.team.Rank(), r.layout.Name, wrong))
	}
}

// report joins the ranks' findings.
func (r *runner) report(ctx context.Context, cases []vectors.Case, layouts []Layout) (*Report, error) {
	anywhere := make([]uint8, len(r.wrong))
	if err := collective.AllReduceEach(ctx, r.team, anywhere, r.wrong, collective.Or); err != nil {
		return nil, err
	}
	failures, _, err := collective.AllGatherV(ctx, r.team, nil, []byte(strings.Join(r.failures, "")))
	if err != nil {
		return nil, err
	}
	report := &Report{Total: Tally{Cases: len(cases), Results: len(r.kinds)}}
	for _, l := range layouts {
		report.Layouts = append(report.Layouts, l.Name)
	}
	for i := range cases {
		report.ByKind[cases[i].Kind].Cases++
	}
	for i, kind := range r.kinds {
		wrong := int(anywhere[i] | r.wrong[i]) // the runtime under test cannot hide this rank's own
		report.ByKind[kind].Results++
		report.ByKind[kind].Wrong += wrong
		report.Total.Wrong += wrong
	}
	for line := range strings.Lines(string(failures)) {
		if len(report.Failures) < mostFailures {
			report.Failures = append(report.Failures, strings.TrimSuffix(line, "\n"))
		}
	}
	return report, nil
}
