package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A particle has 20 bytes, which do not divide a page.
type particle struct {
	Position [3]float32
	ID       int32
	Alive    [4]bool
}

// A state has an item of every kind. All its bytes follow from a version, whatever the layout.
type state struct {
	step      []int
	best      []particle
	weights   []collective.BFloat16
	none      []float32
	field     *collective.Array[float64]
	particles *collective.Array[particle]
}

func newState(ctx context.Context, team *collective.Team, n int, layout ...collective.ArrayOption) (*state, error) {
	s := &state{step: make([]int, 1), best: make([]particle, 1), weights: make([]collective.BFloat16, 3)}
	whole, err := collective.NewArray[float64](ctx, team, n+2, layout...)
	if err != nil {
		return nil, err
	}
	s.field = whole.Slice(1, n+1)
	s.particles, err = collective.NewArray[particle](ctx, team, n, layout...)
	return s, err
}

func shared[T any](name string, s []T) Item {
	return Item{Name: name, Elem: elem.Of[T](), Bytes: view.Bytes(s)}
}

func distributed[T any](name string, a *collective.Array[T]) Item {
	return Item{Name: name, Elem: elem.Of[T](), Array: (*engine.Typed[T])(a).Erased()}
}

func (s *state) items() []Item {
	return []Item{
		shared("step", s.step), distributed("../field", s.field), shared("/tmp/best \"\n\x00 é", s.best),
		shared("", s.none), distributed("manifest.json", s.particles), shared("weights", s.weights),
	}
}

func fieldAt(version, i int) float64 {
	return math.Float64frombits(uint64(version<<32+i) * 0x9e3779b97f4a7c15)
}

func particleAt(version, i int) particle {
	return particle{[3]float32{float32(version), float32(i), -1}, int32(i), [4]bool{i%2 == 0, true}}
}

func weightAt(version, i int) collective.BFloat16 {
	return collective.BFloat16FromBits(uint16(version*3 + i))
}

func (s *state) set(version int) error {
	s.step[0], s.best[0] = version, particleAt(version, -1)
	for i := range s.weights {
		s.weights[i] = weightAt(version, i)
	}
	return errors.Join(
		s.field.Fill(func(i int) float64 { return fieldAt(version, i) }),
		s.particles.Fill(func(i int) particle { return particleAt(version, i) }))
}

func holds[T any](s []T, want func(i int) T) bool {
	for i := range s {
		if !bytes.Equal(view.Of(&s[i]), view.Of(new(want(i)))) {
			return false
		}
	}
	return true
}

// check returns an error unless this rank's part of s is of that version.
func (s *state) check(version int) error {
	same := s.step[0] == version && s.best[0] == particleAt(version, -1) &&
		holds(s.weights, func(i int) collective.BFloat16 { return weightAt(version, i) }) &&
		holds(s.field.Local(), func(i int) float64 { return fieldAt(version, s.field.GlobalIndex(i)) }) &&
		holds(s.particles.Local(), func(i int) particle { return particleAt(version, s.particles.GlobalIndex(i)) })
	if !same {
		return fmt.Errorf("rank %d does not hold version %d, and its step is %d", s.field.Team().Rank(), version, s.step[0])
	}
	return nil
}

// A member is one rank of a membership that has opened a folder.
type member struct {
	*Folder
	*state
}

// save saves a version under its own number.
func (m member) save(ctx context.Context, version int) error {
	if err := m.set(version); err != nil {
		return err
	}
	return m.Save(ctx, uint64(version), m.items())
}

// load returns the newest version, having checked all of it.
func (m member) load(ctx context.Context) (int, error) {
	number, err := m.Load(ctx, m.items())
	if err != nil {
		return 0, err
	}
	return int(number), m.check(int(number))
}

// A setting is a membership's size and its state's shape.
type setting struct {
	ranks, n int
	layout   []collective.ArrayOption
}

var small = setting{ranks: 2, n: 7}

func (s setting) run(dir string, f func(context.Context, member) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return collective.RunLocal(ctx, s.ranks, func(ctx context.Context, team *collective.Team) (err error) {
		var m member
		if m.state, err = newState(ctx, team, s.n, s.layout...); err != nil {
			return err
		}
		if m.Folder, err = Open(ctx, team, dir); err != nil {
			return err
		}
		return f(ctx, m)
	})
}

// save saves versions in one new membership.
func (s setting) save(t *testing.T, dir string, versions ...int) {
	t.Helper()
	must(t, s.run(dir, func(ctx context.Context, m member) (err error) {
		for _, version := range versions {
			err = errors.Join(err, m.save(ctx, version))
		}
		return err
	}))
}

// newest returns the version that a new membership loads.
func (s setting) newest(t *testing.T, dir string) (version int) {
	t.Helper()
	must(t, s.run(dir, func(ctx context.Context, m member) error {
		loaded, err := m.load(ctx)
		if m.team.Rank() == 0 {
			version = loaded
		}
		return err
	}))
	return version
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree returns the paths below dir that match a pattern.
func tree(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := fs.Glob(os.DirFS(dir), pattern)
	must(t, err)
	return paths
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}
