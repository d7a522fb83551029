package summary

import (
	"bytes"
	"context"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/dataset"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// ofStream does a plan of folds in one pass.
//
// Each rank keeps a cover of the values that it has seen of a series. After each file, rank 0 appends the
// others' covers to its own.
func (p *Plan) ofStream(ctx context.Context, team *collective.Team, set *dataset.Set, dev *gpu.Device) ([]Summary, error) {
	s, err := p.newStream(ctx, team, dev)
	if err != nil {
		return nil, err
	}
	if err := set.Stream(ctx, s.add, func() error { return s.merge(ctx) }); err != nil {
		return nil, err // with the folder open, as a reader that was left behind may yet use it
	}
	s.close()
	if team.Rank() != 0 {
		return nil, nil
	}
	summaries := make([]Summary, set.Series())
	for i := range summaries {
		summaries[i] = s.summary(i)
	}
	return summaries, nil
}

// A stream is one rank's part in a pass.
type stream struct {
	*Plan
	*folder
	team    *collective.Team
	ops     []*op.Op // for each task
	tallies map[int]*tally
}

// A tally is what a rank knows of consecutive values of a series.
type tally struct {
	Counts
	covers []tree.Cover // for each task
	found  []Value      // for each task, the index and line of the latest extremum that was in a text
}

func (p *Plan) newStream(ctx context.Context, team *collective.Team, dev *gpu.Device) (*stream, error) {
	f, err := newFolder(team, dev)
	if err := agree.On(ctx, team, err); err != nil {
		f.close()
		return nil, err
	}
	s := &stream{Plan: p, folder: f, team: team, tallies: map[int]*tally{}}
	for _, t := range p.tasks {
		form := op.Plain
		if t.Kind.IsExtremum() {
			form = op.Located
		}
		s.ops = append(s.ops, cpu.Builtin(t.Kind, t.typ, form, op.Tree))
	}
	return s, nil
}

// tallyOf returns the tally of a series, which if it is new starts at the given index.
func (s *stream) tallyOf(series, at int) *tally {
	t := s.tallies[series]
	if t == nil {
		t = &tally{covers: make([]tree.Cover, len(s.ops))}
		for i, o := range s.ops {
			t.covers[i].Reset(o.Rule(1), at)
		}
		s.tallies[series] = t
	}
	return t
}

func (s *stream) add(p dataset.Piece) error {
	t, plain := s.tallyOf(p.Series, p.At), true
	for i, o := range s.ops {
		if err := s.fold(o, &t.covers[i], p.Data, s.typ); err != nil {
			return err
		}
		result := s.finish(o, &t.covers[i])
		plain = plain && s.tasks[i].rulesOutSpecials(result[:o.ElemSize])
		if o.Form == op.Located && p.Text != nil && *op.IndexIn(result) >= p.At {
			if t.found == nil {
				t.found = make([]Value, len(s.ops))
			}
			index := *op.IndexIn(result)
			t.found[i] = Value{Index: index, Line: p.Text.Line(index - p.At)}
		}
	}
	if plain {
		t.Count += len(p.Data) / s.typ.Size()
	} else {
		t.add(census(s.typ, p.Data))
	}
	return nil
}

func census(t op.Type, data []byte) Counts {
	missing, infinities := number.Census(t, data)
	return Counts{len(data) / t.Size(), missing, infinities}
}

func (c *Counts) add(more Counts) {
	c.Count += more.Count
	c.Missing += more.Missing
	c.Infinities += more.Infinities
}

// A sentCover is a cover on its way to another rank.
type sentCover struct {
	Start, End int
	Totals     []byte
}

func send(c *tree.Cover) sentCover { return sentCover{c.Start(), c.End(), c.Totals()} }

// merge is collective, and moves all tallies to rank 0.
func (s *stream) merge(ctx context.Context) error {
	type sentTally struct {
		Series int
		Counts Counts
		Covers []sentCover
	}
	var mine []sentTally
	if s.team.Rank() != 0 {
		for series, t := range s.tallies {
			sent := sentTally{Series: series, Counts: t.Counts}
			for i := range t.covers {
				sent.Covers = append(sent.Covers, send(&t.covers[i]))
			}
			mine = append(mine, sent)
		}
		clear(s.tallies)
	}
	all, err := agree.Gather(ctx, s.team, mine)
	for _, theirs := range all {
		for _, sent := range theirs {
			t := s.tallyOf(sent.Series, 0)
			t.add(sent.Counts)
			for i, c := range sent.Covers {
				t.covers[i].Extend(c.Start, c.End, c.Totals)
			}
		}
	}
	return err
}

// summary finishes a series, and forgets it.
func (s *stream) summary(series int) Summary {
	t := s.tallyOf(series, 0)
	delete(s.tallies, series)
	values := make([]Value, len(s.ops))
	for i, o := range s.ops {
		result := s.finish(o, &t.covers[i])
		values[i].Data = bytes.Clone(result[:o.ElemSize])
		if o.Form == op.Located {
			values[i].Index = *op.IndexIn(result)
		}
		if t.found != nil && t.found[i].Index == values[i].Index {
			values[i].Line = t.found[i].Line
		}
	}
	return Summary{t.Counts, values}
}
