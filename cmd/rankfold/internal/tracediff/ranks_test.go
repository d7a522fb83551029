package tracediff_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/tracediff"
	"github.com/rankfold/rankfold/collective"
)

// forEach returns a value for each rank.
func (r rank) forEach(value int) []int { return slices.Repeat([]int{value}, r.Size()) }

// part returns this rank's run of the numbers from 0 to 11.
func (r rank) part() (numbers []int) {
	for i, end := collective.Share(12, r.Rank(), r.Size()); i < end; i++ {
		numbers = append(numbers, i)
	}
	return numbers
}

// dealt returns the same numbers in all, in an order that depends on the rank count.
func (r rank) dealt() (numbers []float64) {
	for i := r.Rank(); i < 12; i += r.Size() {
		numbers = append(numbers, float64(i))
	}
	return numbers
}

// expect compares two runs both ways round.
func expect(t *testing.T, a, b string, want tracediff.Verdict, texts ...string) {
	t.Helper()
	for _, c := range []*tracediff.Comparison{compare(t, a, b), compare(t, b, a)} {
		lacks := func(text string) bool { return !strings.Contains(c.String(), text) }
		if c.Verdict != want || slices.ContainsFunc(texts, lacks) || strings.Contains(c.String(), "count 0") {
			t.Errorf("got verdict %d, want %d with %q:\n%v", c.Verdict, want, texts, c)
		}
	}
}

// A faulty call is one whose input is wrong on the last rank if fault is 1.
type faulty func(r rank, fault int)

// then records a call, and after it a maximum whose input is wrong if later is 1.
func (call faulty) then(t *testing.T, ranks, fault, later int) string {
	return record(t, t.TempDir(), ranks, false, func(r rank) {
		call(r, (r.Rank()+1)/r.Size()*fault)
		_, _ = collective.AllReduce(r.ctx, r.array().Slice(later, later+1), collective.Max)
	})
}

const theLaterOne = "AllReduce (max, float64, count 1)\nIts input already differed"

func TestCallsThatDependOnTheRankCountArePassedOver(t *testing.T) {
	for kind, call := range map[string]faulty{
		"AllToAll": func(r rank, fault int) { _ = collective.AllToAll(r.ctx, r.Team, r.forEach(0), r.forEach(fault)) },
		"AllToAllV": func(r rank, fault int) {
			_, _, _ = collective.AllToAllV(r.ctx, r.Team, nil, r.forEach(fault), r.forEach(1))
		},
		"Route": func(r rank, fault int) {
			_, _, _ = collective.Route(r.ctx, r.Team, nil, r.forEach(fault), r.forEach(0))
		},
		"Permute": func(r rank, fault int) {
			for range r.Size() - 1 {
				_ = collective.Permute(r.ctx, r.Team, []int{0}, []int{fault}, (r.Rank()+1)%r.Size())
			}
		},
		"Broadcast": func(r rank, fault int) {
			for root := range r.Size() {
				_ = collective.Broadcast(r.ctx, r.Team, []int{fault}, root)
			}
			_ = collective.Broadcast(r.ctx, r.Team, []int{42}, 0)
		},
		"Gather":    func(r rank, fault int) { _ = collective.Gather(r.ctx, r.Team, r.forEach(0), []int{fault}, 0) },
		"AllGather": func(r rank, fault int) { _ = collective.AllGather(r.ctx, r.Team, r.forEach(0), []int{fault}) },
		"GatherV":   func(r rank, fault int) { _, _, _ = collective.GatherV(r.ctx, r.Team, nil, r.forEach(fault), 0) },
		"AllGatherV": func(r rank, fault int) {
			_, _, _ = collective.AllGatherV(r.ctx, r.Team, nil, r.dealt()[fault:])
		},
		"Scatter": func(r rank, fault int) { _ = collective.Scatter(r.ctx, r.Team, []int{0}, r.forEach(fault), r.Size()-1) },
		"ScatterV": func(r rank, fault int) {
			_, _ = collective.ScatterV(r.ctx, r.Team, nil, r.forEach(fault), r.forEach(1), r.Size()-1)
		},
		"PrefixReduceEach": func(r rank, fault int) {
			_ = collective.PrefixReduceEach(r.ctx, r.Team, []int{0}, []int{fault}, collective.Sum)
		},
		"AllReduceEach": func(r rank, fault int) {
			_ = collective.AllReduceEach(r.ctx, r.Team, r.forEach(0), r.forEach(fault), collective.Sum)
		},
		"ReduceScatter": func(r rank, fault int) {
			_ = collective.ReduceScatter(r.ctx, r.Team, []int{0}, r.forEach(fault), collective.Sum)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			three := call.then(t, 3, 0, 0)
			expect(t, three, call.then(t, 1, 0, 0), tracediff.Same, "Passed over", ": "+kind+" (")
			expect(t, three, call.then(t, 2, 0, 1), tracediff.OtherInput, theLaterOne)
			found := []string{", " + kind + " (", theLaterOne}
			if kind != "Broadcast" {
				found = append(found, "differed on rank 2,")
			}
			expect(t, three, call.then(t, 3, 1, 1), tracediff.OtherInput, found...)
		})
	}
}

