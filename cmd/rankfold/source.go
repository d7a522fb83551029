package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/table"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/npy"
)

// A source is the input as rank 0 finds it.
type source struct {
	name   string
	file   *os.File
	stream *bufio.Reader
	bar    *progress
	whole  *npy.Array // a streamed .npy
	format
}

// A format is what all ranks need to know of a source.
type format struct {
	shared bool    // an .npy file, of which each rank can read its own part
	stored op.Type // the type of the values, if the source is not shared
}

// openSource looks at the start of the input. It reads all of an .npy that comes as a stream.
func openSource(path string) (*source, error) {
	s := &source{name: path, file: os.Stdin}
	isStdin := path == "-"
	var err error
	if isStdin {
		s.name = "standard input"
	} else if s.file, err = os.Open(path); err != nil {
		return nil, err
	}
	info, err := s.file.Stat()
	if err != nil {
		return nil, err
	}
	size := -1
	if info.Mode().IsRegular() {
		size = int(info.Size())
	}
	s.bar = newProgress("reading")
	s.stream = bufio.NewReader(s.bar.reader(s.file, size))
	start, err := s.stream.Peek(len(npy.Magic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case string(start) != npy.Magic && extension != ".npy" && extension != ".npz":
		s.stored = op.Float64
	case size >= 0 && !isStdin:
		s.shared = true
		return s, s.file.Close()
	default:
		return s, s.readWhole()
	}
	return s, nil
}

func (s *source) readWhole() (err error) {
	defer s.bar.finish()
	if s.whole, err = npy.ReadAll(s.stream); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	s.stored = s.whole.Type()
	return nil
}

// read returns the chosen values of a source that is not shared, and for text their column.
func (s *source) read(options table.Options) (data []byte, column *table.Column, err error) {
	defer s.bar.finish()
	if s.whole == nil {
		column, err = table.Read(s.stream, options)
		if err == nil {
			data = column.Data
		}
	} else {
		data, err = s.readArray(options)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return data, column, nil
}

// readArray returns the chosen values of an .npy that came as a stream.
func (s *source) readArray(options table.Options) (data []byte, err error) {
	if s.whole, err = chooseColumn(s.whole, options); err != nil {
		return nil, err
	}
	data = make([]byte, s.whole.Len()*options.Type.Size())
	return data, s.whole.Read(data, options.Type, 0)
}

// chooseColumn applies the flags to an .npy file.
func chooseColumn(a *npy.Array, options table.Options) (*npy.Array, error) {
	if options != (table.Options{Column: options.Column, Type: options.Type}) {
		return nil, usagef("--separator, --decimal, --header, --skip, --totals and --comments are for text, but this is an .npy file")
	}
	if options.Column == "" {
		return a, nil
	}
	n, err := strconv.Atoi(options.Column)
	if err != nil {
		return nil, usagef("the columns of an .npy file have no names; give --column a number from 1, not %.80q", options.Column)
	}
	return a.Column(n)
}

// onRankZero runs f on rank 0 alone. Since f may wait on a pipe for ever, it is left
// behind if the job ends first.
func onRankZero(ctx context.Context, team *collective.Team, f func() error) error {
	if team.Rank() != 0 {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-team.Done():
		return team.Err()
	}
}
