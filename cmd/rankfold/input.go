package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

// An input is the values of a file, as a shared array.
type input struct {
	anytype.Array
	team   *collective.Team
	column *table.Column // of text, on rank 0
	file   *arrayio.File // if all ranks read it
}

// close must follow the last use of the array, which may be a mapping of the file.
func (in *input) close() {
	if in.file != nil {
		in.file.Close()
	}
}

// A loader brings a file into the ranks' memory.
type loader struct {
	*foldFlags
	input
	device   *gpu.Device
	writable bool
}

// load is collective. Unless the array must be writable, it may be the file itself.
func (f *foldFlags) load(ctx context.Context, team *collective.Team, path string, writable bool) (*input, error) {
	l := loader{foldFlags: f, input: input{team: team}, writable: writable}
	var err error
	if l.device, err = chooseDevice(ctx, team); err != nil {
		return nil, err
	}
	if path == "/dev/stdin" || path == "/dev/fd/0" {
		path = "-"
	}
	if err := arrayio.CheckInput(ctx, team, path); err != nil {
		return nil, err
	}
	var s *source
	err = onRankZero(ctx, team, func() (err error) {
		s, err = openSource(path)
		return err
	})
	if err := agree.On(ctx, team, err); err != nil {
		return nil, err
	}
	var found format
	if team.Rank() == 0 {
		found = s.format
	}
	if err := agree.Value(ctx, team, &found); err != nil {
		return nil, err
	}
	if found.shared {
		err = l.readTogether(ctx, path)
	} else {
		err = l.readAndScatter(ctx, s, found.stored)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return &l.input, nil
}

// chooseDevice is collective, and returns this rank's GPU, or nil for the CPU.
func chooseDevice(ctx context.Context, team *collective.Team) (*gpu.Device, error) {
	device, err := ongpu.Device(team)
	if err != nil {
		err = fmt.Errorf("%w; to compute without a GPU, give --device cpu", err)
	}
	return device, agree.On(ctx, team, err)
}

// readTogether has each rank read its own part of an .npy file.
func (l *loader) readTogether(ctx context.Context, path string) (err error) {
	if l.file, err = arrayio.Open(ctx, l.team, path); err != nil {
		return err
	}
	t, err := l.typeFor(l.file.Type())
	if err == nil {
		l.file.Array, err = chooseColumn(l.file.Array, l.text)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	if err := agree.On(ctx, l.team, err); err != nil {
		return err
	}

	part, mapped, err := l.file.MapParts(ctx, !l.writable && l.device == nil && l.layout == nil && t == l.file.Type())
	if err != nil {
		return err
	}
	if mapped {
		l.Array, err = anytype.Wrap(ctx, l.team, t, part)
		return err
	}
	if l.Array, err = anytype.New(ctx, l.team, l.device, t, l.file.Len(), l.layout...); err != nil {
		return err
	}
	bar := newRankProgress(l.team, "reading")
	defer bar.finish()
	return l.file.ReadInto(ctx, l.Erased(), t, bar.set)
}

// readAndScatter has rank 0 read all of s, and scatter the values to the ranks.
func (l *loader) readAndScatter(ctx context.Context, s *source, stored op.Type) (err error) {
	options := l.text
	var data []byte
	options.Type, err = l.typeFor(stored)
	if err == nil {
		err = onRankZero(ctx, l.team, func() (err error) {
			data, l.column, err = s.read(options)
			return err
		})
	}
	if err := agree.On(ctx, l.team, err); err != nil {
		return err
	}
	whole, err := anytype.Wrap(ctx, l.team, options.Type, data)
	if err != nil {
		return err
	}
	if l.Array, err = anytype.New(ctx, l.team, l.device, options.Type, whole.Len(), l.layout...); err != nil {
		return err
	}
	return l.CopyFrom(ctx, whole)
}

// columnName returns, on rank 0, the name of the column that was chosen or guessed, or else its
// number if the user gave one.
func (f *foldFlags) columnName(in *input) string {
	switch {
	case in.column == nil:
		return f.text.Column
	case in.column.Name != "":
		return in.column.Name
	case f.text.Column != "" || in.column.Number > 1:
		return strconv.Itoa(in.column.Number)
	}
	return ""
}
