package engine

import (
	"time"

	"github.com/rankfold/rankfold/internal/lane"
)

// Path returns what carries the frames between this rank and another of the team.
func (t *Team) Path(rank int) lane.Path {
	return t.world.path(t.members[rank])
}

func (w *world) path(peer int) lane.Path {
	if reporter, ok := w.network.(lane.PathReporter); ok {
		return reporter.Path(peer)
	}
	return lane.Unused
}

// Stats are the counts that any goroutine may read, at any time.
type Stats struct {
	Calls     int64         // that the team has begun
	Waited    time.Duration // in those
	lane.Sent               // by the rank, for all its teams
}

// Stats returns the counts so far.
func (t *Team) Stats() Stats {
	if t.isNone() {
		return Stats{}
	}
	stats := Stats{Calls: int64(t.calls()), Waited: t.call.peers.Meter.Read().Total}
	if reporter, ok := t.world.network.(lane.PathReporter); ok {
		stats.Sent = reporter.Sent()
	}
	return stats
}
