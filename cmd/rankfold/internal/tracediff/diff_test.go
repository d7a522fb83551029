package tracediff_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/arrayfile"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/anytype"
	"github.com/rankfold/rankfold/cmd/rankfold/internal/tracediff"
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/collective/ongpu"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

// A rank is what a test's program works with. It drops errors, which the trace records anyway.
type rank struct {
	*collective.Team
	ctx    context.Context
	second bool // this is run B
}

// choose returns a in run A, and b in run B.
func choose[T any](r rank, a, b T) T {
	if r.second {
		return b
	}
	return a
}

// array returns the same values in either run, but in another layout.
func (r rank) array() *collective.Array[float64] {
	a, err := collective.NewArray[float64](r.ctx, r.Team, 1000, choose(r, nil, []collective.ArrayOption{collective.BlockSize(3)})...)
	if err == nil {
		err = a.Fill(datagen.Wide[float64](1))
	}
	if err != nil {
		panic(err)
	}
	return a
}

func (r rank) sum(a *collective.Array[float64]) {
	_, _ = collective.AllReduce(r.ctx, a, collective.Sum)
}

func (r rank) dup() rank {
	r.Team, _ = r.Dup(r.ctx)
	return r
}

func record(t *testing.T, dir string, ranks int, second bool, program func(rank)) string {
	t.Setenv("RANKFOLD_TRACE", dir)
	_ = collective.RunLocal(t.Context(), ranks, func(ctx context.Context, team *collective.Team) error {
		program(rank{team, ctx, second})
		return nil
	})
	return dir
}

func compare(t *testing.T, dirA, dirB string) *tracediff.Comparison {
	t.Helper()
	a, errA := tracediff.Read(dirA)
	b, errB := tracediff.Read(dirB)
	if err := errors.Join(errA, errB); err != nil {
		t.Fatal(err)
	}
	return tracediff.Compare(a, b)
}

