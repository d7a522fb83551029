// Package collectivetest plants failures in the tests of programs that use package collective.
package collectivetest

import (
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
)

// Lose makes the rank that holds team look as if its process had died. That breaks all its teams, on
// all their ranks and its own, with the [collective.ErrRankLost] of a real loss. Teams that it is
// not in go on. Any goroutine may call Lose, during a call too, and under [collective.RunLocal] as
// in any other job. It does nothing for a nil team, or once the rank has left its job.
func Lose(team *collective.Team) { (*engine.Team)(team).Lose() }
