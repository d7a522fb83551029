// Package dataset reads the values that a command line names: text tables and .npy files, end to
// end. They come as pieces, in bounded memory, or as shared arrays. Functions that take a context
// are collective, and a fault of a file is an error on every rank.
//
// The values form series, each of which gets a result: the chosen columns, a matrix's rows or
// columns, or the groups of each chosen column.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

// maxSeries bounds the rows or columns of a matrix that get a result each, as all are kept in memory.
const maxSeries = 1 << 22

const stdin = "-"

// An Axis says along which dimension a matrix is folded.
type Axis int

// The axes.
const (
	NoAxis      Axis = iota
	DownColumns      // NumPy's axis 0
	AlongRows        // NumPy's axis 1
)

// Options are what the flags say about the files.
type Options struct {
	table.Options // its Type is Opaque for that of the files
	Axis          Axis
	NewBar        func() Bar
}

// A Bar shows how far rank 0 has read. A total of -1 is unknown.
type Bar interface {
	Set(done, total int)
	Finish()
}

// A usageError is a flag that does not suit the kind of file.
type usageError struct{ error }

// ExitCode returns the status of wrong usage.
func (usageError) ExitCode() int { return 2 }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A Set is the files of a command. Its values can be streamed or held, once.
type Set struct {
	Options // with Type settled
	team    *collective.Team
	files   []*file

	// Known on rank 0 once the files have been read:
	Names   []string // of the chosen columns; see [Set.name]
	Header  string   // the name that a text's header gives the first of them, if any
	KeyName string
	Groups  table.Groups
	Rounded bool     // float64 has rounded integers of a text
	Notes   []string // for the user

	firstText *file
}

// A file is one of a set.
type file struct {
	format
	path   string
	source *source // on rank 0, from Open on, if the file cannot be opened again
	count  int     // values in each column; for text, once it has been read

	droppedRow int // of a text, on rank 0; see [table.Table]

	held    [][]byte      // by Hold, on rank 0: each column, unless the file is shared
	lines   *table.Column // likewise, of a text
	mapping *arrayio.File
}

func (f *file) String() string {
	if f.path == stdin {
		return "standard input"
	}
	return f.path
}

func (f *file) explain(err error) error {
	if _, named := errors.AsType[*fs.PathError](err); err == nil || named {
		return err
	}
	return fmt.Errorf("%v: %w", f, err)
}

// Open finds the format of each file, and checks that they suit the options and each other.
func Open(ctx context.Context, team *collective.Team, paths []string, o Options) (*Set, error) {
	first, err := agree.First(ctx, team, len(paths))
	if err == nil && first != len(paths) {
		err = agree.Differs("the number of files", strconv.Itoa(len(paths)), strconv.Itoa(first))
	}
	if err := agree.On(ctx, team, err); err != nil {
		return nil, err
	}
	s := &Set{Options: o, team: team}
	s.Names, s.KeyName = make([]string, s.Width()), o.By
	copy(s.Names, o.Columns)
	for _, path := range paths {
		if err := s.add(ctx, path); err != nil {
			return nil, err
		}
	}
	s.Type = cmp.Or(s.Type, s.files[0].Stored)
	return s, nil
}

func (s *Set) add(ctx context.Context, path string) error {
	if path == "/dev/stdin" || path == "/dev/fd/0" {
		path = stdin
	}
	if err := arrayio.CheckInput(ctx, s.team, path); err != nil {
		return err
	}
	f := &file{path: path}
	err := onRankZero(ctx, s.team, func() error {
		if path == stdin && slices.ContainsFunc(s.files, func(f *file) bool { return f.path == stdin }) {
			return errors.New("standard input can be read only once")
		}
		source, err := openSource(f, s.NewBar())
		if err != nil {
			return err
		}
		f.format = source.format
		f.Shared = f.Shared && s.By == "" // rank 0 numbers the keys
		if source.regular {               // there may be more files than descriptors
			source.close()
		} else {
			f.source = source
		}
		return nil
	})
	if err := agree.On(ctx, s.team, err); err != nil {
		return err
	}
	if f.format, err = agree.First(ctx, s.team, f.format); err != nil {
		return err
	}
	s.files = append(s.files, f)
	return agree.On(ctx, s.team, f.explain(s.check(f)))
}

