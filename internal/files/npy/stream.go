package npy

import (
	"bytes"
	"errors"
	"io"
)

// A Stream is an array that comes through a pipe. It keeps what it has read until told to forget it.
type Stream struct {
	*Array
	window *window
}

// OpenStream reads the header of a stream. It checks each part before it reads the next.
func OpenStream(r io.Reader) (*Stream, error) {
	w := &window{source: r}
	if err := w.reach(preambleBytes); err != nil {
		return nil, err
	}
	at, length, err := parsePreamble(w.kept.Bytes())
	if err != nil {
		return nil, err
	}
	if err := w.reach(at + length); err != nil {
		return nil, err
	}
	h, err := readHeader(w, w.end())
	if err != nil {
		return nil, err
	}
	s := &Stream{Array: newArray(w, h), window: w}
	w.cutShort = func() error { return s.checkSize(w.end()) }
	return s, nil
}

// Forget promises that no element before the given index will be read again. That frees nothing in
// Fortran order, where later elements lie among them.
func (s *Stream) Forget(index int) {
	if s.contiguous() {
		w := s.window
		w.start += int64(len(w.kept.Next(int(s.position(index) - w.start))))
	}
}

// Finish checks that the stream ends where its header says. It reads one byte past that.
func (s *Stream) Finish() error {
	end := s.position(s.count)
	if err := s.window.reach(end + 1); err != nil {
		return err
	}
	if s.window.end() > end {
		return errors.New("more bytes follow the array's last element; the file is damaged or holds several arrays")
	}
	return s.checkSize(s.window.end())
}

// A window is the part of a stream that has been read, and not forgotten.
type window struct {
	source   io.Reader
	start    int64
	kept     bytes.Buffer
	cutShort func() error
}

func (w *window) end() int64 { return w.start + int64(w.kept.Len()) }

// reach reads up to end, or until the source ends. Memory follows what comes, not end.
func (w *window) reach(end int64) error {
	_, err := w.kept.ReadFrom(io.LimitReader(w.source, end-w.end()))
	return err
}

func (w *window) ReadAt(b []byte, at int64) (int, error) {
	end := at + int64(len(b))
	if err := w.reach(end); err != nil {
		return 0, err
	}
	if w.end() < end {
		return 0, w.cutShort()
	}
	return copy(b, w.kept.Bytes()[at-w.start:]), nil
}
