package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/status"
	"github.com/rankfold/rankfold/internal/lane"
)

// The types in this file are the JSON of "rankfold ps" and "rankfold status". Their texts are safe
// to print, and their ranks are numbered as in the job.

// A Summary is one run of a job: the ranks that have met, or that are waiting to.
type Summary struct {
	Job      string   `json:"job"`
	Attempt  string   `json:"attempt"`
	State    string   `json:"state"`
	Size     int      `json:"size"`
	Answered int      `json:"answered"` // how many of its ranks
	Seconds  float64  `json:"seconds"`  // since the first of those began to join
	Hosts    []string `json:"hosts"`
}

// A Run is a [Summary] with all its ranks.
type Run struct {
	Summary
	Ranks []Rank `json:"ranks"`
}

// A Rank is one process of a run, or the place of one that has not answered.
type Rank struct {
	Rank  int    `json:"rank"`
	State string `json:"state"`
	Host  string `json:"host,omitempty"`
	PID   int    `json:"pid,omitempty"`
	Calls []Call `json:"calls"`
	Paths []Path `json:"paths"`
}

// A Call is the latest that a rank has begun on a team. Joining, and a one-sided access or a message that waits,
// are calls without a team.
type Call struct {
	Team     string  `json:"team,omitempty"`
	Number   uint64  `json:"number,omitempty"`
	Name     string  `json:"name,omitempty"`
	Ended    bool    `json:"ended"`
	Seconds  float64 `json:"seconds"` // since it began, or if it has ended, since then
	WaitsFor []int   `json:"waits_for,omitempty"`
	Error    string  `json:"error,omitempty"`
}

// A Path lists the peers that a rank reaches in one way.
type Path struct {
	Path  string `json:"path"`
	Ranks []int  `json:"ranks"`
}

const (
	absent   = "absent" // the state of a rank that has not come to join
	rootTeam = "all"
)

// Printable returns text with all that a terminal might act on spelt out, as in a Go string.
func Printable(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

func clean(text string) string { return Printable(status.Shorten(text)) }

func seconds(milliseconds int64) float64 { return float64(min(max(milliseconds, 0), 1e12)) / 1000 }

// progress is how many calls each rank that has answered has begun, by team.
type progress map[int]map[uint64]uint64

// runOf puts the reports of one run together.
func runOf(name string, key runKey, reports []*status.Report) Run {
	run := Run{Summary: Summary{Job: name, Attempt: clean(key.attempt), Size: key.size, Hosts: []string{}}}
	slices.SortFunc(reports, func(a, b *status.Report) int { return cmp.Compare(b.Age, a.Age) })
	own, hearsay, begun := make(map[int][]*status.Report), make(map[int]status.Process), make(progress)
	for _, r := range reports {
		if r.Instance == 0 {
			hearsay[r.Rank] = r.Process
			continue
		}
		run.Seconds = max(run.Seconds, seconds(r.Age))
		own[r.Rank] = append(own[r.Rank], r)
		begun[r.Rank] = make(map[uint64]uint64)
		for _, t := range r.Teams() {
			begun[r.Rank][t.ID] = t.Calls
		}
	}

	unheard := string(status.Silent)
	if key.session == 0 {
		unheard = absent
	}
	for rank := range key.size {
		for _, r := range own[rank] {
			run.Ranks = append(run.Ranks, rankOf(r, begun))
		}
		if own[rank] == nil {
			p := hearsay[rank]
			run.Ranks = append(run.Ranks, Rank{Rank: rank, State: unheard, Host: clean(p.Host), PID: p.PID, Calls: []Call{}, Paths: []Path{}})
		}
	}

	hosts := map[string]bool{"": true}
	for _, r := range run.Ranks {
		if !hosts[r.Host] {
			hosts[r.Host] = true
			run.Hosts = append(run.Hosts, r.Host)
		}
	}
	run.Answered, run.State = len(own), stateOf(run.Ranks)
	return run
}

// stateOf returns the state of a run: that of the ranks which matter most.
func stateOf(ranks []Rank) string {
	for _, state := range []status.State{status.Failed, status.Joining, status.Running, status.Finished} {
		if slices.ContainsFunc(ranks, func(r Rank) bool { return r.State == string(state) }) {
			return string(state)
		}
	}
	return string(status.Silent)
}

func rankOf(r *status.Report, begun progress) Rank {
	rank := Rank{Rank: r.Rank, State: clean(string(r.State)), Host: clean(r.Host), PID: r.PID, Calls: []Call{}, Paths: []Path{}}
	if r.State == status.Joining {
		rank.Calls = append(rank.Calls, Call{Name: "Join", Seconds: seconds(r.Age), WaitsFor: r.Missing.Below(r.Size)})
	}
	for _, t := range r.Teams() {
		call := Call{Team: teamName(t.ID), Number: t.Calls, Name: clean(t.Name), Ended: !t.InCall, Seconds: seconds(t.Age), Error: clean(t.Failure)}
		if t.Waiting {
			call.WaitsFor = begun.awaited(t, r.Size)
		}
		rank.Calls = append(rank.Calls, call)
	}
	if r.Waiting {
		rank.Calls = append(rank.Calls, Call{Name: "access or message", Seconds: seconds(r.Waited), WaitsFor: peerOf(r.Wait, r.Size)})
	}
	paths := []lane.Path{lane.SharedMemory, lane.TCP, lane.TLS, lane.NATS}
	for i, peers := range []status.Set{r.SharedMemory, r.TCP, r.TLS, r.NATS} {
		if ranks := peers.Below(r.Size); ranks != nil {
			rank.Paths = append(rank.Paths, Path{string(paths[i]), ranks})
		}
	}
	return rank
}

func teamName(id uint64) string {
	if id == job.RootTeam {
		return rootTeam
	}
	return fmt.Sprintf("%016x", id)
}

// awaited returns whom a waiting call is held up by. A rank knows only its partner, who may be waiting
// too. So these are the members that have not begun the call, or are silent; failing that, the partner.
func (p progress) awaited(t status.Team, size int) []int {
	late := slices.DeleteFunc(t.Members.Below(size), func(member int) bool {
		calls, known := p[member][t.ID]
		return p[member] != nil && (!known || calls >= t.Calls)
	})
	if len(late) > 0 {
		return slices.Clone(late) // without the room of the whole team
	}
	return peerOf(t.Wait, size)
}

func peerOf(w status.Wait, size int) []int {
	if w.Peer < 0 || w.Peer >= size {
		return nil
	}
	return []int{w.Peer}
}
