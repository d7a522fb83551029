package random

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/collective"
)

const mostRanks = 7

// A program is what all ranks of one job do. It can be run once.
type program struct {
	seed        uint64
	ranks       int
	smallFrames bool
	main        []*step
	teams       []*team // all that it makes, after the job's own
	arrays      int     // how many it makes
	findings
}

// A step is one line of a program. The members of its team take it, and other ranks pass it by.
// As all take their steps in one order, none waits for a rank that waits for it.
type step struct {
	name, arguments string
	team            *team
	index           int                 // among the steps of its team
	seed            uint64              // of what each rank decides for itself
	run             func(*caller) error // makes the call, and compares its results with the model's

	isCollective bool
	isPairwise   bool   // it is not, but it waits for some ranks, and its failure breaks the team
	delicate     bool   // it makes or frees something, and so gets more faults
	makesArray   bool   // without the array, plan or lock, a rank cannot go on with the team
	callsBack    bool   // it calls a function of the program
	then         func() // draws the steps that follow it closely, if not nil

	fault    *fault
	mustFail bool      // on every rank
	beside   *step     // one-sided access by another goroutine meanwhile
	branches [][]*step // in place of all the above: each for a goroutine, on teams of its own
}

// A team is the model of one.
type team struct {
	name    string
	members []int              // the job's rank for each of the team's
	handles []*collective.Team // by rank, as the program runs; nil where a fault left none
	maker   *step              // nil for the job's team
	arrays  []*array           // that the next step may use

	steps    int // how many it has
	lastCall int // the index of its last collective step
	exposure
}

func (t *team) size() int { return len(t.members) }

// A draft is one goroutine's list of steps, while they are being drawn.
type draft struct {
	dice
	program *program
	rows    []row              // those of the program's element types
	hostOf  func(rank int) int // for ranks of the job

	steps []*step
	teams []*team // that this goroutine may use
	team  *team   // that the next step is for

	depth     int  // how many forks lie above
	faultOdds int  // one call in so many has a fault; 0 for none
	tiny      bool // keeps the steps of a crowd cheap
}

func ranksOf(seed uint64) int {
	return pick(newDice(seed, 1), 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, mostRanks)
}

// draw returns the program of a seed.
func draw(seed uint64, hostOf func(rank int) int) *program {
	d := &draft{dice: newDice(seed, 0), program: &program{seed: seed}, hostOf: hostOf}
	p := d.program
	p.ranks = ranksOf(seed)
	p.smallFrames = d.oneIn(2)
	d.faultOdds = pick(d.dice, 0, 40, 15, 8)
	d.rows = slices.Concat(teamRows(), pick(d.dice, elements...).rows, pick(d.dice, elements...).rows)

	members := make([]int, p.ranks)
	for rank := range members {
		members[rank] = rank
	}
	d.newTeam(members, nil)
	d.drawSteps(d.between(5, 30))
	if p.ranks <= 3 && d.oneIn(50) {
		d.crowd()
	}
	d.inspectAll()
	p.exposeToLeavers()
	p.main = d.steps
	return p
}

func (d *draft) newTeam(members []int, maker *step) *team {
	t := &team{
		name:    fmt.Sprint("t", len(d.program.teams)),
		members: members,
		handles: make([]*collective.Team, len(members)),
		maker:   maker,
	}
	d.program.teams = append(d.program.teams, t)
	d.teams = append(d.teams, t)
	return t
}

func (d *draft) drawSteps(n int) {
	for ; n > 0 && len(d.teams) > 0; n-- {
		if len(d.teams) > 1 && d.depth < 2 && d.oneIn(10) {
			d.fork(d.between(2, min(len(d.teams), 4)), 6)
			continue
		}
		d.team = pick(d.dice, d.teams...)
		if len(d.team.faults) > 0 { // a second draw favours the teams that still work
			d.team = pick(d.dice, d.teams...)
		}
		d.drawStep()
	}
}

// drawStep adds a step on d.team.
func (d *draft) drawStep() {
	if d.oneIn(8) {
		d.add(d.accessDuringCall())
		return
	}
	d.add(d.drawFrom(d.rows))
}