func TestWhatDoesNotDependOnTheRankCountIsCompared(t *testing.T) {
	part := func(r rank, fault int) []int {
		numbers := r.part()
		numbers[0] += fault
		return numbers
	}
	all := func(fault int) []int { return slices.Repeat([]int{fault}, 12) }
	for _, test := range []struct {
		text string
		want tracediff.Verdict
		call faulty
	}{
		{"Broadcast (int64, count 12)", tracediff.OtherInput, func(r rank, fault int) {
			_ = collective.Broadcast(r.ctx, r.Team, all(fault), r.Size()-1)
		}},
		{"Gather (int64, count 4)", tracediff.OtherInput, func(r rank, fault int) {
			_ = collective.Gather(r.ctx, r.Team, all(0), part(r, fault), r.Size()-1)
		}},
		{"AllGatherV (int64, 12 in all)", tracediff.OtherInput, func(r rank, fault int) {
			_, _, _ = collective.AllGatherV(r.ctx, r.Team, nil, part(r, fault))
		}},
		{"ScatterV (int64, 12 in all)", tracediff.OtherInput, func(r rank, fault int) {
			_, _ = collective.ScatterV(r.ctx, r.Team, nil, all(fault), r.forEach(12/r.Size()), r.Size()-1)
		}},
		{"AllReduceValue (sum", tracediff.PerRankInput, func(r rank, fault int) {
			_, _ = collective.AllReduceValue(r.ctx, r.Team, len(r.part())+fault, collective.Sum)
		}},
		{"ReduceEach (sum", tracediff.PerRankInput, func(r rank, fault int) {
			_ = collective.ReduceEach(r.ctx, r.Team, []int{0}, []int{len(r.part()) + fault}, collective.Sum, r.Size()-1)
		}},
		{"ReduceScatter (sum", tracediff.PerRankInput, func(r rank, fault int) {
			_ = collective.ReduceScatter(r.ctx, r.Team, r.part(), all(len(r.part())+fault), collective.Sum)
		}},
	} {
		t.Run(test.text, func(t *testing.T) {
			two := test.call.then(t, 2, 0, 0)
			if c := compare(t, two, test.call.then(t, 3, 0, 0)); c.Verdict != tracediff.Same || c.Calls != 2 {
				t.Error(c)
			}
			expect(t, two, test.call.then(t, 3, 1, 0), test.want, test.text, "went on to the end")
			expect(t, two, test.call.then(t, 3, 1, 1), test.want, test.text, theLaterOne)
		})
	}
}