func TestVerdicts(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.npy")
	for _, test := range []struct {
		name    string
		ranks   [2]int
		want    tracediff.Verdict
		text    string
		program func(rank)
	}{
		{"calls on arrays and rows", [2]int{1, 5}, tracediff.Same, "compared: 6", func(r rank) {
			a := r.array()
			_ = collective.PrefixReduce(r.ctx, a, a, collective.Sum)
			r.sum(a.Slice(7, 900))
			_, _, _ = collective.AllReduceLoc(r.ctx, a, collective.Max)
			_, _ = collective.Dot(r.ctx, a, r.array())
			_ = collective.AllReduceRows(r.ctx, r.Team, make([]int, 2), slices.Repeat([]int{1, 2}, 5/r.Size()), collective.Sum)
			_ = collective.Broadcast(r.ctx, r.Team, []int{4, r.Rank()}, 0)
		}},
		{"harmless calls", [2]int{2, 3}, tracediff.Same, "compared: 2", func(r rank) {
			if r.second {
				_ = errors.Join(r.array().Free(r.ctx), r.Notify(r.ctx), r.Wait(r.ctx), r.Barrier(r.ctx))
			}
			a, other := r.array(), r.dup()
			_ = errors.Join(arrayfile.Save(r.ctx, file, a), arrayfile.LoadInto(r.ctx, a, file))
			other.sum(other.array())
			_, _ = collective.AllReduceValue(r.ctx, r.Team, len(a.Local()), collective.Sum)
		}},
		{"two elements swapped", [2]int{2, 3}, tracediff.OtherInput, "call 3, AllReduce (max, float64, count 1000)", func(r rank) {
			a := r.array()
			r.sum(a)
			if r.second && r.Rank() == 1 {
				a.Local()[0], a.Local()[1] = a.Local()[1], a.Local()[0]
			}
			_, _ = collective.AllReduce(r.ctx, a, collective.Max)
		}},
		{"one rank's value", [2]int{3, 3}, tracediff.OtherInput, "differed on rank 2,", func(r rank) {
			_, _ = collective.AllReduceValue(r.ctx, r.Team, r.Rank()/2*choose(r, 1, 2), collective.Sum)
		}},
		{"a value for each rank", [2]int{2, 3}, tracediff.PerRankInput, "another rank count is another input", func(r rank) {
			_, _ = collective.AllReduceValue(r.ctx, r.Team, 0.1, collective.Sum)
		}},
		{"another operator", [2]int{2, 2}, tracediff.OtherCall, "(min, ", func(r rank) {
			_, _ = collective.AllReduce(r.ctx, r.array(), choose(r, collective.Sum, collective.Min))
		}},
		{"another option", [2]int{2, 3}, tracediff.OtherCall, "Exclusive", func(r rank) {
			a := r.array()
			_ = collective.PrefixReduce(r.ctx, a, a, collective.Sum, choose(r, nil, []collective.Option{collective.Exclusive()})...)
		}},
		{"one more step", [2]int{2, 2}, tracediff.OtherCall, "no further call", func(r rank) {
			for range choose(r, 2, 3) {
				r.sum(r.array())
			}
		}},
		{"a weaker level", [2]int{1, 3}, tracediff.OtherResult, "level", func(r rank) {
			for start := range 20 { // any one sum may round alike by chance
				_, _ = collective.AllReduce(r.ctx, r.array().Slice(start, 1000), collective.Sum, collective.Require(collective.GPUToGPU))
			}
		}},
		{"an impure function", [2]int{2, 2}, tracediff.OtherResult, "function", func(r rank) {
			_, _ = collective.AllReduceFunc(r.ctx, r.array(), func(x, y float64) float64 { return x + y + choose(r, 0.0, 1.0) })
		}},
		{"the earliest of several teams", [2]int{2, 3}, tracediff.OtherInput, "count 10)", func(r rank) {
			first, second := r.dup(), r.dup()
			for i, team := range []rank{second, first, r} {
				start := choose(r, 0, 1)
				team.sum(team.array().Slice(start, start+10+i))
			}
		}},
		{"teams used in another order", [2]int{2, 2}, tracediff.Same, "compared: 2", func(r rank) {
			teams := []rank{r.dup(), r.dup()}
			for _, i := range choose(r, []int{0, 1}, []int{1, 0}) {
				teams[i].sum(teams[i].array().Slice(0, 10+i))
			}
		}},
		{"split teams", [2]int{4, 6}, tracediff.Same, "compared: 2", func(r rank) {
			color := r.Rank() % 2
			r.Team, _ = r.Split(r.ctx, color, 0)
			r.sum(r.array().Slice(color, 100))
		}},
		{"ranks that disagree", [2]int{2, 2}, tracediff.Stopped, "failed there", func(r rank) {
			_, _ = collective.AllReduce(r.ctx, r.array(), choose(r, collective.Sum, collective.Sum+collective.Op(r.Rank())))
		}},
		{"an abort", [2]int{1, 1}, tracediff.Stopped, "without closing its team", func(r rank) {
			r.sum(r.array())
			if r.second {
				r.Abort(errors.New("gave up"))
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			a, b := record(t, t.TempDir(), test.ranks[0], false, test.program), record(t, t.TempDir(), test.ranks[1], true, test.program)
			for _, c := range []*tracediff.Comparison{compare(t, a, b), compare(t, b, a)} {
				if c.Verdict != test.want || !strings.Contains(c.String(), test.text) {
					t.Errorf("got verdict %d, want %d with %q:\n%v", c.Verdict, test.want, test.text, c)
				}
			}
			if c := compare(t, b, b); c.Verdict != tracediff.Same {
				t.Errorf("a run differs from itself:\n%v", c)
			}
		})
	}
}

func TestNamesTheCallersLine(t *testing.T) {
	_, file, line, _ := runtime.Caller(0)
	program := func(r rank) { _, _ = collective.AllReduceValue(r.ctx, r.Team, choose(r, 1, 2), collective.Sum) }
	c := compare(t, record(t, t.TempDir(), 2, false, program), record(t, t.TempDir(), 2, true, program))
	if want := fmt.Sprintf("%s:%d: call 1,", file, line+1); strings.Count(c.String(), want) != 2 {
		t.Errorf("want %q for both runs:\n%v", want, c)
	}
}

// The writer knows the runtime's packages by name, so renaming one would make it the caller.
func TestNoPackageOfTheRuntimeIsACaller(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	dir := record(t, t.TempDir(), 2, false, func(r rank) {
		a, errGPU := ongpu.NewArray[float64](r.ctx, r.Team, nil, 4)
		_, errAny := anytype.New(r.ctx, r.Team, nil, op.Int64, 4)
		errSave := arrayfile.Save(r.ctx, path, a)
		_, errLoad := arrayfile.Load[float64](r.ctx, r.Team, path)
		if err := errors.Join(errGPU, errAny, errSave, errLoad); err != nil {
			t.Error(err)
		}
	})
	data, err := os.ReadFile(filepath.Join(dir, "rank-0.json"))
	must(t, err)
	var events []struct{ Args trace.Call }
	must(t, json.Unmarshal(data, &events))
	_, file, _, _ := runtime.Caller(0)
	for _, e := range events[1:] {
		// RunLocal closes the team, on a goroutine that has no frame of the program.
		if e.Args.Kind != "Close" && !strings.HasPrefix(e.Args.Caller, file+":") {
			t.Errorf("the caller of %s is %s", e.Args.Kind, e.Args.Caller)
		}
	}
}
