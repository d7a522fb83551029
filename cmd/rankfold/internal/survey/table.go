package survey

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rankfold/rankfold/internal/control/status"
	"github.com/rankfold/rankfold/internal/fault"
)

const (
	// longWait is the seconds from which a wait is spelt out below the table. Shorter ones are routine.
	longWait = 1
	// mostHosts is how many a line of the list of jobs names.
	mostHosts = 4
)

// table returns rows of cells, aligned. An empty cell shows as a dash.
func table(rows [][]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(row[i], "-")
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // into memory
	return text.String()
}

// List returns a table with a line for each run.
func List(runs []Summary) string {
	rows := [][]string{{"JOB", "ATTEMPT", "STATE", "RANKS", "AGE", "HOSTS"}}
	for _, r := range runs {
		hosts := strings.Join(r.Hosts[:min(len(r.Hosts), mostHosts)], ",")
		if len(r.Hosts) > mostHosts {
			hosts += fmt.Sprintf(" and %d more", len(r.Hosts)-mostHosts)
		}
		rows = append(rows, []string{r.Job, r.Attempt, r.State, fmt.Sprintf("%d/%d", r.Answered, r.Size), duration(r.Seconds), hosts})
	}
	return table(rows)
}

// Table returns a heading, lines for each rank, and then what holds the run up.
func (run *Run) Table() string {
	rows := [][]string{{"RANK", "HOST", "PID", "STATE", "TEAM", "CALL", "FOR", "WAITS FOR", "PATHS"}}
	for _, r := range run.Ranks {
		var pid string
		if r.PID != 0 {
			pid = strconv.Itoa(r.PID)
		}
		calls := r.current()
		if len(calls) == 0 {
			rows = append(rows, []string{strconv.Itoa(r.Rank), r.Host, pid, r.State, "", "", "", "", r.paths()})
		}
		for _, c := range calls {
			team := c.Team[:min(len(c.Team), 8)]
			rows = append(rows, []string{strconv.Itoa(r.Rank), r.Host, pid, r.State, team, c.title(), duration(c.Seconds), list(c.WaitsFor), r.paths()})
		}
	}
	text := fmt.Sprintf("job %s, attempt %s: %s, %s old, %d of %d ranks answered\n\n%s",
		run.Job, run.Attempt, run.State, duration(run.Seconds), run.Answered, run.Size, table(rows))
	if findings := slices.Concat(run.unheard(), run.failures(), run.longWaits()); len(findings) > 0 {
		text += "\n" + strings.Join(findings, "\n") + "\n"
	}
	return text
}

// current returns the calls that a rank is in, or else the one that ended last.
func (r *Rank) current() []Call {
	calls := slices.DeleteFunc(slices.Clone(r.Calls), func(c Call) bool { return c.Ended })
	if len(calls) > 0 || len(r.Calls) == 0 {
		return calls
	}
	return []Call{slices.MinFunc(r.Calls, func(a, b Call) int {
		return cmp.Or(cmp.Compare(min(b.Number, 1), min(a.Number, 1)), cmp.Compare(a.Seconds, b.Seconds))
	})}
}

func (r *Rank) paths() string {
	var parts []string
	for _, p := range r.Paths {
		parts = append(parts, p.Path+": "+list(p.Ranks))
	}
	return strings.Join(parts, "; ")
}

func (c *Call) title() string {
	switch {
	case c.Team == "":
		return c.Name
	case c.Number == 0:
		return "before the first"
	case c.Ended:
		return fmt.Sprintf("after %d (%s)", c.Number, c.Name)
	}
	return fmt.Sprintf("%d (%s)", c.Number, c.Name)
}

func (run *Run) unheard() []string {
	var g groups
	for _, r := range run.Ranks {
		switch r.State {
		case string(status.Silent):
			g.add("no answer", r.Rank, nil)
		case absent:
			g.add("not here to join", r.Rank, nil)
		}
	}
	return g.lines(func(what string, ranks, _ []int) string { return what + ": " + fault.Name(ranks) })
}

// failures names each broken team once, with the cause that its first rank gives.
func (run *Run) failures() (lines []string) {
	named := make(map[string]bool)
	for _, r := range run.Ranks {
		for _, c := range r.Calls {
			if c.Error != "" && !named[c.Team] {
				named[c.Team] = true
				lines = append(lines, fmt.Sprintf("team %.8s is broken: %s", c.Team, c.Error))
			}
		}
	}
	return lines
}

// longWaits says, for each call, which ranks wait in it and for which others.
func (run *Run) longWaits() []string {
	var g groups
	for _, r := range run.Ranks {
		for _, c := range r.Calls {
			if len(c.WaitsFor) == 0 || c.Seconds < longWait {
				continue
			}
			call := c.Name
			if c.Team != "" {
				call = fmt.Sprintf("call %s of team %.8s", c.title(), c.Team)
			}
			g.add(call, r.Rank, c.WaitsFor)
		}
	}
	return g.lines(func(call string, waiting, awaited []int) string {
		whom := "each other"
		if len(awaited) > 0 {
			whom = fault.Name(awaited)
		}
		return fmt.Sprintf("%s: %s waiting for %s", call, fault.Name(waiting), whom)
	})
}

// groups gathers ranks, and those that they wait for, under titles in the order of their first use.
type groups struct {
	titles           []string
	members, awaited map[string]map[int]bool
}

func (g *groups) add(title string, rank int, awaited []int) {
	if g.members == nil {
		g.members, g.awaited = make(map[string]map[int]bool), make(map[string]map[int]bool)
	}
	if g.members[title] == nil {
		g.titles = append(g.titles, title)
		g.members[title], g.awaited[title] = make(map[int]bool), make(map[int]bool)
	}
	g.members[title][rank] = true
	for _, other := range awaited {
		g.awaited[title][other] = true
	}
}

// lines returns a line for each group, from its members and the others that they wait for.
func (g *groups) lines(line func(title string, members, awaited []int) string) (lines []string) {
	for _, title := range g.titles {
		members := g.members[title]
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(g.awaited[title])), func(rank int) bool { return members[rank] })
		lines = append(lines, line(title, slices.Sorted(maps.Keys(members)), others))
	}
	return lines
}

// list spells out ascending ranks, as in "0, 1, 4-9", and cuts a long list short.
func list(ranks []int) string {
	_, numbers, _ := strings.Cut(fault.Name(ranks), " ")
	return numbers
}

func duration(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}
