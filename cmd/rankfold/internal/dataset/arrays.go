package dataset

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

// Hold reads into rank 0's memory the files that are not shared. It comes before [Set.Array].
func (s *Set) Hold(ctx context.Context) error {
	for _, f := range s.files {
		if f.Shared {
			continue
		}
		err := s.readAlone(ctx, f, func(source *source) error {
			if f.Text {
				return s.holdText(f, source)
			}
			return s.holdStream(f, source)
		})
		if err != nil {
			return err
		}
		if err := agree.Value(ctx, s.team, &f.count); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) holdText(f *file, source *source) error {
	t, err := table.Read(source.text, s.Options.Options)
	if err != nil {
		return err
	}
	for _, c := range t.Columns {
		f.held = append(f.held, c.Data)
	}
	for _, group := range t.GroupOf {
		s.Groups.Add(t.Keys[group])
	}
	f.lines, f.count = t.Columns[0], t.Columns[0].Len()
	return s.learn(f, t)
}

func (s *Set) holdStream(f *file, source *source) error {
	choices := s.chosen()
	if s.By != "" {
		choices = append(choices, choice{s.By, f.Stored})
	}
	f.held = make([][]byte, s.Width())
	return s.scanStream(f, source.array, choices, func(p Piece) error {
		if p.Series < len(f.held) {
			f.held[p.Series] = append(f.held[p.Series], p.Data...)
			return nil
		}
		for key := range slices.Chunk(p.Data, f.Stored.Size()) {
			s.Groups.Add(spellKey(f.Stored, key))
		}
		return nil
	})
}

// spellKey gives both zeros one key, since rounding values into bins makes both.
func spellKey(t op.Type, element []byte) string {
	key := number.Format(t, element)
	if key == "-0" {
		return "0"
	}
	return key
}

// A Place is where an array lies.
type Place struct {
	Device   *gpu.Device // nil for the host
	Layout   []collective.ArrayOption
	Writable bool // otherwise the array may be the file itself
}

// Array returns a chosen column of all files as t, which is the set's type or for integers a wider one.
func (s *Set) Array(ctx context.Context, column int, t op.Type, place Place) (anytype.Array, error) {
	if f := s.files[0]; len(s.files) == 1 && f.Shared && f.Stored == t && f.mapping == nil {
		if a, err := s.mapped(ctx, f, column, place); a != nil || err != nil {
			return a, err
		}
	}
	a, err := anytype.New(ctx, s.team, place.Device, t, s.Len(), place.Layout...)
	if err != nil {
		return nil, err
	}
	at := 0
	for _, f := range s.files {
		fill := s.scatter
		if f.Shared {
			fill = s.readTogether
		}
		if err := fill(ctx, a.Slice(at, at+f.count), f, column); err != nil {
			return nil, err
		}
		at += f.count
	}
	return a, nil
}

// mapped returns nil unless every rank can map its part of the column.
func (s *Set) mapped(ctx context.Context, f *file, column int, place Place) (anytype.Array, error) {
	shared, err := s.openColumn(ctx, f, column)
	if err != nil {
		return nil, err
	}
	part, ok, err := shared.MapParts(ctx, !place.Writable && place.Device == nil && place.Layout == nil)
	if err != nil || !ok {
		shared.Close()
		return nil, err
	}
	f.mapping = shared
	return anytype.Wrap(ctx, s.team, f.Stored, part)
}

// readTogether has each rank read its own part of dst.
func (s *Set) readTogether(ctx context.Context, dst anytype.Array, f *file, column int) error {
	shared, err := s.openColumn(ctx, f, column)
	if err != nil {
		return err
	}
	defer shared.Close()
	bar := s.NewBar()
	defer bar.Finish()
	return shared.ReadInto(ctx, dst.Erased(), dst.Type(), bar.Set)
}

func (s *Set) openColumn(ctx context.Context, f *file, column int) (*arrayio.File, error) {
	shared, err := s.openShared(ctx, f)
	if err != nil {
		return nil, err
	}
	shared.Array, err = s.chosen()[column].of(shared.Array)
	if err := agree.On(ctx, s.team, f.explain(err)); err != nil {
		shared.Close()
		return nil, err
	}
	return shared, nil
}

// scatter fills dst with what rank 0 holds.
func (s *Set) scatter(ctx context.Context, dst anytype.Array, f *file, column int) (err error) {
	var data []byte
	if s.team.Rank() == 0 {
		data = f.held[column]
	}
	if s.team.Rank() == 0 && dst.Type() != s.Type {
		data = make([]byte, f.count*dst.Type().Size())
		err = number.Convert(data, dst.Type(), f.held[column], s.Type)
	}
	if err := agree.On(ctx, s.team, err); err != nil {
		return err
	}
	whole, err := anytype.Wrap(ctx, s.team, dst.Type(), data)
	if err != nil {
		return err
	}
	return cmp.Or(dst.CopyFrom(ctx, whole), whole.Free(ctx))
}

// Grouped is [Set.Array] for a set with an axis or keys. In the array, each of the column's series is
// consecutive, in its own order, and series i runs from offsets[i] to offsets[i+1].
func (s *Set) Grouped(ctx context.Context, column int, t op.Type, place Place) (a anytype.Array, offsets []int, err error) {
	place.Writable = s.By != ""
	if a, err = s.Array(ctx, column, t, place); err != nil {
		return nil, nil, err
	}
	if s.By != "" {
		offsets, err = s.sortByKey(ctx, a, place)
		return a, offsets, err
	}
	offsets = make([]int, s.Series()+1)
	for i := range s.Series() {
		offsets[i+1] = offsets[i] + a.Len()/s.Series()
	}
	if s.Axis == AlongRows || a.Len() == 0 {
		return a, offsets, nil
	}
	transposed, err := anytype.New(ctx, s.team, place.Device, t, a.Len(), place.Layout...)
	if err != nil {
		return nil, nil, err
	}
	rows, columns := s.Matrix()
	return transposed, offsets, cmp.Or(transposed.TransposeOf(ctx, a, rows, columns), a.Free(ctx))
}

func (s *Set) sortByKey(ctx context.Context, a anytype.Array, place Place) (offsets []int, err error) {
	unsorted, err := collective.Wrap(ctx, s.team, s.Groups.GroupOf)
	if err != nil {
		return nil, err
	}
	keys, err := ongpu.NewArray[int64](ctx, s.team, place.Device, a.Len(), place.Layout...)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(collective.Copy(ctx, keys, unsorted), a.SortBy(ctx, keys), keys.Free(ctx), unsorted.Free(ctx)); err != nil {
		return nil, err
	}
	offsets = make([]int, len(s.Groups.Keys)+1)
	for _, group := range s.Groups.GroupOf {
		offsets[group+1]++
	}
	for i := range s.Groups.Keys {
		offsets[i+1] += offsets[i]
	}
	return agree.First(ctx, s.team, offsets)
}
