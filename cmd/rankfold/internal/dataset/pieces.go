package dataset

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
	"github.com/rankfold/rankfold/internal/files/npy"
	"github.com/rankfold/rankfold/kernels/cpu"
)

const (
	// readBytes bounds one read. A piece of a file in Fortran order lies all over it, so smaller ones would
	// cost more passes.
	readBytes = 16 << 20

	// mappedBytes bounds one mapping. All threads meet at the end of each, which at 16 MiB costs a sum a tenth.
	mappedBytes = 128 << 20
)

// A Piece is consecutive values of one series. It lasts as long as the call that is given it.
type Piece struct {
	Series int
	At     int // the index of the first value in the series
	Data   []byte
	Text   *table.Column // for the values' lines; nil unless they are from a text
}

// A Visitor takes pieces.
type Visitor func(Piece) error

// Stream gives visit all values, on one rank or another, without Options.By. Within a file, a rank gets
// consecutive pieces of a series, which follow those of the ranks before it. After each file all ranks
// call merge, which is collective.
func (s *Set) Stream(ctx context.Context, visit Visitor, merge func() error) error {
	before := 0
	for _, f := range s.files {
		place := s.placer(before, visit)
		lo, hi := arrayio.EvenPart(s.team, f.count)
		if err := s.streamFile(ctx, f, lo, hi, place); err != nil {
			return err
		}
		if err := merge(); err != nil {
			return err
		}
		if err := agree.Value(ctx, s.team, &f.count); err != nil {
			return err
		}
		before += f.count
	}
	return nil
}

// StreamPart gives visit the values from lo to hi of a set of one file, on each rank its own. If that
// file is not shared, rank 0 gets all of them. A shared one can be streamed again.
func (s *Set) StreamPart(ctx context.Context, lo, hi int, visit Visitor) error {
	return s.streamFile(ctx, s.files[0], lo, hi, visit)
}

// streamFile gives pieces whose series is their column, and whose indices count from the file's start.
func (s *Set) streamFile(ctx context.Context, f *file, lo, hi int, visit Visitor) error {
	checked := func(p Piece) error {
		if err := arrayio.Stopped(ctx, s.team); err != nil {
			return err
		}
		if err := visit(p); err != nil {
			return visitError{err}
		}
		return nil
	}
	if !f.Shared {
		return s.readAlone(ctx, f, func(source *source) error {
			if f.Text {
				return s.scanText(f, source, checked)
			}
			return s.scanStream(f, source.array, s.chosen(), checked)
		})
	}
	shared, err := s.openShared(ctx, f)
	if err != nil {
		return err
	}
	defer shared.Close()
	shared.HoldStill()
	bar := s.NewBar()
	defer bar.Finish()
	err = scanArray(shared.Array, s.chosen(), lo, hi, checked, func(end int) { bar.Set(end-lo, hi-lo) })
	return agree.On(ctx, s.team, blame(f, err))
}

// A visitError is no fault of the file that was being read.
type visitError struct{ error }

func blame(f *file, err error) error {
	if own, ok := errors.AsType[visitError](err); ok {
		return own.error
	}
	return f.explain(err)
}

// readAlone has rank 0 read a file from start to end.
func (s *Set) readAlone(ctx context.Context, f *file, read func(*source) error) error {
	return agree.On(ctx, s.team, onRankZero(ctx, s.team, func() (err error) {
		source := f.source
		if source == nil {
			if source, err = openSource(f, s.NewBar()); err != nil {
				return err
			}
		}
		defer source.close()
		if source.Text != f.Text || !f.has(source.Stored, source.Shape) {
			return f.explain(errChanged)
		}
		return blame(f, read(source))
	}))
}

var errChanged = errors.New("the file changed while it was being read")

func (f format) has(t op.Type, shape []int) bool {
	return f.Stored == t && slices.Equal(f.Shape, shape)
}

func (s *Set) openShared(ctx context.Context, f *file) (*arrayio.File, error) {
	shared, err := arrayio.Open(ctx, s.team, f.path)
	if err != nil {
		return nil, err
	}
	if !f.has(shared.Type(), shared.Shape()) {
		err = f.explain(errChanged)
	}
	if err := agree.On(ctx, s.team, err); err != nil {
		shared.Close()
		return nil, err
	}
	return shared, nil
}

func (s *Set) scanText(f *file, source *source, visit Visitor) error {
	var last *table.Table
	err := table.Scan(source.text, s.Options.Options, func(t *table.Table) error {
		for i, c := range t.Columns {
			if err := visit(Piece{Series: i, At: f.count, Data: c.Data, Text: c}); err != nil {
				return err
			}
		}
		f.count += t.Columns[0].Len()
		last = t
		return nil
	})
	if err != nil {
		return err
	}
	return s.learn(f, last)
}

