// Package pairs tells what carries the frames between the ranks of a team.
package pairs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/lane"
)

// Paths counts pairs of ranks by what carries their frames, fastest first. A pair that shares no
// memory and has never talked is not counted.
type Paths []PathCount

// A PathCount says how many pairs take a path. At least one does.
type PathCount struct {
	Path  lane.Path `json:"path"`
	Pairs int       `json:"pairs"`
}

// CountPaths is collective, and returns the paths that the team's pairs have now.
func CountPaths(ctx context.Context, team *collective.Team) (paths Paths, err error) {
	all := []lane.Path{lane.SharedMemory, lane.TCP, lane.TLS, lane.NATS}
	counts := make([]int, len(all))
	for peer := range team.Rank() {
		if i := slices.Index(all, (*engine.Team)(team).Path(peer)); i >= 0 {
			counts[i]++
		}
	}
	if err := collective.AllReduceEach(ctx, team, counts, counts, collective.Sum); err != nil {
		return nil, err
	}
	for i, count := range counts {
		if count > 0 {
			paths = append(paths, PathCount{all[i], count})
		}
	}
	return paths, nil
}

// Has reports whether any pair takes a path.
func (p Paths) Has(path lane.Path) bool {
	return slices.ContainsFunc(p, func(c PathCount) bool { return c.Path == path })
}

// String returns a line such as "pairs of ranks: 2 by shared memory, 4 by tls".
func (p Paths) String() string {
	var parts []string
	for _, c := range p {
		parts = append(parts, fmt.Sprintf("%d by %s", c.Pairs, c.Path))
	}
	return "pairs of ranks: " + strings.Join(parts, ", ")
}
