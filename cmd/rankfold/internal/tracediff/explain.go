package tracediff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
)

// String tells a user where the runs part, whose fault that is, and what was not compared.
func (c *Comparison) String() string {
	paragraphs := []string{c.opening(), c.furtherDoubts(), c.ending(), c.passedOver()}
	return strings.Join(slices.DeleteFunc(paragraphs, isEmpty), "\n\n")
}

func (c *Comparison) opening() string {
	if first := c.first(); first != nil {
		return "The runs part here:\n" + c.explain(first)
	}
	text := fmt.Sprintf("The runs are the same. Calls compared: %d.", c.Calls)
	if !c.runs[0].closed() {
		text += "\nBoth failed, crashed or left their team open after those."
	}
	return text
}

func (c *Comparison) furtherDoubts() string {
	if len(c.doubtful) < 2 {
		return ""
	}
	text := "These later calls differ too, perhaps as a consequence:"
	for _, d := range c.doubtful[1:] {
		text += "\n  " + d.pair[d.run].describe()
		if d.repeats > 0 {
			text += fmt.Sprintf(", and %d more from that line", d.repeats)
		}
	}
	return text
}

// ending says how the comparison ended, if it went past the first difference.
func (c *Comparison) ending() string {
	switch {
	case len(c.doubtful) == 0:
		return ""
	case c.final == nil:
		return fmt.Sprintf("The comparison went on to the end. Calls found the same: %d.", c.Calls)
	}
	return "The comparison went on, and the runs part again here:\n" + c.explain(c.final)
}

func (c *Comparison) passedOver() string {
	if len(c.passed) == 0 {
		return ""
	}
	text := "Passed over, since their data may depend on the rank count; runs on one count compare them too:"
	for _, p := range c.passed {
		text += fmt.Sprintf("\n  %s: %s", p.caller, p.kind)
		if p.elemType != "" {
			text += " (" + p.elemType + ")"
		}
		switch a, b := p.calls[0], p.calls[1]; {
		case a != b:
			text += fmt.Sprintf(", %s in %s and %d in %s", calls(a), c.runs[0].dir, b, c.runs[1].dir)
		case a > 1:
			text += ", " + calls(a)
		}
	}
	return text
}

func calls(n int) string {
	if n == 1 {
		return "1 call"
	}
	return fmt.Sprint(n, " calls")
}

func (c *Comparison) explain(d *difference) (text string) {
	for run, s := range d.pair {
		text += fmt.Sprintf("  %s (-n %d): %s\n", c.runs[run].dir, c.runs[run].about.Size, s.describe())
	}
	text += c.cause(d)
	if d.repeats > 0 {
		text += fmt.Sprintf("\nLater calls from that line that differ too: %d.", d.repeats)
	}
	return text
}

func (s *step) describe() string {
	if s == nil {
		return "no further call"
	}
	text := fmt.Sprintf("%s: call %d", s.Caller, s.Number)
	if s.Team != job.RootTeam {
		text += fmt.Sprintf(" of a team of %d from Dup or Split", s.Size)
	}
	text += ", " + s.Kind
	if s.Type != "" {
		text += fmt.Sprintf(" (%s)", strings.Join(slices.DeleteFunc([]string{s.Op, s.Type, s.Options, s.amount()}, isEmpty), ", "))
	}
	return text
}

// amount is empty if the trace does not say: a call has the count 0 if the ranks each give their own.
func (s *step) amount() string {
	if s.Count > 0 {
		return fmt.Sprint("count ", s.Count)
	}
	if length := s.total(input).Length; length > 0 {
		return fmt.Sprint(length, " in all")
	}
	return ""
}

func isEmpty(text string) bool { return text == "" }

func (c *Comparison) cause(d *difference) string {
	a, b := d.pair[0], d.pair[1]
	switch d.verdict {
	case OtherCall:
		return "The calls themselves differ: the program took another path, or gave other arguments."
	case PerRankInput:
		return "This call's input is per rank, so another rank count is another input. Here it gave another result.\n" +
			"Either that is meant, or the ranks rounded their own parts, or their data already differed.\n" +
			"For bits that do not depend on the rank count, reduce a shared array or use AllReduceRows."
	case OtherInput:
		return c.inputCause(d.pair)
	case Stopped:
		if c.stopped(0, d.pair) || a == nil && b == nil && !c.runs[0].closed() {
			return c.runs[0].dir + a.fate()
		}
		return c.runs[1].dir + b.fate()
	}
	const lead = "Its input was the same, but its result differs"
	switch {
	case a.Options != "" && !strings.HasPrefix(a.Options, "AnyLayout"):
		return lead + ", as a level below AnyLayout may allow."
	case a.Op == op.Func.String():
		return lead + ". Does the program's function depend on more than its two arguments?"
	case a.Op == "":
		return lead + ": the ranks were given other roots, counts or partners."
	}
	return lead + ". Unless the program wrote to an operand during the call, that is a fault of rankfold or the hardware; try rankfold verify."
}

func (c *Comparison) inputCause(p pair) string {
	const lead, before = "Its input already differed", ", so the cause lies before this call, in the program's own code or data."
	role := p[0].role()
	switch {
	case c.ranksDiffer(p) && role.onlyMoves():
		return lead + before + "\nThat is no fault if these values are meant to depend on the rank count."
	case !c.ranksDiffer(p) && (p[0].Input.Scope == trace.PerRank || role == gathers):
		return lead + ranksThatDiffer(p[0], p[1]) + before
	case p.sameResult():
		return lead + before + "\nIts result was the same."
	}
	return lead + before
}

// ranksThatDiffer is for inputs that each rank gives, in teams of one size.
func ranksThatDiffer(a, b *step) string {
	var ranks []int
	for rank := range a.ranks {
		if a.ranks[rank].input.Sum != b.ranks[rank].input.Sum {
			ranks = append(ranks, rank)
		}
	}
	return " on " + fault.Name(ranks)
}

// fate says how a run stopped at s, which may be nil.
func (s *step) fate() string {
	switch {
	case s == nil:
		return " ended before this point without closing its team: it crashed, was killed or aborted."
	case s.Error == "":
		return fmt.Sprintf(" crashed or was killed there: %s never finished the call.", fault.Name(s.unfinished()))
	}
	return " failed there: " + s.Error
}
