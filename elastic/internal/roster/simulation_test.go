package roster_test

import (
	"container/heap"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankfold/rankfold/elastic/internal/roster"
)

// The simulation runs the real machines, and package recovery, on one goroutine under a fake clock. This
// file has the schedules, network_test.go the bus and the ledger, work_test.go a model of a team's work,
// and judge_test.go what must hold.

var (
	schedules = flag.Int("schedules", 400, "how many schedules to simulate; RANKFOLD_TEST_LONG=1 makes it 10,000")
	onlySeed  = flag.Int("seed", -1, "simulate only this schedule, and print its events")
)

const (
	silence   = time.Second
	grace     = 3 * silence
	stormTime = 10 * silence // after which no fault begins, and all are mended
	patience  = 30 * silence // from then until every member must have ended
)

// A bug is planted around the deciding code, to show that the judge can tell.
type bug string

const (
	noBug          bug = ""
	ignoreLease    bug = "rank 0 ignores its lease"
	fastClock      bug = "a newcomer's clock cuts the wait for a lease short"
	blindWrite     bug = "the ledger does not compare before it sets"
	earlyReturn    bug = "a commit returns before all have staged it"
	oneSlot        bug = "a member drops a commit before the next is settled"
	trustOldCopies bug = "a member that was given up keeps its copies"
	noMark         bug = "the record is never marked as committed"
	noRetry        bug = "a request that gets no answer is never failed"
)

type world struct {
	*rand.Rand
	bug     bug
	verbose bool
	now     time.Duration
	events  events
	count   int

	network
	judge
	folder  *folder // or nil
	teams   map[uint64]*team
	members []*member

	startSize, minSize, copies, hosts, steps int
}

type event struct {
	due   time.Duration
	order int
	run   func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].due < e[j].due || e[i].due == e[j].due && e[i].order < e[j].order
}
func (e *events) Push(x any) { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) after(delay time.Duration, run func()) {
	w.count++
	heap.Push(&w.events, event{w.now + delay, w.count, run})
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }
func (w *world) chance(p float64) bool              { return w.Float64() < p }
func (w *world) isStormy() bool                     { return w.now < stormTime }

func (w *world) logf(format string, args ...any) {
	if w.verbose {
		fmt.Printf("%12v  %s\n", w.now, fmt.Sprintf(format, args...))
	}
}

// simulate runs one schedule, and returns its judge.
func simulate(seed int, planted bug) *judge {
	w := &world{Rand: rand.New(rand.NewPCG(uint64(seed), 15)), bug: planted, verbose: seed == *onlySeed, teams: make(map[uint64]*team)}
	w.startSize, w.copies, w.hosts, w.steps = 1+w.IntN(5), 1+w.IntN(3), 1+w.IntN(4), 20+w.IntN(60)
	w.minSize = 1 + w.IntN(min(w.startSize, 2))
	w.loss, w.staleness, w.timeouts = w.Float64()*0.2, w.Float64()*0.4, w.Float64()*0.2
	w.history, w.seen = []write{{}}, make(map[string]int)
	if w.chance(0.5) {
		w.folder = new(folder)
	}
	for range w.startSize {
		w.after(w.upTo(silence/10), w.add)
	}
	for range w.IntN(16) {
		w.after(w.upTo(stormTime), w.disturb)
	}
	w.after(stormTime, w.mend)

	for len(w.events) > 0 && w.violation == "" && w.now < stormTime+patience {
		e := heap.Pop(&w.events).(event)
		w.now = e.due
		e.run()
	}
	for _, m := range w.running() {
		w.violate("hang: %s has not ended", m.id)
	}
	return &w.judge
}

func (w *world) running() []*member {
	return slices.DeleteFunc(slices.Clone(w.members), func(m *member) bool { return m.ended })
}

func (w *world) disturb() {
	running := w.running()
	if len(running) == 0 {
		w.add()
		return
	}
	m := running[w.IntN(len(running))]
	switch w.IntN(10) {
	case 0:
		m.kill(w.chance(0.5))
	case 1:
		for _, other := range running {
			if other.host == m.host {
				other.kill(false)
			}
		}
	case 2:
		m.leave()
	case 3:
		m.pausedUntil = w.now + w.upTo(3*silence)
		w.logf("%s pauses until %v", m.id, m.pausedUntil)
	case 4:
		w.announceExit(m) // its launcher is wrong
	case 5, 6:
		w.add()
	default:
		w.split()
	}
}

