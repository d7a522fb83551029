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

// String tells a user where the runs part, and whose fault that is.
func (c *Comparison) String() string {
	if c.Verdict == Same {
		text := fmt.Sprintf("The runs are the same. Calls compared: %d.", c.Calls)
		if !c.runs[0].closed() {
			text += "\nBoth failed, crashed or left their team open after those."
		}
		return text
	}
	text := "The runs part here:\n"
	for run, s := range c.steps {
		text += fmt.Sprintf("  %s (-n %d): %s\n", c.runs[run].dir, c.runs[run].about.Size, s.describe())
	}
	return text + c.cause()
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
		text += fmt.Sprintf(" (%s)", strings.Join(slices.DeleteFunc([]string{s.Op, s.Type, s.Options, fmt.Sprint("count ", s.Count)}, isEmpty), ", "))
	}
	return text
}

func isEmpty(text string) bool { return text == "" }

func (c *Comparison) cause() string {
	a, b := c.steps[0], c.steps[1]
	switch c.Verdict {
	case OtherCall:
		return "The calls themselves differ: the program took another path, or gave other arguments."
	case PerRankInput:
		return "This call's input is per rank, so another rank count is another input.\n" +
			"For bits that do not depend on the rank count, reduce a shared array or use AllReduceRows."
	case OtherInput:
		return "Its input already differed" + ranksThatDiffer(a, b) + ", so the cause lies before this call, in the program's own code or data."
	case Stopped:
		if c.stopped(0, c.steps) || a == nil && b == nil && !c.runs[0].closed() {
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

// ranksThatDiffer is for inputs that are per rank.
func ranksThatDiffer(a, b *step) string {
	if a.Input.Scope != trace.PerRank {
		return ""
	}
	var ranks []int
	for rank := range a.ranks {
		if a.ranks[rank].input != b.ranks[rank].input {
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
