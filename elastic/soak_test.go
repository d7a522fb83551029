package elastic_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/control/roll"
	"github.com/rankfold/rankfold/internal/testing/gputest"
	"github.com/rankfold/rankfold/internal/testing/natstest"
)

// A soak is a group of real processes that are killed, stopped, added and told to leave until none of the
// first is left. It must end with the bits of one undisturbed member, and never undo a commit on the way.
// The seed fixes the program and the draws, but not the timing.
//
//	go test ./elastic -run 'Soak$' -soak.runs 200 -parallel 8 -v
var (
	soakRuns = flag.Int("soak.runs", 0, "number of soaks (default 3 mild ones, or 200 with RANKFOLD_TEST_LONG=1)")
	soakSeed = flag.Int("soak.seed", 0, "seed of the first soak")
	soakLogs = flag.String("soak.logs", "", "folder in which to keep the members' output")
)

func TestSoak(t *testing.T) {
	t.Parallel()
	runSoaks(t, false)
}

func TestSoakOnGPU(t *testing.T) {
	gputest.Open(t)
	runSoaks(t, true)
}

func runSoaks(t *testing.T, onGPU bool) {
	runs, mild := *soakRuns, false
	if runs == 0 {
		runs, mild = 3, true
		if os.Getenv("RANKFOLD_TEST_LONG") == "1" {
			runs, mild = 200, false
		}
	}
	server := natstest.Start(t, natstest.JetStream())
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(tally)) {
			t.Logf("%5d %s", tally[what], what)
		}
	})
	for seed := *soakSeed; seed < *soakSeed+runs; seed++ {
		transport := []string{"auto", "tcp", "nats"}[seed%3]
		t.Run(fmt.Sprint(seed, "-", transport), func(t *testing.T) {
			t.Parallel()
			s := newSoak(t, server, seed, transport, mild, onGPU)
			s.count = func(what string) {
				mu.Lock()
				defer mu.Unlock()
				tally[what]++
			}
			s.run()
		})
	}
}

// soakPatience is how long a group may take to recover before that counts as a hang.
const soakPatience = 90 * time.Second

// A soak drives one group, on one goroutine.
type soak struct {
	t       *testing.T
	random  *rand.Rand
	program soakProgram
	environ []string
	silence time.Duration
	mild    bool         // nobody waits out the silence limit, so that can be long enough for a busy machine
	roll    *roll.Keeper // nil: no launcher tells of exits
	count   func(what string)

	output  *os.File // the members' end of the pipe for events
	log     *os.File
	events  chan soakEvent
	exits   chan *soakProcess
	members []*soakProcess // all that were ever started

	committed int // the highest step that any Commit has returned nil for
	results   []soakEvent
}

// A soakProcess is what the soak knows of a member.
type soakProcess struct {
	*exec.Cmd
	orders io.Writer
	token  string

	awaited   bool // a blow has been ordered, and has yet to fall
	doomed    bool // it is to be killed, or to leave
	killed    bool
	gone      bool
	floor     int // the highest committed step when it last entered Keep
	last      soakEvent
	stoppedAt time.Time
	stopFor   time.Duration
}

func newSoak(t *testing.T, server *natstest.Server, seed int, transport string, mild, onGPU bool) *soak {
	s := &soak{
		t: t, random: rand.New(rand.NewPCG(uint64(seed), 15)), mild: mild, silence: 2 * time.Second,
		events: make(chan soakEvent), exits: make(chan *soakProcess, 1024),
	}
	if mild || onGPU {
		s.silence = 10 * time.Second
	}
	s.program = soakProgram{Len: []int{3, 1000, 20_011}[s.random.IntN(3)], Copies: 2 + s.random.IntN(2), GPU: onGPU}
	s.program.StartSize = s.program.Copies + s.random.IntN(2)
	if s.random.IntN(2) == 0 {
		s.program.Folder = t.TempDir()
	}
	job := fmt.Sprint("soak-", seed)
	s.environ = append(os.Environ(), "RANKFOLD_JOB="+job, "RANKFOLD_NATS_URL="+server.URL(),
		"RANKFOLD_TRANSPORT="+transport, "RANKFOLD_SILENCE="+s.silence.String())
	var err error
	if s.random.IntN(4) != 0 || mild {
		s.roll, err = roll.Keep(server.Dial(), job)
		s.check(err)
		t.Cleanup(s.roll.Close)
	}

	logs := *soakLogs
	if logs == "" {
		logs = t.TempDir()
	}
	s.log, err = os.OpenFile(filepath.Join(logs, job+".log"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND, 0o600)
	s.check(err)
	input, output, err := os.Pipe()
	s.check(err)
	s.output = output
	go func() {
		defer close(s.events)
		defer func() { _ = input.Close() }()
		for lines := json.NewDecoder(input); ; {
			var e soakEvent
			if lines.Decode(&e) != nil {
				return
			}
			s.events <- e
		}
	}()
	t.Cleanup(s.close)
	return s
}

func (s *soak) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *soak) note(format string, args ...any) {
	fmt.Fprintf(s.log, time.Now().Format("15:04:05.000 ")+format+"\n", args...)
}

