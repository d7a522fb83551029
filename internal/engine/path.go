package engine

import "github.com/rankfold/rankfold/internal/lane"

// Path returns what carries the frames between this rank and another of the team.
func (t *Team) Path(rank int) lane.Path {
	if reporter, ok := t.world.network.(lane.PathReporter); ok {
		return reporter.Path(t.members[rank])
	}
	return lane.Unused
}