// check also counts the values of an .npy file.
func (s *Set) check(f *file) error {
	first := s.files[0]
	switch {
	case s.Type == op.Opaque && f.Stored != first.Stored:
		return usagef("its values are %v, but those of %v are %v; choose one type for all with --type", f.Stored, first, first.Stored)
	case f.Text && s.Axis != NoAxis:
		return usagef("--axis is for a 2-D .npy file, but this is text; name its columns with --columns")
	case f.Text:
		return nil
	case s.NeedText():
		return usagef("--separator, --decimal, --header, --missing and the flags that drop lines or words are for text, but this is an .npy file")
	case s.By != "" && s.Columns == nil:
		return usagef("--by on an .npy file needs --column or --columns, for the values")
	case s.Axis != NoAxis && len(f.Shape) != 2:
		return fmt.Errorf("--axis needs rows and columns, but the array has shape %v", f.Shape)
	case s.Axis != NoAxis && f.Shape[1] != first.Shape[1]:
		return fmt.Errorf("it has %d columns, but %v has %d; --axis stacks the rows of the files", f.Shape[1], first, first.Shape[1])
	case s.Axis != NoAxis && s.Series() > maxSeries:
		return fmt.Errorf("--axis would give %d results; the limit is %d", s.Series(), maxSeries)
	}
	for _, name := range append(slices.Clip(s.Columns), s.By) {
		if _, err := strconv.Atoi(name); err != nil && name != "" {
			return usagef("the columns of an .npy file have no names; give each a number from 1, not %.80q", name)
		}
	}
	f.count = 1
	for _, n := range f.Shape {
		f.count *= n
	}
	if s.Columns != nil && len(f.Shape) > 0 {
		f.count = f.Shape[0]
	}
	return nil
}

// Width returns the number of chosen columns. A whole .npy file is one.
func (s *Set) Width() int { return max(len(s.Columns), 1) }

// Series returns the number of series. With Options.By, only rank 0 knows it, after [Set.Hold].
func (s *Set) Series() int {
	switch rows, columns := s.Matrix(); {
	case s.Axis == DownColumns:
		return columns
	case s.Axis == AlongRows:
		return rows
	case s.By != "":
		return s.Width() * len(s.Groups.Keys)
	}
	return s.Width()
}

// Matrix returns the shape of the stacked files, if there is an axis.
func (s *Set) Matrix() (rows, columns int) {
	if s.Axis == NoAxis {
		return 0, 0
	}
	for _, f := range s.files {
		rows += f.Shape[0]
	}
	return rows, s.files[0].Shape[1]
}

// Len returns the number of values in each column. Those of a text count once it has been read.
func (s *Set) Len() (n int) {
	for _, f := range s.files {
		n += f.count
	}
	return n
}

// HasText reports whether any file is a text.
func (s *Set) HasText() bool {
	return slices.ContainsFunc(s.files, func(f *file) bool { return f.Text })
}

// Shared reports whether every rank can read its own part of each file.
func (s *Set) Shared() bool {
	return !slices.ContainsFunc(s.files, func(f *file) bool { return !f.Shared })
}

// Locate returns the file that has value i of a column, and for a text that is held on this rank, the line.
func (s *Set) Locate(i int) (path string, line int) {
	for _, f := range s.files {
		if i >= f.count {
			i -= f.count
			continue
		}
		if f.lines != nil {
			line = f.lines.Line(i)
		}
		return f.path, line
	}
	return "", 0
}

// Close must follow the last use of an array, which may be a mapping of a file. It is not collective.
func (s *Set) Close() {
	for _, f := range s.files {
		if f.mapping != nil {
			f.mapping.Close()
		}
	}
}
