package dataset

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/npy"
)

// A source is a file as rank 0 reads it, from start to end.
type source struct {
	format
	file    *os.File
	text    *bufio.Reader
	array   *npy.Stream
	regular bool // it can be opened again

	bar        Bar
	done, size int // bytes; a pipe's size is -1
}

// A format is what all ranks need to know of a file.
type format struct {
	Text   bool
	Shared bool    // an .npy file, of which each rank can read its own part
	Stored op.Type // Float64 for text
	Shape  []int
}

// openSource reads the start of a file, to tell its format.
func openSource(f *file, bar Bar) (_ *source, err error) {
	s := &source{file: os.Stdin, bar: bar, size: -1}
	if f.path != stdin {
		if s.file, err = os.Open(f.path); err != nil {
			return nil, err
		}
	}
	if err := s.recognize(f.path); err != nil {
		s.close()
		return nil, f.explain(err)
	}
	return s, nil
}

func (s *source) recognize(path string) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		s.size, s.regular = int(info.Size()), path != stdin
	}
	start, err := s.readFrom(s)
	compressed := bytes.HasPrefix(start, []byte("\x1f\x8b"))
	if compressed {
		var plain *gzip.Reader
		if plain, err = gzip.NewReader(s.text); err != nil {
			return gzipError(err)
		}
		start, err = s.readFrom(gzipErrors{plain})
	}
	if err != nil {
		return err
	}
	if err := refuseForeign(start); err != nil {
		return err
	}
	extension := strings.ToLower(filepath.Ext(path))
	if !bytes.HasPrefix(start, []byte(npy.Magic)) && extension != ".npy" && extension != ".npz" {
		s.format = format{Text: true, Stored: op.Float64}
		return nil
	}
	if s.array, err = npy.OpenStream(s.text); err != nil {
		return err
	}
	s.format = format{Shared: s.regular && !compressed, Stored: s.array.Type(), Shape: s.array.Shape()}
	return nil
}

// readFrom makes r the source of the contents, and returns their start.
func (s *source) readFrom(r io.Reader) ([]byte, error) {
	s.text = bufio.NewReader(r)
	start, err := s.text.Peek(64)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return start, err
}

// Read reads the file's own bytes, and shows how far it is.
func (s *source) Read(b []byte) (int, error) {
	n, err := s.file.Read(b)
	if n > 0 {
		s.done += n
		s.bar.Set(s.done, s.size)
	}
	return n, err
}

func (s *source) close() {
	s.bar.Finish()
	_ = s.file.Close() // it was only read
}

// gzipErrors says whose errors they are, since one is just "unexpected EOF".
type gzipErrors struct{ io.Reader }

func (g gzipErrors) Read(b []byte) (int, error) {
	n, err := g.Reader.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gzipError(err)
	}
	return n, err
}

func gzipError(err error) error { return fmt.Errorf("the gzip data is damaged or cut short: %w", err) }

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