// drawFrom returns the step of one of the rows, or nil if that row does not suit the team.
func (d *draft) drawFrom(rows []row) *step {
	total := 0
	for _, r := range rows {
		total += r.weight
	}
	lot := d.IntN(total)
	for lot >= rows[0].weight {
		lot -= rows[0].weight
		rows = rows[1:]
	}
	s := rows[0].draw(d)
	if s != nil && s.name == "" {
		s.name = rows[0].name
	}
	return s
}

// add appends s, unless it is nil, and may plant a fault in it.
func (d *draft) add(s *step) {
	if s == nil {
		return
	}
	t := s.team
	s.index = t.steps
	t.steps++
	if s.isCollective || s.isPairwise {
		d.plant(s)
	}
	if s.isCollective {
		s.mustFail = t.doomed
		t.lastCall = s.index
	}
	d.steps = append(d.steps, s)
	if s.then != nil {
		s.then()
	}
}

// access returns a step that is not collective.
func (d *draft) access(arguments string, run func(*caller) error) *step {
	return &step{team: d.team, arguments: arguments, seed: d.Uint64(), run: run}
}

// call returns a collective step, which completes the accesses before it.
func (d *draft) call(arguments string, run func(*caller) error) *step {
	d.team.completeAccesses()
	s := d.access(arguments, run)
	s.isCollective = true
	return s
}

func named(name string, s *step) *step {
	s.name = name
	return s
}

// fork deals the teams to some goroutines, and draws steps for each.
func (d *draft) fork(goroutines, steps int) {
	fork := new(step)
	var remaining []*team
	for i := range goroutines {
		branch := *d
		branch.steps, branch.teams = nil, nil
		branch.depth++
		for j := i; j < len(d.teams); j += goroutines {
			branch.teams = append(branch.teams, d.teams[j])
		}
		branch.drawSteps(d.between(1, steps))
		fork.branches = append(fork.branches, branch.steps)
		remaining = append(remaining, branch.teams...)
	}
	d.teams = remaining
	d.steps = append(d.steps, fork)
}

// crowd makes hundreds of teams with an array each, and then uses them all at once.
func (d *draft) crowd() {
	odds := d.faultOdds
	d.tiny, d.faultOdds = true, 0
	fork := new(step)
	parent := pick(d.dice, d.teams...)
	for range d.between(100, 300) {
		d.team = parent
		d.add(named("Team.Dup", dup(d)))
		d.team = d.teams[len(d.teams)-1]
		d.add(named("Generate", generate[int64](d)))

		branch := *d
		branch.steps, branch.faultOdds = nil, odds
		branch.depth++
		branch.add(named("Array.Get", onView(get[int64])(&branch)))
		branch.add(named("Team.Barrier", barrier(&branch)))
		fork.branches = append(fork.branches, branch.steps)
	}
	d.steps = append(d.steps, fork)
}

// inspectAll ends a program with a look at every array, so that no write goes unchecked.
func (d *draft) inspectAll() {
	d.faultOdds = 0
	for _, d.team = range d.teams {
		for _, a := range d.team.arrays {
			d.add(named("Array.Local", a.inspect(d)))
		}
	}
}

// String lists the program.
func (p *program) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d ranks, small frames %v\n", p.ranks, p.smallFrames)
	list(&b, p.main, "")
	return b.String()
}

func list(b *strings.Builder, steps []*step, indent string) {
	for _, s := range steps {
		if s.team != nil {
			fmt.Fprintf(b, "%s%v\n", indent, s)
			continue
		}
		for _, branch := range s.branches {
			fmt.Fprintf(b, "%sgo\n", indent)
			list(b, branch, indent+"    ")
		}
		fmt.Fprintf(b, "%swait\n", indent)
	}
}

func (s *step) String() string {
	text := fmt.Sprintf("%s.%d %s(%s)", s.team.name, s.index, s.name, s.arguments)
	if s.beside != nil {
		text += fmt.Sprintf(" during %s(%s)", s.beside.name, s.beside.arguments)
	}
	if s.fault != nil {
		text += fmt.Sprintf("  <- rank %d of the job: %s", s.fault.culprit, s.fault.text)
	}
	return text
}
