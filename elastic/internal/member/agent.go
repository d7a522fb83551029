package member

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankfold/rankfold/elastic/internal/ledger"
	"github.com/rankfold/rankfold/elastic/internal/roster"
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/membership"
	"github.com/rankfold/rankfold/internal/control/roll"
	"github.com/rankfold/rankfold/internal/tuning"
)

// An agent gives a roster.Machine a clock, a bus and a ledger. It works in the background, so that a
// member keeps its place and its lease whatever the program does.
type agent struct {
	job      string
	config   roster.Config
	log      *slog.Logger
	bus      bus.Bus
	ledger   ledger.Ledger
	beacons  chan roster.Beacon // the latest that is yet to be published
	requests chan roster.Request

	alive   context.Context // its cause says why the member cannot go on
	fail    context.CancelCauseFunc
	workers sync.WaitGroup

	mu           sync.Mutex
	machine      *roster.Machine
	hasNewcomers bool
	idleSince    time.Time
	changed      chan struct{} // closed at the next input
}

// startAgent returns an agent that works until ctx ends, or it is stopped.
func startAgent(ctx context.Context, s *settings, b bus.Bus, l ledger.Ledger) *agent {
	a := &agent{
		job: s.job.Name, config: s.roster, log: s.job.Log, bus: b, ledger: l,
		beacons: make(chan roster.Beacon, 1), requests: make(chan roster.Request, 1),
		machine: roster.New(s.roster, time.Now()), idleSince: time.Now(), changed: make(chan struct{}),
	}
	a.alive, a.fail = context.WithCancelCause(ctx)
	if err := a.subscribe(s.launch); err != nil {
		a.fail(err)
	}
	a.workers.Go(a.poll)
	a.workers.Go(a.publish)
	a.workers.Go(a.consult)
	return a
}

func (a *agent) subject() string { return membership.SubjectsOf(a.job).Members() }

// subscribe lasts until the bus is closed.
func (a *agent) subscribe(launch string) error {
	_, err := a.bus.Subscribe(a.subject(), func(data []byte) {
		var b roster.Beacon
		if flatmap.Decode(data, &b) == nil && isSound(&b) {
			a.step(func(m *roster.Machine, now time.Time) { m.Hear(now, b) })
		}
	})
	if err != nil {
		return err
	}
	_, err = roll.WatchExits(a.bus, launch, func(process string) {
		a.step(func(m *roster.Machine, now time.Time) { m.Exited(now, process) })
	})
	if err != nil {
		return err
	}
	return a.answerQueries()
}

func isSound(b *roster.Beacon) bool {
	return env.CheckName(b.ID) == nil && (b.Process == "" || env.CheckName(b.Process) == nil) && env.CheckSilence(b.Silence) == nil
}

// step gives the machine an input, and passes on what it then wants done. It never blocks.
func (a *agent) step(input func(m *roster.Machine, now time.Time)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	if _, isWorking := a.machine.Membership(); isWorking {
		a.idleSince = now
	}
	input(a.machine, now)
	beacon, request := a.machine.Poll(now)
	if beacon != nil {
		select {
		case <-a.beacons:
		default:
		}
		a.beacons <- *beacon
	}
	if request != nil {
		a.requests <- *request
	}
	a.hasNewcomers = a.machine.HasNewcomers()
	close(a.changed)
	a.changed = make(chan struct{})
}

// errStopped says that the channel given to await was closed.
var errStopped = errors.New("stopped waiting")

// await returns once done is true of the machine, which it must not change.
func (a *agent) await(ctx context.Context, stop <-chan struct{}, done func(m *roster.Machine) bool) error {
	for {
		a.mu.Lock()
		isDone, changed := done(a.machine), a.changed
		a.mu.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-changed:
		case <-stop:
			return errStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitLease is for rank 0, and also reports whether newcomers wait.
func (a *agent) awaitLease(ctx context.Context, stop <-chan struct{}) (hasNewcomers bool, err error) {
	err = a.await(ctx, stop, func(m *roster.Machine) bool {
		hasNewcomers = a.hasNewcomers
		return m.HoldsLease(time.Now())
	})
	return hasNewcomers, err
}

func (a *agent) poll() {
	ticker := time.NewTicker(a.config.PollPeriod())
	defer ticker.Stop()
	for {
		a.step(func(*roster.Machine, time.Time) {})
		select {
		case <-ticker.C:
		case <-a.bus.Usable().Done():
			a.fail(a.explain(context.Cause(a.bus.Usable())))
			return
		case <-a.alive.Done():
			return
		}
	}
}

func (a *agent) explain(unusable error) error {
	if errors.Is(unusable, nats.ErrPermissionViolation) {
		return ledger.Barred(a.job, unusable)
	}
	return unusable
}

// publish has a goroutine of its own, since a congested connection blocks. Its last beacon is the goodbye.
func (a *agent) publish() {
	for a.alive.Err() == nil {
		select {
		case b := <-a.beacons:
			_ = a.bus.Publish(a.subject(), flatmap.Encode(&b)) // the next repeats it
		case <-a.alive.Done():
		}
	}
	a.mu.Lock()
	goodbye := a.machine.Goodbye()
	a.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), tuning.LastWords)
	defer cancel()
	if a.bus.Publish(a.subject(), flatmap.Encode(&goodbye)) == nil && a.bus.Trouble() == nil {
		_ = a.bus.Flush(ctx) // failing that, the others notice the silence
	}
}

// consult makes the machine's requests of the ledger.
func (a *agent) consult() {
	var reads, writes trouble
	for {
		select {
		case <-a.alive.Done():
			return
		case request := <-a.requests:
			entry, err := a.perform(request)
			if request.Write == nil {
				a.note(&reads, err)
			} else {
				a.note(&writes, err)
			}
			a.step(func(m *roster.Machine, now time.Time) {
				if err != nil {
					m.Fail(now)
				} else {
					m.Answer(now, entry)
				}
			})
		}
	}
}

func (a *agent) perform(request roster.Request) (roster.Entry, error) {
	ctx, cancel := context.WithTimeout(a.alive, min(max(a.config.Silence/4, time.Second), 2*time.Second))
	defer cancel()
	if request.Write == nil {
		return a.ledger.Read(ctx)
	}
	revision, err := a.ledger.Write(ctx, *request.Write, request.Replaces)
	return roster.Entry{Revision: revision, Record: *request.Write}, err
}

// A trouble is a series of requests that have failed.
type trouble struct {
	since, refusedSince time.Time
	logged              bool
}

// note ends the agent if the ledger keeps refusing. An outage is waited out, however long.
func (a *agent) note(t *trouble, err error) {
	if err == nil {
		*t = trouble{}
		return
	}
	now := time.Now()
	refusal, refused := errors.AsType[*ledger.Refusal](err)
	if t.since.IsZero() {
		t.since = now
	}
	if !refused || t.refusedSince.IsZero() {
		t.refusedSince = now
	}
	const refusalPatience = 3 * time.Second
	if refused && (refusal.Final || now.Sub(t.refusedSince) > refusalPatience) {
		a.fail(refusal.Err)
	} else if !t.logged && now.Sub(t.since) > a.config.Silence && a.alive.Err() == nil {
		t.logged = true
		a.log.Warn("waiting for JetStream", "cause", cmp.Or(a.bus.Trouble(), err))
	}
}

// stop says goodbye, and closes the bus.
func (a *agent) stop() {
	a.fail(nil)
	impatience := time.AfterFunc(2*tuning.LastWords, a.bus.Close) // which unblocks the workers
	a.workers.Wait()
	if impatience.Stop() {
		a.bus.Close()
	}
}
