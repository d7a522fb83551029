package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/lane"
)

// Paths counts pairs of ranks by what carries their frames. A pair that shares no memory and has
// never talked is not counted.
type Paths map[lane.Path]int

var allPaths = []lane.Path{lane.SharedMemory, lane.TLS, lane.TCP, lane.NATS}

// CountPaths is collective, and returns the paths that the team's pairs have now.
func CountPaths(ctx context.Context, team *collective.Team) (Paths, error) {
	counts := make([]int, len(allPaths))
	for peer := range team.Rank() {
		if i := slices.Index(allPaths, (*engine.Team)(team).Path(peer)); i >= 0 {
			counts[i]++
		}
	}
	if err := collective.AllReduceEach(ctx, team, counts, counts, collective.Sum); err != nil {
		return nil, err
	}
	paths := make(Paths)
	for i, count := range counts {
		if count > 0 {
			paths[allPaths[i]] = count
		}
	}
	return paths, nil
}

// String returns a line such as "pairs of ranks: 2 by shared memory, 4 by tls".
func (p Paths) String() string {
	var parts []string
	for _, path := range allPaths {
		if p[path] > 0 {
			parts = append(parts, fmt.Sprintf("%d by %s", p[path], path))
		}
	}
	return "pairs of ranks: " + strings.Join(parts, ", ")
}
