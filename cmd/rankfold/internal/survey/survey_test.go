package survey

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/status"
)

func runsOf(reports ...status.Report) []Run {
	heard := newReports()
	for _, r := range reports {
		heard.add(flatmap.Encode(&r))
	}
	return heard.runs("job")
}

// running returns the report of one of three ranks.
func running(rank int, teams ...status.Team) status.Report {
	r := status.Report{Attempt: "0", Session: 7, Rank: rank, Instance: uint64(rank + 1), Size: 3, State: status.Running}
	for _, t := range teams {
		r.AddTeam(t)
	}
	return r
}

func waitingFor(peer int) status.Team {
	return status.Team{
		ID: job.RootTeam, Calls: 5, Name: "Gather", InCall: true, Age: 2000,
		Members: status.SetOf([]int{0, 1, 2}), Wait: status.Wait{Waiting: true, Peer: peer},
	}
}

func TestWhenAllHaveArrivedARankWaitsForItsPartner(t *testing.T) {
	busy := status.Team{ID: job.RootTeam, Calls: 5, Name: "Gather", InCall: true}
	for want, last := range map[string]status.Team{"ranks 0, 1 waiting for rank 2": busy, "ranks 0, 1, 2 waiting for each other": waitingFor(0)} {
		run := runsOf(running(0, waitingFor(1)), running(1, waitingFor(2)), running(2, last))[0]
		if got := run.Ranks[0].Calls[0].WaitsFor; !reflect.DeepEqual(got, []int{1}) || !strings.HasSuffix(run.Table(), want+"\n") {
			t.Errorf("want %q:\n%s", want, run.Table())
		}
	}
}

func TestARankThatMeetsTheOthersMeanwhileShowsOnce(t *testing.T) {
	joining := running(0)
	joining.Session, joining.State = 0, status.Joining
	if runs := runsOf(joining, running(0), running(1)); len(runs) != 1 || runs[0].State != "running" || runs[0].Answered != 2 {
		t.Errorf("got %+v", runs)
	}
}

func TestTwoProcessesWithOneRankBothShow(t *testing.T) {
	twin := running(1)
	twin.Instance = 99
	if run := runsOf(running(0), running(1), twin, running(2))[0]; len(run.Ranks) != 4 || run.Answered != 3 {
		t.Errorf("got %+v", run)
	}
}

func TestInventedRunsTakeBoundedRoom(t *testing.T) {
	var invented []status.Report
	for session := range uint64(1000) {
		invented = append(invented, status.Report{Session: session + 1, Instance: 1, Size: env.MaxRanks})
	}
	if runs := runsOf(invented...); len(runs) == 0 || len(runs) > maxRanks/env.MaxRanks {
		t.Errorf("kept %d runs", len(runs))
	}
}

func FuzzNoReportReachesATerminalRaw(f *testing.F) {
	const hostile = "a\x1b]0;b\x07\t\r\n\u009b\u202e\xff"
	team := waitingFor(-4)
	team.Name, team.Failure, team.Age, team.Members = hostile, hostile, -1<<63, status.Set{0xf8, 0xff}
	r := running(1, team)
	r.Attempt, r.Host, r.State, r.Age, r.Wait = hostile, hostile, hostile, 1<<63-1, status.Wait{Waiting: true, Peer: 3}
	r.PackedTeams = append(r.PackedTeams, 0xff, 0xff, 0x80)
	f.Add(flatmap.Encode(&r))
	r.Instance = 0
	f.Add(flatmap.Encode(&r))
	f.Fuzz(func(t *testing.T, data []byte) {
		heard := newReports()
		heard.add(data)
		heard.nextQueries()
		for _, run := range heard.runs("job") {
			encoded, err := json.Marshal(run)
			if err != nil {
				t.Fatal(err)
			}
			list := List([]Summary{run.Summary})
			text := strings.ReplaceAll(run.Table()+list+string(encoded), "\n", "")
			if strings.Count(list, "\n") != 2 || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("printed %q", text)
			}
		}
	})
}
