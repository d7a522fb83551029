package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/rankfold/rankfold/internal/fault"
)

// slowCall is how long a call waits before it logs for whom.
const slowCall = time.Minute

// watchSlowCalls arranges for that, if anybody listens. The timer starts only when a
// call goes to sleep, so quick calls never pay for it.
func (c *call) watchSlowCalls() {
	t, log := c.team, c.team.world.job.Log
	if !log.Enabled(context.Background(), slog.LevelWarn) {
		return
	}
	c.slow = time.AfterFunc(slowCall, func() {
		call := t.calls()
		absent := t.ranksOf(t.world.job.Absent(t.id, call, t.members, false, t.done).Absent)
		if len(absent) > 0 {
			log.Warn("a call has waited a minute", "call", call, "for", fault.Name(absent))
		}
	})
	c.slow.Stop()
	c.waiter.Sleeping = func() {
		if !c.slowSet {
			c.slow.Reset(slowCall)
			c.slowSet = true
		}
	}
}