// mend ends the storm. From then on an operator adds a member whenever too few wait to form a team.
func (w *world) mend() {
	w.partition = nil
	running := w.running()
	if len(running) == 0 && w.now > stormTime+silence { // by when the last partition's newcomer has come
		return
	}
	if 0 < len(running) && len(running) < max(w.minSize, w.startSize) && w.now > w.lastProgress+5*silence {
		w.add()
	}
	w.after(silence/2, w.mend)
}

// A member stands for package member: it drives a machine, and does the work that it is given.
type member struct {
	w       *world
	id      string
	number  int
	host    int
	machine *roster.Machine
	rate    float64 // of its clock

	pausedUntil    time.Duration
	leaving, ended bool
	worker
}

func (w *world) add() {
	m := &member{w: w, id: fmt.Sprint("m", len(w.members)), number: len(w.members), host: w.IntN(w.hosts), rate: 0.97 + 0.06*w.Float64()}
	if w.bug == fastClock && m.number >= w.startSize {
		m.rate = 5
	}
	config := roster.Config{ID: m.id, Process: m.id, StartSize: w.startSize, MinSize: w.minSize, Launched: true, Silence: silence}
	m.machine = roster.New(config, m.clock())
	w.members = append(w.members, m)
	w.logf("%s starts on host %d", m.id, m.host)
	var tick func()
	tick = func() { m.after(config.PollPeriod(), tick) }
	m.after(0, tick)
}

func (m *member) clock() time.Time {
	return time.Unix(int64(m.number)*1e6, 0).Add(time.Duration(float64(m.w.now) * m.rate))
}

// after gives the member an input, unless it has ended by then. A pause puts that off.
func (m *member) after(delay time.Duration, input func()) {
	m.w.after(delay, func() {
		switch {
		case m.ended:
		case m.w.now < m.pausedUntil:
			m.after(m.pausedUntil-m.w.now, input)
		default:
			input()
			m.react()
		}
	})
}

func (m *member) react() {
	for again := true; again && !m.ended; again = m.work() {
		beacon, request := m.machine.Poll(m.clock())
		if beacon != nil {
			m.w.publish(m, *beacon)
		}
		if request != nil {
			m.w.consult(m, *request)
		}
	}
	if ending, over := m.machine.End(); over && !m.ended {
		m.w.judgeEnd(m, ending)
		m.quit()
	}
}

func (m *member) leave() {
	m.w.logf("%s is asked to leave", m.id)
	m.after(0, func() {
		m.leaving = true
		m.machine.Leave()
	})
	m.after(grace, m.quit)
}

func (m *member) quit() {
	m.w.logf("%s quits", m.id)
	m.w.publish(m, m.machine.Goodbye())
	m.ended = true
}

func (m *member) kill(announced bool) {
	m.w.logf("%s is killed", m.id)
	m.ended = true
	if announced {
		m.w.announceExit(m)
	}
}

// Rules: LINE-1, LINE-2, COMMIT-1, COMMIT-2, COMMIT-3, GROUP-3, GROUP-5.
func TestSchedulesKeepOneLineOfCommits(t *testing.T) {
	t.Parallel()
	first, count := 0, *schedules
	if os.Getenv("RANKFOLD_TEST_LONG") == "1" {
		count = max(count, 10_000)
	}
	if *onlySeed >= 0 {
		first, count = *onlySeed, 1
	}
	seen := make(map[string]int)
	for seed := first; seed < first+count; seed++ {
		j := simulate(seed, noBug)
		if j.violation != "" {
			t.Fatalf("-seed %d: %s", seed, j.violation)
		}
		for what, n := range j.seen {
			seen[what] += n
		}
	}
	t.Logf("%d schedules: %v", count, seen)
	for _, what := range []string{
		"commit", "takeover", "handover", "from memory", "from the folder", "state-lost", "finished",
		"stale read", "unanswered write applied", "commit held up by the lease", "given up and back",
	} {
		if count >= 100 && seen[what] == 0 {
			t.Errorf("no schedule had this: %s", what)
		}
	}
}

func TestTheSimulationFindsPlantedBugs(t *testing.T) {
	t.Parallel()
	for planted, verdict := range map[bug]string{
		ignoreLease: "two lines", fastClock: "two lines", blindWrite: "two lines",
		earlyReturn: "undone", oneSlot: "undone", trustOldCopies: "undone", noMark: "afresh", noRetry: "hang",
	} {
		seed := 0
		for seed < 5000 && !strings.Contains(simulate(seed, planted).violation, verdict) {
			seed++
		}
		if seed == 5000 {
			t.Errorf("no schedule shows %q where %s", verdict, planted)
		}
		t.Logf("schedule %d shows that %s", seed, planted)
	}
}