// close ends what is left of the group. After a failure, that is with a dump of its goroutines.
func (s *soak) close() {
	story, _ := os.ReadFile(s.log.Name())
	for _, p := range s.living() {
		_ = p.Process.Signal(syscall.SIGQUIT)
		_ = p.Process.Signal(syscall.SIGCONT)
	}
	_ = s.output.Close()
	for range s.events {
		continue
	}
	_ = s.log.Close()
	if lines := strings.Split(string(story), "\n"); s.t.Failed() {
		s.t.Logf("%+v; the log ends:\n%s", s.program, strings.Join(lines[max(len(lines)-60, 0):], "\n"))
	}
}

func (s *soak) run() {
	for range s.program.StartSize {
		s.add(soakOrder{})
	}
	first := s.living()
	s.settle()
	for slices.ContainsFunc(first, func(p *soakProcess) bool { return !p.gone }) {
		s.disturb()
		s.settle()
	}
	if s.program.Folder != "" && !s.mild && s.random.IntN(4) == 0 {
		s.killAll()
	}
	s.finish()

	alone := &soakMember{soakProgram: s.program, report: func(soakEvent) {}}
	alone.isLast = func(step int) bool { return step == s.results[0].Step }
	s.check(alone.run(s.t.Context()))
	for _, result := range s.results {
		if result.Step != alone.steps || result.Digest != alone.digest || result.Step < s.committed {
			s.t.Errorf("member %d ended step %d with %s; alone, step %d ends with %s", result.Member, result.Step, result.Digest, alone.steps, alone.digest)
		}
	}
	s.count("runs ended")
}

// disturb deals blows that fall at about the same time, and take fewer members than there are copies.
func (s *soak) disturb() {
	victims := s.living() // the oldest come first
	if s.random.IntN(3) == 0 {
		s.random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	}
	staying, losses, needsRegrouping := len(victims), 0, false
	// One member always stays untouched.
	for _, p := range victims[:1+s.random.IntN(min(len(victims)-1, 3))] {
		order := s.draw()
		if losses == s.program.Copies-1 {
			order.Signal = syscall.SIGTERM
		}
		if order.Signal != syscall.SIGTERM {
			losses++
		}
		if order.Signal != syscall.SIGSTOP {
			staying--
		}
		needsRegrouping = needsRegrouping || order.Phase == inKeep || order.Phase == inRegrouping
		s.send(p, order)
	}
	// A newcomer may be struck on its way in, and may hold copies by then.
	if losses < s.program.Copies-1 && s.random.IntN(3) == 0 {
		order := s.draw()
		order.Phase = []soakPhase{inRegrouping, inKeep}[s.random.IntN(2)]
		s.add(order)
	}
	newcomers := s.program.Copies + s.random.IntN(2) - staying
	if needsRegrouping {
		newcomers = max(newcomers, 1)
	}
	for range newcomers {
		s.add(soakOrder{})
	}
}

func (s *soak) draw() soakOrder {
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP}
	phases := []soakPhase{inWork, inCommit, inKeep, inRegrouping}
	return soakOrder{Signal: signals[s.random.IntN(len(signals))], Phase: phases[s.random.IntN(len(phases))], Into: s.random.Float64()}
}

// killAll leaves a new group to resume from the folder, which may be some commits behind.
func (s *soak) killAll() {
	saved := func() bool {
		commits, _ := filepath.Glob(filepath.Join(s.program.Folder, "*", "commit-*"))
		return len(commits) > 0
	}
	s.await("a commit is in the folder", saved)
	for _, p := range s.living() {
		p.doomed, p.killed = true, true
		s.check(p.Process.Kill())
	}
	s.await("all are dead", func() bool { return len(s.living()) == 0 })
	s.drain()
	s.committed = 1 // anything but the start
	for range s.program.StartSize {
		s.add(soakOrder{})
	}
	s.settle()
	s.count("groups killed whole")
}

// finish has the group end, and in half of all runs kills a member as it does.
func (s *soak) finish() {
	living := s.living()
	victim := s.random.IntN(2 * len(living))
	for i, p := range living {
		order := soakOrder{End: true}
		if i == victim {
			order.Signal, order.Phase, order.Into = syscall.SIGKILL, inFinishing, s.random.Float64()
		}
		p.doomed = true
		s.send(p, order)
	}
	s.await("the group has finished", func() bool { return len(s.living()) == 0 })
	s.drain()
	finishers := 0
	for _, p := range living {
		if !p.killed {
			finishers++
		}
	}
	if len(s.results) < finishers {
		s.t.Fatalf("%d of %d members have finished", len(s.results), finishers)
	}
}

func (s *soak) living() []*soakProcess {
	return slices.DeleteFunc(slices.Clone(s.members), func(p *soakProcess) bool { return p.gone })
}