func TestRankCountsAndLaterDifferences(t *testing.T) {
	for _, test := range []struct {
		name    string
		want    tracediff.Verdict
		texts   []string
		program func(rank)
	}{
		{"exact sums of values in any order", tracediff.Same, []string{"compared: 4"}, func(r rank) {
			a, _ := collective.Wrap(r.ctx, r.Team, r.dealt())
			_, _ = collective.AllReduce(r.ctx, a, collective.ExactSum)
			_ = collective.AllReduceRows(r.ctx, r.Team, []float64{0}, r.dealt(), collective.ExactSum)
			share := []float64{float64(len(r.part()))}
			_ = collective.ReduceByIndex(r.ctx, a, []int{3}, share, collective.ExactSum)
			_, _, _ = collective.ReduceByKey(r.ctx, r.Team, []int{3}, share, collective.ExactSum)
		}},
		{"an exact sum with another result", tracediff.OtherInput, []string{"AllReduce (exact-sum"}, func(r rank) {
			a, _ := collective.Wrap(r.ctx, r.Team, r.dealt()[1:])
			_, _ = collective.AllReduce(r.ctx, a, collective.ExactSum)
		}},
		{"the same exact sums under other keys", tracediff.OtherInput, []string{"ReduceByKey (exact-sum, float64)"}, func(r rank) {
			_, _, _ = collective.ReduceByKey(r.ctx, r.Team, []int{r.Size()}, []float64{float64(len(r.part()))}, collective.ExactSum)
		}},
		{"another input with the same result", tracediff.OtherInput, []string{"Its result was the same.", theLaterOne}, func(r rank) {
			a, _ := collective.Wrap(r.ctx, r.Team, r.dealt())
			_ = collective.Sort(r.ctx, a)
			_, _ = collective.AllReduce(r.ctx, a.Slice(r.Size(), r.Size()+1), collective.Max)
		}},
		{"two lines with values for each rank", tracediff.PerRankInput, []string{"AllReduceValue (max", "differ too: 4.", "AllReduceValue (sum", "4 more from that line"}, func(r rank) {
			for range 5 {
				_, _ = collective.AllReduceValue(r.ctx, r.Team, len(r.part()), collective.Max)
				_, _ = collective.AllReduceValue(r.ctx, r.Team, 0.1, collective.Sum)
			}
		}},
		{"a reduction for each rank", tracediff.OtherCall, []string{"calls themselves differ", theLaterOne}, func(r rank) {
			for root := range r.Size() {
				_ = collective.ReduceEach(r.ctx, r.Team, []int{0}, []int{0}, collective.Sum, root)
			}
			_, _ = collective.AllReduce(r.ctx, r.array().Slice(r.Size(), r.Size()+1), collective.Max)
		}},
		{"a team for each two ranks", tracediff.Same, []string{"AllGather (int64)"}, func(r rank) {
			mine := r.part()[:1]
			r.Team, _ = r.Split(r.ctx, r.Rank()/2, 0)
			_ = collective.AllToAll(r.ctx, r.Team, r.forEach(0), r.forEach(mine[0]))
			_ = collective.AllGather(r.ctx, r.Team, r.forEach(0), []int{1})
		}},
		{"a move that fails", tracediff.Stopped, []string{"failed there", "counts add up"}, func(r rank) {
			_, _, _ = collective.AllToAllV(r.ctx, r.Team, nil, r.forEach(0), r.forEach(choose(r, 1, 2)))
		}},
		{"an abort before a move", tracediff.Stopped, nil, func(r rank) {
			if r.second {
				r.Abort(errors.New("gave up"))
			}
			_ = collective.AllToAll(r.ctx, r.Team, r.forEach(0), r.forEach(0))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			expect(t, record(t, t.TempDir(), 2, false, test.program), record(t, t.TempDir(), 4, true, test.program), test.want, test.texts...)
		})
	}
}

func TestATransposeIsComparedOnAnyRankCountAndLayout(t *testing.T) {
	run := func(ranks, rows int) string {
		return record(t, t.TempDir(), ranks, ranks == 2, func(r rank) {
			_ = collective.Transpose(r.ctx, r.array(), r.array(), rows, 1000/rows)
		})
	}
	three := run(3, 8)
	expect(t, three, run(2, 8), tracediff.Same)
	expect(t, three, run(2, 10), tracediff.OtherInput, "Transpose (float64, count 1000)")
}
