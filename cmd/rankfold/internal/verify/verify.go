// Package verify runs the specification's vectors on a team, with whatever ranks, devices
// and transport it has.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/gpu"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

// A Config chooses what to run. But for Device, all ranks give the same. The zero value runs
// every case of the specification on the host, in each of [Layouts].
type Config struct {
	Device   *gpu.Device    // for this rank's elements; nil is the host
	Cases    []vectors.Case // in place of the specification's
	Layouts  []Layout
	MaxCount int // leaves out longer cases, unless it is 0

	Progress func(done, total int) // may be nil
}

func (c *Config) cases() (cases []vectors.Case, err error) {
	cases = c.Cases
	if cases == nil {
		if cases, err = vectors.All(); err != nil {
			return nil, err
		}
	}
	cases = slices.DeleteFunc(slices.Clone(cases), func(v vectors.Case) bool { return c.MaxCount > 0 && v.Count > c.MaxCount })
	slices.SortStableFunc(cases, byShape)
	return cases, nil
}

// byShape brings together the cases that can use the same arrays.
func byShape(a, b vectors.Case) int {
	return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.Type, b.Type))
}

// Run is collective, and gives every rank the same report. Its error is that of a call that
// failed; for wrong bits, see [Report.Err].
func Run(ctx context.Context, team *collective.Team, config Config) (*Report, error) {
	cases, err := config.cases()
	if err != nil {
		return nil, err
	}
	layouts := config.Layouts
	if layouts == nil {
		layouts = Layouts()
	}
	r := runner{team: team, device: config.Device}
	for done := 0; done < len(cases); {
		first := done
		for done < len(cases) && byShape(cases[first], cases[done]) == 0 {
			done++
		}
		for _, r.layout = range layouts {
			if err := r.runAlike(ctx, cases[first:done]); err != nil {
				return nil, err
			}
		}
		if config.Progress != nil {
			config.Progress(done, len(cases))
		}
	}
	return r.report(ctx, cases, layouts)
}

type runner struct {
	team   *collective.Team
	device *gpu.Device
	layout Layout
	findings
}

// runAlike runs cases of one type and length.
func (r *runner) runAlike(ctx context.Context, cases []vectors.Case) error {
	var arrays [2]anytype.Array
	for i := range arrays {
		var err error
		if arrays[i], err = r.layout.allocate(ctx, r.team, r.device, cases[0].Type, cases[0].Count); err != nil {
			return err
		}
	}
	for i := range cases {
		if err := r.runCase(ctx, &cases[i], arrays[0], arrays[1]); err != nil {
			return fmt.Errorf("%v, in layout %q: %w", &cases[i], r.layout.Name, err)
		}
	}
	return errors.Join(arrays[0].Free(ctx), arrays[1].Free(ctx))
}

func (r *runner) runCase(ctx context.Context, c *vectors.Case, x, y anytype.Array) error {
	if err := x.Fill(c.Input()); err != nil {
		return err
	}
	value, err := x.Reduce(ctx, c.Kind)
	if err != nil {
		return err
	}
	r.note(c, c.CheckReduce(value))

	if c.HasLocation() {
		value, index, err := x.Locate(ctx, c.Kind)
		if err != nil {
			return err
		}
		r.note(c, c.CheckLocation(value, index))
	}
	if c.HasDot() {
		if err := y.Fill(c.Factors()); err != nil {
			return err
		}
		if value, err = x.Dot(ctx, y); err != nil {
			return err
		}
		r.note(c, c.CheckDot(value))
	}
	if !c.HasPrefix() {
		return nil
	}
	if err := r.runPrefix(ctx, c, y, x, false); err != nil {
		return err
	}
	if err := r.runPrefix(ctx, c, x, x, true); err != nil {
		return err
	}
	return r.team.Barrier(ctx) // the next case must not fill an array that is still being read
}

// runPrefix has the ranks take turns to fetch a prefix and check it.
func (r *runner) runPrefix(ctx context.Context, c *vectors.Case, dst, src anytype.Array, exclusive bool) error {
	if err := dst.PrefixOf(ctx, src, c.Kind, exclusive); err != nil {
		return err
	}
	var wrong error
	if len(r.kinds)%r.team.Size() == r.team.Rank() {
		got := make([]byte, c.Count*c.Type.Size())
		if err := dst.Get(ctx, got, 0); err != nil {
			return err
		}
		wrong = c.CheckPrefix(got, exclusive)
	}
	r.note(c, wrong)
	return nil
}
