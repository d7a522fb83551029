package elastic_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/elastic"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// soakVariable makes the test binary a member of a soak, and holds its soakProgram.
const soakVariable = "ELASTIC_SOAK_MEMBER"

func init() {
	text := os.Getenv(soakVariable)
	if text == "" {
		return
	}
	var program soakProgram
	err := json.Unmarshal([]byte(text), &program)
	if err == nil {
		err = program.runAsProcess()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "member %d: %v\n", program.Member, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// A soakPhase is where in elastic.Run a member is.
type soakPhase string

const (
	inRegrouping soakPhase = "regrouping" // outside f
	inKeep       soakPhase = "Keep"
	inWork       soakPhase = "work"
	inCommit     soakPhase = "Commit"
	inFinishing  soakPhase = "finishing" // f has returned nil
)

// A soakEvent is a line of a member's output. All members write to one pipe, which orders them.
type soakEvent struct {
	Member     int
	What       string // "entered" Keep, "kept", "committed", "struck", "left" or "finished"
	Step, Size int
	Signal     syscall.Signal
	Phase      soakPhase
	Digest     string
}

// A soakOrder is a line of a member's input. A member signals itself, since another process
// could not aim at a phase that lasts microseconds.
type soakOrder struct {
	End bool // the group is to finish

	Signal syscall.Signal
	Phase  soakPhase // the next time that it begins
	Into   float64   // how far, as a fraction of its last duration
}

// A soakProgram iterates a chaotic map, in which one wrong bit anywhere soon changes everything.
type soakProgram struct {
	Member            int
	Len               int
	StartSize, Copies int
	Folder            string
	GPU               bool
}

// A soakMember runs the program, and obeys orders.
type soakMember struct {
	soakProgram
	device *gpu.Device
	report func(soakEvent)
	pause  time.Duration       // after each step, which leaves the cores to other runs
	isLast func(step int) bool // asked of rank 0
	steps  int
	digest string

	mu     sync.Mutex
	phase  soakPhase
	since  time.Time
	lasted map[soakPhase]time.Duration
	order  soakOrder
	ending bool
}

func (p soakProgram) runAsProcess() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	m := &soakMember{soakProgram: p, pause: 3 * time.Millisecond}
	m.report = func(e soakEvent) {
		e.Member = p.Member
		_ = json.NewEncoder(os.Stdout).Encode(e) // one write
	}
	m.isLast = func(int) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.ending
	}
	if p.GPU {
		if m.device, err = gpu.Open(0); err != nil {
			return err
		}
	}
	orders := bufio.NewScanner(os.Stdin)
	m.obey(orders) // the first concerns the start
	go func() {
		for {
			m.obey(orders)
		}
	}()

	options := []elastic.Option{elastic.StartSize(p.StartSize), elastic.Copies(p.Copies)}
	if p.Folder != "" {
		options = append(options, elastic.Folder(p.Folder, 100*time.Millisecond))
	}
	err = m.run(ctx, options...)
	switch {
	case err == nil:
		m.report(soakEvent{What: "finished", Step: m.steps, Digest: m.digest})
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		m.report(soakEvent{What: "left"})
	default:
		return err
	}
	return nil
}

