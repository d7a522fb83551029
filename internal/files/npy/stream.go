package npy

import (
	"bytes"
	"errors"
	"io"
)

// ReadAll is [Open] for a stream, which it keeps in memory. It checks each part before it reads
// the next, and stops one byte past the elements that the header announces.
func ReadAll(r io.Reader) (*Array, error) {
	s := &stream{source: r}
	if err := s.readTo(preambleBytes); err != nil {
		return nil, err
	}
	at, length, err := parsePreamble(s.data)
	if err != nil {
		return nil, err
	}
	if err := s.readTo(at + length); err != nil {
		return nil, err
	}
	h, err := readHeader(bytes.NewReader(s.data), s.size())
	if err != nil {
		return nil, err
	}
	end := h.offset + int64(h.count()*h.elem.Size())
	if err := s.readTo(end + 1); err != nil {
		return nil, err
	}
	if s.size() > end {
		return nil, errors.New("more bytes follow the array's last element; the file is damaged or holds several arrays")
	}
	return Open(bytes.NewReader(s.data), s.size())
}

// A stream keeps what has been read of its source.
type stream struct {
	source io.Reader
	data   []byte
}

func (s *stream) size() int64 { return int64(len(s.data)) }

// readTo reads until the stream has size bytes, or has ended. Memory follows what comes, not size.
func (s *stream) readTo(size int64) (err error) {
	s.data, err = io.ReadAll(io.MultiReader(bytes.NewReader(s.data), io.LimitReader(s.source, size-s.size())))
	return err
}
