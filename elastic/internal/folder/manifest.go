package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
)

const (
	// format rises only with a change that an older reader must not ignore.
	format = 1

	maxManifestBytes = 16 << 20
)

// A manifest says what the files of a commit hold.
type manifest struct {
	Format int     `json:"format"`
	State  []entry `json:"state"` // the i-th is in the file i.npy
}

// An entry describes an item.
type entry struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size int    `json:"size"` // of an element, in bytes
	Len  int    `json:"len"`
}

func (e entry) String() string {
	return fmt.Sprintf("%d of %.200q (%d bytes each)", e.Len, e.Type, e.Size)
}

func (item Item) entry() entry {
	e := entry{Name: item.Name, Type: item.Elem.Type.String(), Size: item.Elem.Size, Len: len(item.Bytes) / item.Elem.Size}
	if item.Elem.Type == op.Opaque {
		e.Type = elem.Describe(item.Elem.Fields)
	}
	if item.Array != nil {
		e.Len = item.Array.Len()
	}
	return e
}

// stored returns the type and length of an item's file. Elements that are no numbers are stored as bytes.
func (item Item) stored() (t op.Type, n int) {
	e := item.entry()
	if item.Elem.Type == op.Opaque {
		return op.Uint8, e.Len * e.Size
	}
	return item.Elem.Type, e.Len
}

func encodeManifest(items []Item) ([]byte, error) {
	m := manifest{Format: format, State: []entry{}}
	for _, item := range items {
		m.State = append(m.State, item.entry())
	}
	if err := m.checkNames(); err != nil {
		return nil, fault.Invalid("%v", err)
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if len(text) >= maxManifestBytes {
		return nil, fault.Invalid("the state's names need a manifest of %d bytes; the limit is %d", len(text), maxManifestBytes)
	}
	return append(text, '\n'), err
}

func (m *manifest) checkNames() error {
	seen := map[string]bool{}
	for _, e := range m.State {
		if !utf8.ValidString(e.Name) {
			return fmt.Errorf("the name %.200q is not UTF-8", e.Name)
		}
		if seen[e.Name] {
			return fmt.Errorf("the name %.200q is given twice", e.Name)
		}
		seen[e.Name] = true
	}
	return nil
}

func readManifest(path string) (manifest, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return manifest{}, err
	}
	defer func() { _ = file.Close() }() // it is only read
	text, err := io.ReadAll(io.LimitReader(file, maxManifestBytes+1))
	if err != nil {
		return manifest{}, err
	}
	m, err := parseManifest(text)
	if errors.Is(err, collective.ErrUnsupported) {
		return manifest{}, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return manifest{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return m, nil
}

func parseManifest(text []byte) (m manifest, err error) {
	if len(text) > maxManifestBytes {
		return m, fmt.Errorf("it has more than %d bytes", maxManifestBytes)
	}
	// The format is read alone first, since a later one may give the other fields other types.
	var head struct{ Format int }
	if err := json.Unmarshal(text, &head); err != nil {
		return m, err
	}
	if head.Format > format {
		return m, fmt.Errorf("%w: it has format %d, and this release of rankfold reads up to %d", collective.ErrUnsupported, head.Format, format)
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, err
	}
	if m.Format < 1 || m.State == nil {
		return m, errors.New(`it lacks "format" or "state"`)
	}
	return m, m.checkNames()
}

// locate returns the index of each item's entry. The two must describe the same state, in any order.
func (m *manifest) locate(items []Item) ([]int, error) {
	unclaimed := make(map[string]int, len(m.State))
	for i, e := range m.State {
		unclaimed[e.Name] = i
	}
	indices := make([]int, len(items))
	for k, item := range items {
		i, found := unclaimed[item.Name]
		if !found {
			return nil, fmt.Errorf("%w: the commit holds no %.200q", collective.ErrMismatch, item.Name)
		}
		if mine := item.entry(); mine != m.State[i] {
			return nil, fmt.Errorf("%w: %.200q is %v here, and %v in the commit", collective.ErrMismatch, item.Name, mine, m.State[i])
		}
		indices[k] = i
		delete(unclaimed, item.Name)
	}
	for _, e := range m.State {
		if _, left := unclaimed[e.Name]; left {
			return nil, fmt.Errorf("%w: the commit also holds %.200q", collective.ErrMismatch, e.Name)
		}
	}
	return indices, nil
}