// obey takes the next order. It ends the process if the test has ended.
func (m *soakMember) obey(orders *bufio.Scanner) {
	var order soakOrder
	if !orders.Scan() || json.Unmarshal(orders.Bytes(), &order) != nil {
		syscall.Exit(2)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.order, m.ending = order, order.End
}

// enter begins a phase, and any blow that awaits it.
func (m *soakMember) enter(phase soakPhase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lasted[m.phase] = time.Since(m.since)
	m.phase, m.since = phase, time.Now()
	order := m.order
	if order.Phase != phase {
		return
	}
	m.order = soakOrder{}
	expected, known := m.lasted[phase]
	if !known {
		expected = 2 * time.Millisecond
	}
	time.AfterFunc(time.Duration(order.Into*float64(expected)), func() {
		m.mu.Lock()
		defer m.mu.Unlock() // so the phase stays the one reported
		m.report(soakEvent{What: "struck", Signal: order.Signal, Phase: m.phase})
		_ = syscall.Kill(os.Getpid(), order.Signal)
	})
}

func (m *soakMember) run(ctx context.Context, options ...elastic.Option) error {
	m.lasted = map[soakPhase]time.Duration{}
	m.enter(inRegrouping)
	return elastic.Run(ctx, func(ctx context.Context, g *elastic.Group) error {
		if err := m.iterate(ctx, g); err != nil {
			m.enter(inRegrouping)
			return err
		}
		m.enter(inFinishing)
		return nil
	}, options...)
}

// A soakCell is no number, and its size no power of two.
type soakCell struct {
	Visits uint32
	Trail  [2]float32
}

// A soakState is all that a member keeps, and scratch.
type soakState struct {
	progress struct{ Step, Done int }
	totals   [5]float64
	u, sums  *collective.Array[float64]
	cells    *collective.Array[soakCell]
}

func (m *soakMember) iterate(ctx context.Context, g *elastic.Group) error {
	team := g.Team()
	s, err := m.newState(ctx, team)
	if err != nil {
		return err
	}
	m.report(soakEvent{What: "entered"})
	m.enter(inKeep)
	err = g.Keep(ctx, elastic.Value("progress", &s.progress), elastic.Slice("totals", s.totals[:]),
		elastic.Array("u", s.u), elastic.Array("cells", s.cells))
	if err != nil {
		return err
	}
	m.report(soakEvent{What: "kept", Step: s.progress.Step, Size: team.Size()})
	for s.progress.Done == 0 {
		m.enter(inWork)
		if err := s.advance(ctx); err != nil {
			return err
		}
		time.Sleep(m.pause)
		last, err := collective.Any(ctx, team, team.Rank() == 0 && m.isLast(s.progress.Step))
		if err != nil {
			return err
		}
		if last {
			s.progress.Done = 1
		}
		m.enter(inCommit)
		if err := g.Commit(ctx); err != nil {
			return err
		}
		m.report(soakEvent{What: "committed", Step: s.progress.Step, Size: team.Size()})
	}
	m.enter(inWork)
	m.steps = s.progress.Step
	m.digest, err = s.digest(ctx)
	return err
}

// newState chooses the layout by the team's size, so that most regroupings change it.
func (m *soakMember) newState(ctx context.Context, team *collective.Team) (*soakState, error) {
	var layout []collective.ArrayOption
	if team.Size()%2 == 0 {
		layout = append(layout, collective.BlockSize(m.Len/(3*team.Size())))
	}
	var s soakState
	var errs [3]error
	s.u, errs[0] = soakArray(ctx, team, m, layout, func(i int) float64 { return 1 / float64(i+3) })
	s.sums, errs[1] = soakArray(ctx, team, m, layout, func(int) float64 { return 0 })
	s.cells, errs[2] = soakArray(ctx, team, m, layout, func(i int) soakCell { return soakCell{Visits: uint32(i)} })
	return &s, errors.Join(errs[:]...)
}

func soakArray[T any](ctx context.Context, team *collective.Team, m *soakMember, layout []collective.ArrayOption, f func(int) T) (*collective.Array[T], error) {
	if m.device != nil {
		return ongpu.Generate(ctx, team, m.device, m.Len, f, layout...)
	}
	return collective.Generate(ctx, team, m.Len, f, layout...)
}

func (s *soakState) advance(ctx context.Context) error {
	total, err := collective.AllReduce(ctx, s.u, collective.Sum)
	if err == nil {
		err = collective.PrefixReduce(ctx, s.sums, s.u, collective.Sum)
	}
	if err != nil {
		return err
	}
	s.progress.Step++
	s.totals[s.progress.Step%len(s.totals)] += total
	for run := range s.u.Runs() {
		u, cells := make([]float64, run.Len), make([]soakCell, run.Len)
		if err := errors.Join(s.sums.Get(ctx, u, run.Global), s.cells.Get(ctx, cells, run.Global)); err != nil {
			return err
		}
		for i, cell := range cells {
			_, u[i] = math.Modf(float64(3.7*u[i]) + total + float64(cell.Trail[1]))
			cells[i] = soakCell{cell.Visits + 1, [2]float32{float32(u[i]), cell.Trail[0]}}
		}
		if err := errors.Join(s.u.Put(ctx, u, run.Global), s.cells.Put(ctx, cells, run.Global)); err != nil {
			return err
		}
	}
	return nil
}

// digest hashes every bit of the state.
func (s *soakState) digest(ctx context.Context) (string, error) {
	u, cells := make([]float64, s.u.Len()), make([]soakCell, s.cells.Len())
	err := errors.Join(s.u.Get(ctx, u, 0), s.cells.Get(ctx, cells, 0), s.u.Team().Barrier(ctx))
	hash := sha256.New()
	for _, part := range [][]byte{view.Of(&s.progress), view.Of(&s.totals), view.Bytes(u), view.Bytes(cells)} {
		hash.Write(part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
