package collective

import "github.com/rankfold/rankfold/internal/fault"

// The kinds of failure, for [errors.Is]. A call that its context ends returns the
// context's error instead.
var (
	// ErrInvalid is a bad argument on this rank. Nothing has been written.
	ErrInvalid = fault.ErrInvalid
	// ErrUnsupported is a combination that cannot be served, such as a prefix of [Mean]. Where
	// the operator or the level is at fault, the error is also [ErrInvalid], so test for this first.
	ErrUnsupported = fault.ErrUnsupported
	// ErrMismatch says that the ranks made different calls, or cannot form one job.
	ErrMismatch = fault.ErrMismatch
	// ErrRankLost says that a rank has died, or was silent for longer than the limit.
	ErrRankLost = fault.ErrRankLost
	// ErrAborted says that a rank broke the team: by [Team.Abort], by cancelling a call, or
	// with an error of its own.
	ErrAborted = fault.ErrAborted
	// ErrClosed is the use of a closed team, or of a freed array, which is also [ErrInvalid].
	ErrClosed = fault.ErrClosed
)

// A RankError is for [errors.As]. It has two lists of ranks, in ascending order and numbered as in
// the team that failed:
//
//	Ranks []int
//	Late  []int
//
// Ranks are those at fault: they were lost, aborted, differ from most others, or were absent when
// this rank's deadline passed. Late is set if any rank's deadline broke the team, and lists the
// ranks that had not arrived by then.
type RankError = fault.RankError
