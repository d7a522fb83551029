package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/rankfold/rankfold/internal/fault"
)

// slowCall is how long a call waits before it logs for whom.
const slowCall = time.Minute

// A slowWatch has the timer for that. It starts only when a call goes to sleep, so quick calls
// never pay for it.
type slowWatch struct {
	timer   *time.Timer
	running bool
}

// watch returns what t's calls do before they sleep, which is nothing if nobody would read the log.
func (s *slowWatch) watch(t *Team) func() {
	log := t.world.job.Log
	if !log.Enabled(context.Background(), slog.LevelWarn) {
		return func() {}
	}
	s.timer = time.AfterFunc(slowCall, func() {
		call := t.calls()
		absent := t.ranksOf(t.world.job.Absent(t.id, call, t.members, false, t.done).Absent)
		if len(absent) > 0 {
			log.Warn("a call has waited a minute", "call", call, "for", fault.Name(absent))
		}
	})
	s.timer.Stop()
	return func() {
		if !s.running {
			s.timer.Reset(slowCall)
			s.running = true
		}
	}
}

func (s *slowWatch) stop() {
	if s.running {
		s.timer.Stop()
		s.running = false
	}
}
