package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Each file in testdata is a scenario: commands, and indented below each what the machines then do.
// After a deliberate change, RANKFOLD_TEST_RECORD=1 rewrites the indented lines; review the diff.
//
// Rules: WIRE-4, WIRE-5, WIRE-6, WIRE-17, WIRE-18, WIRE-19, FAIL-2, FAIL-3, FAIL-4, FAIL-5.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if os.Getenv("RANKFOLD_TEST_RECORD") != "" {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the scenario now goes:\n%s", got)
			}
		})
	}
}

// A stage runs machines on a bus that delivers at once and in order, under a clock that only wait moves.
type stage struct {
	t          *testing.T
	size       int
	now        time.Time
	processes  []*process
	inFlight   []delivery
	lost       []string // kinds of message
	shown      []string // kinds of message; the rest are left out of the transcript
	transcript strings.Builder
}

// A process is a machine and its surroundings. Its name is its instance, in hexadecimal.
type process struct {
	*Machine
	name          string
	subscriptions []string
	offline, late bool
}

type delivery struct {
	to   *process
	data []byte
}

var epoch = time.Unix(1e9, 0)

func play(t *testing.T, script string) string {
	s := &stage{t: t, now: epoch}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "\t") {
			continue
		}
		s.transcript.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			s.command(words[0], words[1:])
		}
	}
	return s.transcript.String()
}

func (s *stage) command(verb string, args []string) {
	switch verb {
	case "size":
		s.size = s.number(args[0])
	case "show":
		s.shown = args
	case "lose":
		s.lost = args
	case "wait":
		s.wait(args[0])
	case "start": // NAME RANK [attempt=A] [size=N] [frame=N]
		s.start(args[0], s.number(args[1]), args[2:])
	case "met": // starts processes a0, a1, ... as all ranks, and leaves their joining out
		before := s.transcript.String()
		for rank := range s.size {
			s.start(fmt.Sprint("a", rank), rank, nil)
		}
		s.transcript.Reset()
		s.transcript.WriteString(before)
	default:
		at := slices.IndexFunc(s.processes, func(p *process) bool { return p.name == verb })
		if at < 0 {
			s.t.Fatalf("%q is neither a command nor a process", verb)
		}
		s.act(s.processes[at], args[0], args[1:])
		s.settle()
	}
}

func (s *stage) act(p *process, verb string, args []string) {
	aborted := func() Notice {
		return Notice{Failure: Aborted, Ranks: []int{p.config.Rank}, Team: uint64(s.number(args[0])), Call: 1, Text: "enough"}
	}
	switch verb {
	case "meets": // ROUND
		p.Meet(s.now, s.number(args[0]), nil)
	case "times-out":
		p.StopMeeting(context.DeadlineExceeded)
	case "offline", "online":
		p.offline = verb == "offline"
	case "disconnects":
		p.Disconnect(errors.New("closed"))
	case "pauses": // DURATION, for which the clock jumps
		s.now = s.now.Add(s.duration(args[0]))
	case "suspects": // RANK
		p.Suspect(s.now, s.number(args[0]), "hung up")
	case "aborts": // TEAM
		p.Announce(aborted())
	case "seconds": // TEAM
		p.Second(s.now, aborted())
	case "recalls": // TEAM
		p.Recall(uint64(s.number(args[0])))
	case "dawdles":
		p.late = true
	case "inquires":
		p.Inquire(s.now, 1, Call{Team: RootTeam, Number: 1}, s.members(), true)
	case "completes": // the closing call, and stays
		p.Finish()
	case "finishes", "quits":
		p.Close(verb == "finishes")
	default:
		s.t.Fatalf("a process cannot %q", verb)
	}
}

func (s *stage) start(name string, rank int, settings []string) *process {
	set := make(map[string]string)
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		set[key] = value
	}
	instance, err := strconv.ParseUint(name, 16, 64)
	if err != nil {
		s.t.Fatal(err)
	}
	p := &process{name: name, Machine: New(Config{
		Name: "demo", Attempt: cmp.Or(set["attempt"], "0"), Rank: rank, Size: s.number(cmp.Or(set["size"], fmt.Sprint(s.size))),
		Instance: instance, Silence: 2500 * time.Millisecond, Constants: Constants{"frame": s.number(cmp.Or(set["frame"], "8"))},
	}, s.now)}
	s.processes = append(s.processes, p)
	p.Meet(s.now, 0, nil)
	s.settle()
	return p
}