// add starts a member.
func (s *soak) add(order soakOrder) {
	program := s.program
	program.Member = len(s.members)
	text, err := json.Marshal(program)
	s.check(err)
	self, err := os.Executable()
	s.check(err)
	p := &soakProcess{Cmd: exec.Command(self)}
	if s.roll != nil {
		p.token = s.roll.Enrol()
	}
	p.Env = slices.Concat(s.environ, []string{soakVariable + "=" + string(text), "RANKFOLD_MEMBER=" + p.token})
	p.Stdout, p.Stderr = s.output, s.log
	p.orders, err = p.StdinPipe()
	s.check(err)
	s.check(p.Start())
	s.members = append(s.members, p)
	s.note("member %d is process %d", program.Member, p.Process.Pid)
	s.count("members started")
	s.send(p, order)
	go func() {
		_ = p.Wait() // its state is kept
		s.exits <- p
	}()
}

func (s *soak) send(p *soakProcess, order soakOrder) {
	if order.Signal != 0 {
		s.note("member %d is to get %+v", slices.Index(s.members, p), order)
		p.awaited = true
		p.doomed = p.doomed || order.Signal != syscall.SIGSTOP
		p.killed = order.Signal == syscall.SIGKILL
		// Half of all stops are short, and the rest are about as long as it takes to be given up.
		p.stopFor = time.Duration(s.random.Float64() * float64(200*time.Millisecond))
		if s.random.IntN(2) == 0 && !s.mild {
			p.stopFor = time.Duration((0.7 + s.random.Float64()) * float64(s.silence))
		}
	}
	_ = json.NewEncoder(p.orders).Encode(order) // at the end, it may have finished already
}

// settle waits until all blows have fallen, and then until all who are left have made a commit together.
func (s *soak) settle() {
	s.await("all blows have fallen", func() bool {
		return !slices.ContainsFunc(s.living(), func(p *soakProcess) bool { return p.awaited || p.doomed || !p.stoppedAt.IsZero() })
	})
	s.drain()
	// The next commit may have been made before the last blow, and only be reported after it.
	step, living := s.committed+2, s.living()
	s.await("the group has recovered", func() bool {
		return !slices.ContainsFunc(living, func(p *soakProcess) bool { return p.last.Step < step || p.last.Size != len(living) })
	})
}

// drain handles the events that have been written so far.
func (s *soak) drain() {
	s.check(json.NewEncoder(s.output).Encode(soakEvent{What: "drained"}))
	for e := <-s.events; e.What != "drained"; e = <-s.events {
		s.handle(e)
	}
}

// await handles events and exits, and wakes stopped members, until done.
func (s *soak) await(what string, done func() bool) {
	s.t.Helper()
	ticks := time.NewTicker(20 * time.Millisecond)
	defer ticks.Stop()
	for began := time.Now(); !done(); {
		select {
		case e := <-s.events:
			s.handle(e)
		case p := <-s.exits:
			s.exited(p)
		case <-ticks.C:
			s.wake()
			if time.Since(began) > soakPatience {
				s.t.Fatalf("gave up waiting until %s", what)
			}
		}
	}
}

// wake continues those whose stop is over. It does so at every tick, as a stop comes after its report.
func (s *soak) wake() {
	for _, p := range s.living() {
		if time.Since(p.stoppedAt) > p.stopFor {
			_ = p.Process.Signal(syscall.SIGCONT)
			p.stoppedAt = time.Time{}
		}
	}
}

func (s *soak) handle(e soakEvent) {
	p := s.members[e.Member]
	if e.What != "committed" || e.Size != p.last.Size {
		s.note("%+v", e)
	}
	switch e.What {
	case "entered":
		p.floor, p.last = s.committed, soakEvent{}
	case "kept":
		if e.Step < p.floor {
			s.t.Fatalf("member %d went back to step %d, though step %d was committed", e.Member, e.Step, p.floor)
		}
	case "committed":
		p.last, s.committed = e, max(s.committed, e.Step)
	case "struck":
		p.awaited = false
		if e.Signal == syscall.SIGSTOP {
			p.stoppedAt = time.Now()
		}
		s.count(fmt.Sprintf("%s in %s", map[syscall.Signal]string{
			syscall.SIGKILL: "killed", syscall.SIGSTOP: "stopped", syscall.SIGTERM: "told to leave",
		}[e.Signal], e.Phase))
	case "finished":
		s.results = append(s.results, e)
	}
}

func (s *soak) exited(p *soakProcess) {
	p.gone = true
	if s.roll != nil {
		s.roll.Exited(p.token)
	}
	member := slices.Index(s.members, p)
	s.note("member %d has ended: %v", member, p.ProcessState)
	wasKilled := p.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if expected := p.doomed && (p.ProcessState.Success() || p.killed && wasKilled); !expected {
		s.t.Fatalf("member %d has ended: %v", member, p.ProcessState)
	}
}
