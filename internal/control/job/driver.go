package job

import (
	"context"
	"log/slog"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/membership"
)

// The job's lock is held only while the machine takes an input, which never blocks. What the machine
// then wants done goes on a queue for the bus, the listener or the log. So each of those is served in
// order, and none can hold up another, or the heartbeats.

// maxBacklog bounds memory while a queue is stuck. Beyond it, messages, log lines and questions for the
// listener are dropped; whichever message matters is repeated. Notices and results are never dropped.
const maxBacklog = 4096

// step gives the machine an input, and queues its outputs.
func (j *Job) step(input func(now time.Time)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	input(time.Now())
	for _, output := range j.machine.Outputs() {
		j.enqueue(output)
	}
	j.setTimer()
}

// setTimer arranges for the machine's next tick. The caller holds j.mu.
func (j *Job) setTimer() {
	due, needed := j.machine.Deadline()
	// In a synctest bubble, timers that are due as they are set can crash Go 1.26's race detector.
	wait := max(time.Until(due), time.Nanosecond)
	switch {
	case needed && j.timer == nil:
		j.timer = time.AfterFunc(wait, j.tick)
	case needed:
		j.timer.Reset(wait)
	case j.timer != nil:
		j.timer.Stop()
	}
}

func (j *Job) tick() {
	j.step(j.machine.Tick)
	if i := j.inspector.Load(); i != nil {
		(*i).Sample()
	}
}

// LogLater logs in order with the job's own lines, and does not wait for the logger.
func (j *Job) LogLater(level slog.Level, message string, args ...any) {
	if j.Log.Enabled(context.Background(), level) {
		j.toLog.offer(maxBacklog, func() { j.Log.Log(context.Background(), level, message, args...) })
	}
}

// enqueue has an output performed later, without the lock. The caller holds j.mu.
func (j *Job) enqueue(output membership.Output) {
	switch o := output.(type) {
	case membership.Publish:
		publish(&j.toBus, j.bus, o.Subject, o.Message)
	case membership.Subscribe:
		j.toBus.add(func() { _ = j.subscribe(o.Subject) }) // only a closed bus fails, and DependOn reports that
	case membership.CheckBus:
		j.busChecks.offer(1, j.checkBus)
	case membership.Warn:
		j.toLog.offer(maxBacklog, func() { j.Log.LogAttrs(context.Background(), slog.LevelWarn, o.Text, o.Attrs...) })
	case membership.Deliver:
		j.toListener.add(func() { j.currentListener().Hear(o.Notice) })
	case membership.AllClosing:
		j.toListener.add(func() { j.currentListener().AllClosing() })
	case membership.FindMembers:
		j.toListener.offer(maxBacklog, func() { j.findMembers(o) })
	case membership.CheckArrival:
		j.toListener.offer(maxBacklog, func() { j.checkArrival(o) })

	// A result waits its turn, so that its reader finds the teams told of every earlier failure.
	case membership.Met:
		done := j.met
		j.toListener.add(func() { done <- o })
	case membership.RollTaken:
		done := j.rolls[o.ID]
		delete(j.rolls, o.ID)
		j.toListener.add(func() { done <- o.Roll })
	}
}

func (j *Job) subscribe(subject string) error {
	cancel, err := subscribe(j.bus, subject, func(msg *membership.Message) {
		j.step(func(now time.Time) { j.machine.Receive(now, msg) })
	})
	if err == nil {
		j.onClose(cancel)
	}
	return err
}

func (j *Job) checkBus() {
	trouble := j.bus.Trouble()
	j.step(func(time.Time) { j.machine.ReportTrouble(trouble) })
}

func (j *Job) findMembers(request membership.FindMembers) {
	if members := j.currentListener().Members(request.Call.Team); members != nil {
		j.step(func(now time.Time) { j.machine.Coordinate(now, request, members) })
	}
}

func (j *Job) checkArrival(question membership.CheckArrival) {
	arrived := j.currentListener().Arrived(question.Call.Team, question.Call.Number)
	j.step(func(time.Time) { j.machine.ReportArrival(question, arrived) })
}

func (j *Job) currentListener() Listener {
	if l := j.listener.Load(); l != nil && *l != nil {
		return *l
	}
	return noTeams{}
}

// noTeams is the listener of a rank that is still joining.
type noTeams struct{}

func (noTeams) Hear(Notice)              {}
func (noTeams) AllClosing()              {}
func (noTeams) Arrived(_, _ uint64) bool { return false }
func (noTeams) Members(uint64) []int     { return nil }

// subscribe calls handle with each well-formed message on subject.
func subscribe(b bus.Bus, subject string, handle func(*membership.Message)) (cancel func(), err error) {
	return b.Subscribe(subject, func(data []byte) {
		if msg, err := membership.Decode(data); err == nil {
			handle(msg)
		}
	})
}

// publish sends msg from a queue, since a congested connection blocks.
func publish(q *queue, b bus.Bus, subject string, msg membership.Message) {
	q.offer(maxBacklog, func() { _ = b.Publish(subject, msg.Encode()) }) // an error is as good as a loss on the way
}

// flush waits, for as long as ctx allows, until the server has all that was published from q.
func flush(ctx context.Context, q *queue, b bus.Bus) {
	q.wait(ctx)
	if ctx.Err() == nil {
		_ = b.Flush(ctx) // failing that, the others notice the silence
	}
}