// A choice is a column of an .npy file, or with "" all of it, and the type to read it as.
type choice struct {
	column string
	as     op.Type
}

func (s *Set) chosen() []choice {
	choices := make([]choice, s.Width())
	for i := range choices {
		choices[i].as = s.Type
		if s.Columns != nil {
			choices[i].column = s.Columns[i]
		}
	}
	return choices
}

func (c choice) of(a *npy.Array) (*npy.Array, error) {
	if c.column == "" {
		return a, nil
	}
	n, _ := strconv.Atoi(c.column) // Open has checked it
	return a.Column(n)
}

func (s *Set) scanStream(f *file, stream *npy.Stream, choices []choice, visit Visitor) error {
	forget := func(end int) { stream.Forget(end * (stream.Len() / f.count)) }
	if err := scanArray(stream.Array, choices, 0, f.count, visit, forget); err != nil {
		return err
	}
	return stream.Finish()
}

// scanArray gives visit the values from lo to hi of each choice, in steps. After each it tells reached its end.
func scanArray(a *npy.Array, choices []choice, lo, hi int, visit Visitor, reached func(end int)) (err error) {
	columns := make([]*npy.Array, len(choices))
	for i, c := range choices {
		if columns[i], err = c.of(a); err != nil {
			return err
		}
	}
	if lo == hi {
		return nil
	}
	rowBytes := max(a.Len()/columns[0].Len()*a.Type().Size(), choices[0].as.Size())
	step := max(readBytes/rowBytes, 1)
	if len(choices) == 1 && choices[0].as == a.Type() && columns[0].Mappable() {
		step = mappedBytes / a.Type().Size()
	}
	var scratch device.Scratch
	for at := lo; at < hi; at += step {
		n := min(step, hi-at)
		for i, column := range columns {
			give := func(data []byte) error { return visit(Piece{Series: i, At: at, Data: data}) }
			if err := withElements(column, choices[i].as, at, n, &scratch, give); err != nil {
				return err
			}
		}
		reached(at + n)
	}
	return nil
}

// withElements gives use n elements of a as t. It maps them if it can, which saves a copy.
func withElements(a *npy.Array, t op.Type, at, n int, scratch *device.Scratch, use func([]byte) error) error {
	if t == a.Type() && a.Mappable() {
		if mapping, err := a.Map(at, n); err == nil {
			return errors.Join(use(mapping.Bytes), mapping.Close())
		}
	}
	data := scratch.Sized(n * t.Size())
	if err := a.Read(data, t, at); err != nil {
		return err
	}
	return use(data)
}

// placer returns a visitor for the pieces of a file, which passes them on to visit as parts of their
// series. Each column has so many values in the files before.
func (s *Set) placer(before int, visit Visitor) Visitor {
	_, width := s.Matrix()
	size := s.Type.Size()
	split := visit
	switch s.Axis {
	case AlongRows:
		split = func(p Piece) error { return splitRows(p, width, size, visit) }
	case DownColumns:
		columns := columnSplitter{width: width, size: size, host: cpu.New(1), visit: visit}
		split = columns.split
	}
	return func(p Piece) error {
		p.At += before
		return split(p)
	}
}

// splitRows cuts a piece of a matrix where its rows end.
func splitRows(p Piece, width, size int, visit Visitor) error {
	for at, data := p.At, p.Data; len(data) > 0; {
		n := min(width-at%width, len(data)/size)
		if err := visit(Piece{Series: at / width, At: at % width, Data: data[:n*size]}); err != nil {
			return err
		}
		at, data = at+n, data[n*size:]
	}
	return nil
}

// A columnSplitter takes pieces of a matrix apart into its columns.
type columnSplitter struct {
	width, size int
	host        device.Device
	scratch     device.Scratch
	visit       Visitor
}

func (c *columnSplitter) split(p Piece) error {
	const bandRows = 1 << 10 // so few that each row's cache line lasts for the next column
	at := p.At
	for band := range slices.Chunk(p.Data, bandRows*c.width*c.size) {
		n := len(band) / c.size
		for i := range min(n, c.width) {
			rows := (n - i + c.width - 1) / c.width
			column, apart := c.scratch.Sized(rows*c.size), band[i*c.size:][:((rows-1)*c.width+1)*c.size]
			if err := c.host.CopyBlocks(device.HostSpan(column), c.size, device.HostSpan(apart), c.width*c.size, c.size, rows); err != nil {
				return err
			}
			if err := c.visit(Piece{Series: (at + i) % c.width, At: (at + i) / c.width, Data: column}); err != nil {
				return err
			}
		}
		at += n
	}
	return nil
}
