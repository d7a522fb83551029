// Package summary computes what reduce and prefix ask of a dataset. Folds stream through it in bounded
// memory. Statistics and keys need its values in shared arrays. Both ways give the same bits.
package summary

import (
	"context"
	"slices"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/collective"
)

// Summarize is collective, and gives rank 0 the summary of each series. With keys, all groups of the first
// column come first. Unless inArrays is set, it streams what it can.
func (p *Plan) Summarize(ctx context.Context, team *collective.Team, set *dataset.Set, place dataset.Place, inArrays bool) ([]Summary, error) {
	folds, statistics := p.only(task.IsFold), p.only(func(t task) bool { return !t.IsFold() })
	switch {
	case inArrays, set.By != "", len(folds.tasks) == 0:
		return p.ofArrays(ctx, team, set, place)
	case len(statistics.tasks) == 0:
		return p.ofStream(ctx, team, set, place.Device)
	case !set.Shared():
		return p.ofArrays(ctx, team, set, place)
	}
	// These files can be read twice, which saves a widened copy of integers for their sum or mean.
	summaries, err := folds.ofStream(ctx, team, set, place.Device)
	if err != nil {
		return nil, err
	}
	more, err := statistics.ofArrays(ctx, team, set, place)
	if err != nil {
		return nil, err
	}
	for i := range summaries {
		p.interleave(&summaries[i], &more[i])
	}
	return summaries, nil
}

// only returns some of the tasks, to be done but not judged.
func (p *Plan) only(wanted func(task) bool) *Plan {
	return &Plan{typ: p.typ, tasks: slices.DeleteFunc(slices.Clone(p.tasks), func(t task) bool { return !wanted(t) })}
}

// interleave adds to the summary of p's folds that of its statistics.
func (p *Plan) interleave(s, statistics *Summary) {
	s.Infinities = max(s.Infinities, statistics.Infinities)
	values := statistics.Values
	for i, t := range p.tasks {
		if !t.IsFold() {
			s.Values, values = slices.Insert(s.Values, i, values[0]), values[1:]
		}
	}
}
