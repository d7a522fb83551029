package summary

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// ofArrays does a plan by calls on shared arrays, with one column in one type in memory at a time.
func (p *Plan) ofArrays(ctx context.Context, team *collective.Team, set *dataset.Set, place dataset.Place) ([]Summary, error) {
	if err := set.Hold(ctx); err != nil {
		return nil, err
	}
	summarize := p.ofColumn
	if set.By != "" || set.Axis != dataset.NoAxis {
		summarize = p.ofGroups
	}
	var all []Summary
	for column := range set.Width() {
		summaries, err := summarize(ctx, team, set, column, place)
		if err != nil {
			return nil, err
		}
		all = append(all, summaries...)
	}
	return all, nil
}

// types returns the distinct types of the tasks.
func (p *Plan) types() (types []op.Type) {
	for _, t := range p.tasks {
		if !slices.Contains(types, t.typ) {
			types = append(types, t.typ)
		}
	}
	return types
}

func (p *Plan) ofColumn(ctx context.Context, _ *collective.Team, set *dataset.Set, column int, place dataset.Place) ([]Summary, error) {
	var s Summary
	for _, t := range p.types() {
		a, err := set.Array(ctx, column, t, place)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(p.fill(ctx, &s, a), a.Free(ctx)); err != nil {
			return nil, err
		}
	}
	return []Summary{s}, nil
}

// ofGroups gives each rank a share of the groups, whole. It works on those as a team of its own, since
// there may be far too many for all ranks to meet over each.
func (p *Plan) ofGroups(ctx context.Context, team *collective.Team, set *dataset.Set, column int, place dataset.Place) ([]Summary, error) {
	alone, err := team.Split(ctx, team.Rank(), 0)
	if err != nil {
		return nil, err
	}
	var mine []Summary
	for _, t := range p.types() {
		a, offsets, err := set.Grouped(ctx, column, t, place)
		if err != nil {
			return nil, err
		}
		lo, hi := collective.Share(len(offsets)-1, team.Rank(), team.Size())
		offsets = offsets[lo : hi+1]
		dealt, err := anytype.New(ctx, team, nil, t, a.Len(), collective.LocalLen(offsets[hi-lo]-offsets[0]))
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(dealt.CopyFrom(ctx, a), a.Free(ctx)); err != nil {
			return nil, err
		}
		if mine == nil {
			mine = make([]Summary, hi-lo)
		}
		err = p.fillEach(ctx, alone, mine, t, dealt.Erased().Local().Bytes(), offsets)
		if err := cmp.Or(agree.On(ctx, team, err), dealt.Free(ctx)); err != nil {
			return nil, err
		}
	}
	if err := alone.Close(ctx); err != nil {
		return nil, err
	}
	all, err := agree.Gather(ctx, team, mine)
	return slices.Concat(all...), err
}

// fillEach is fill for each group of data, which starts at the first offset.
func (p *Plan) fillEach(ctx context.Context, alone *collective.Team, summaries []Summary, t op.Type, data []byte, offsets []int) error {
	a, err := anytype.Wrap(ctx, alone, t, data)
	if err != nil {
		return err
	}
	for i := range summaries {
		if err := p.fill(ctx, &summaries[i], a.Slice(offsets[i]-offsets[0], offsets[i+1]-offsets[0])); err != nil {
			return err
		}
	}
	return a.Free(ctx)
}

// fill does the tasks that have the type of a.
func (p *Plan) fill(ctx context.Context, s *Summary, a anytype.Array) (err error) {
	if s.Values == nil {
		s.Count, s.Values = a.Len(), make([]Value, len(p.tasks))
	}
	plain := true
	for i, t := range p.tasks {
		if t.typ != a.Type() {
			continue
		}
		if s.Values[i].Data == nil { // or it came along with another statistic
			if err := p.fillTask(ctx, s, a, i); err != nil {
				return err
			}
		}
		plain = plain && t.rulesOutSpecials(s.Values[i].Data)
	}
	if !plain && !p.typ.IsInteger() {
		s.Missing, s.Infinities, err = arrayio.Census(ctx, a.Erased(), a.Type())
	}
	return err
}

func (p *Plan) fillTask(ctx context.Context, s *Summary, a anytype.Array, i int) (err error) {
	switch t, v := p.tasks[i], &s.Values[i]; {
	case t.Kind.IsExtremum():
		v.Data, v.Index, err = a.Locate(ctx, t.Kind)
	case t.IsFold():
		v.Data, err = a.Reduce(ctx, t.Kind)
	case t.statistic == quantile:
		err = p.fillQuantiles(ctx, s, a, t.ignoresNaN)
	default:
		err = p.fillMoments(ctx, s, a, t.ignoresNaN)
	}
	return err
}

func optionsFor(ignoresNaN bool) []collective.Option {
	if ignoresNaN {
		return []collective.Option{collective.IgnoreNaN()}
	}
	return nil
}

func (p *Plan) fillMoments(ctx context.Context, s *Summary, a anytype.Array, ignoresNaN bool) error {
	m, err := a.Moments(ctx, optionsFor(ignoresNaN)...)
	root := m.Variance
	if !math.IsNaN(root) { // whose bits a square root may change
		root = math.Sqrt(root)
	}
	for i, t := range p.tasks {
		if t.ignoresNaN == ignoresNaN && t.statistic == variance {
			s.Values[i].Data = view.Of(&m.Variance)
		} else if t.ignoresNaN == ignoresNaN && t.statistic == deviation {
			s.Values[i].Data = view.Of(&root)
		}
	}
	return err
}

func (p *Plan) fillQuantiles(ctx context.Context, s *Summary, a anytype.Array, ignoresNaN bool) error {
	var tasks []int
	var qs []float64
	for i, t := range p.tasks {
		if t.ignoresNaN == ignoresNaN && t.statistic == quantile {
			tasks, qs = append(tasks, i), append(qs, t.q)
		}
	}
	results, err := a.Quantiles(ctx, qs, optionsFor(ignoresNaN)...)
	for k := range results {
		s.Values[tasks[k]].Data = view.Of(&results[k])
	}
	return err
}