// wait moves the clock from deadline to deadline.
func (s *stage) wait(duration string) {
	end := s.now.Add(s.duration(duration))
	for {
		var first *process
		next := end.Add(1)
		for _, p := range s.processes {
			if due, needed := p.Deadline(); needed && due.Before(next) {
				first, next = p, due
			}
		}
		if first == nil {
			s.now = end
			return
		}
		if next.After(s.now) {
			s.now = next
		}
		first.Tick(s.now)
		s.settle()
	}
}

// settle performs outputs and delivers messages until there are none.
func (s *stage) settle() {
	for {
		for _, p := range s.processes {
			for outputs := p.Outputs(); len(outputs) > 0; outputs = p.Outputs() {
				for _, output := range outputs {
					s.perform(p, output)
				}
			}
		}
		if len(s.inFlight) == 0 {
			return
		}
		next := s.inFlight[0]
		s.inFlight = s.inFlight[1:]
		msg, err := Decode(next.data)
		if err != nil {
			s.t.Fatal(err)
		}
		next.to.Receive(s.now, msg)
	}
}

func (s *stage) perform(p *process, output Output) {
	switch o := output.(type) {
	case Publish:
		s.publish(p, o)
	case Subscribe:
		p.subscriptions = append(p.subscriptions, o.Subject)
		if slices.Contains(s.shown, "subscriptions") {
			s.print(p, "subscribes to %s", strings.TrimPrefix(o.Subject, string(p.subjects)))
		}
	case CheckBus:
		p.ReportTrouble(nil)
		if p.offline {
			p.ReportTrouble(errors.New("offline"))
		}
	case Warn:
		if slices.Contains(s.shown, "log") {
			s.print(p, "logs %s %v", o.Text, o.Attrs)
		}
	case Deliver:
		s.print(p, "tells %s: %v", teamsOf(o.Notice), o.Notice.Err())
	case AllClosing:
		s.print(p, "tells its teams that all are closing")
	case Met:
		if o.Err != nil {
			s.print(p, "fails to join: %v", o.Err)
		} else {
			s.print(p, "has met %s", instancesOf(o.Roster))
		}
	case FindMembers:
		p.Coordinate(s.now, o, s.members())
	case CheckArrival:
		p.ReportArrival(o, !p.late)
	case RollTaken:
		s.print(p, "has the roll %+v", o.Roll)
	}
}

func (s *stage) publish(from *process, o Publish) {
	kind := string(o.Message.Kind)
	lost := from.offline || slices.Contains(s.lost, kind)
	if slices.Contains(s.shown, kind) {
		fate := "sends"
		if lost {
			fate = "loses"
		}
		s.print(from, "%s %s on %s%s", fate, kind, strings.TrimPrefix(o.Subject, string(from.subjects)), fieldsOf(&o.Message))
	}
	for _, to := range s.processes {
		if !lost && !to.offline && slices.Contains(to.subscriptions, o.Subject) {
			s.inFlight = append(s.inFlight, delivery{to, o.Message.Encode()})
		}
	}
}

// fieldsOf spells the fields that tell one message of a kind from another.
func fieldsOf(m *Message) (text string) {
	for _, field := range [][2]string{
		{"round", fmt.Sprint(m.Round)}, {"cards", instancesOf(unpackCards(m.Cards))},
		{"first", fmt.Sprint(m.First)}, {"number", fmt.Sprint(m.Number)}, {"failure", string(m.Failure)},
		{"ranks", fmt.Sprint(unpackRanks(m.Ranks, 100))}, {"late", fmt.Sprint(unpackRanks(m.Late, 100))},
		{"arrived", fmt.Sprint(m.Arrived)},
	} {
		if !slices.Contains([]string{"", "0", "[]", "false"}, field[1]) {
			text += " " + field[0] + "=" + field[1]
		}
	}
	return text
}

func instancesOf(cards []Card) string {
	var instances []uint64
	for _, card := range cards {
		instances = append(instances, card.Instance)
	}
	return fmt.Sprintf("%x", instances)
}

func (s *stage) print(p *process, format string, args ...any) {
	fmt.Fprintf(&s.transcript, "\t%v %s %s\n", s.now.Sub(epoch), p.name, fmt.Sprintf(format, args...))
}

func (s *stage) members() (ranks []int) {
	for rank := range s.size {
		ranks = append(ranks, rank)
	}
	return ranks
}

func (s *stage) number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *stage) duration(word string) time.Duration {
	d, err := time.ParseDuration(word)
	if err != nil {
		s.t.Fatal(err)
	}
	return d
}

func teamsOf(n Notice) string {
	if n.Departure() {
		return "its teams"
	}
	return fmt.Sprint("team ", n.Team)
}
