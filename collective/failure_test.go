package collective_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
)

// onDups runs each case on a team of its own, since each breaks it, and then checks that the
// broken team keeps its first cause and that its parent still works.
func onDups(ctx context.Context, world *collective.Team, cases map[string]func(*collective.Team) error) error {
	var names []string
	for name := range cases {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		team, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if err := cases[name](team); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		<-team.Done()
		first := team.Err()
		if later, closing := team.Barrier(ctx), team.Close(ctx); !errors.Is(later, first) || !errors.Is(closing, first) {
			return fmt.Errorf("%s: after %q came %q and %q", name, first.Error(), fmt.Sprint(later), fmt.Sprint(closing))
		}
		if err := yields(world.Size())(collective.AllReduceValue(ctx, world, 1, collective.Sum)); err != nil {
			return fmt.Errorf("after %s: %w", name, err)
		}
	}
	return nil
}

// Rules: CALL-4, CALL-5.
func TestMismatchIsNamedOnEveryRank(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) error {
		odd := world.Rank() == 1
		either := func(usual, other int) int {
			if odd {
				return other
			}
			return usual
		}
		each := func(team *collective.Team, n int, op collective.Op, opts ...collective.Option) error {
			return collective.AllReduceEach(ctx, team, make([]float32, n), make([]float32, n), op, opts...)
		}
		expect := func(err error, phrases ...string) error {
			return failure(err, collective.ErrMismatch, []int{1}, phrases...)
		}
		return onDups(ctx, world, map[string]func(*collective.Team) error{
			"count": func(team *collective.Team) error {
				return expect(each(team, either(4, 2), collective.Sum), "call 1 (AllReduceEach): the count is 4 on ranks 0, 2; 2 on rank 1")
			},
			"count of nothing": func(team *collective.Team) error {
				return expect(each(team, either(2, 0), collective.Sum), "0 on rank 1")
			},
			"small and large": func(team *collective.Team) error {
				return expect(each(team, either(30_000, 1<<20), collective.Sum), "count")
			},
			"operator": func(team *collective.Team) error {
				op := collective.Op(either(int(collective.Max), int(collective.MaxIgnoreNaN)))
				return expect(errors.Join(team.Barrier(ctx), each(team, 1, op)), "call 2", "the operator is max on ranks 0, 2; max-ignore-nan on rank 1")
			},
			"type": func(team *collective.Team) error {
				if odd {
					return expect(errorOf(collective.AllReduceValue(ctx, team, int32(1), collective.Sum)), "type is float32")
				}
				return expect(errorOf(collective.AllReduceValue(ctx, team, float32(1), collective.Sum)), "int32 on rank 1")
			},
			"kind": func(team *collective.Team) error {
				if odd {
					return expect(collective.AllGather(ctx, team, make([]float32, 3), make([]float32, 1)), "kind of call")
				}
				return expect(each(team, 1, collective.Sum), "AllGather on rank 1")
			},
			"root": func(team *collective.Team) error {
				return expect(collective.Broadcast(ctx, team, make([]int, 1), either(0, 1)), "root is 0")
			},
			"level": func(team *collective.Team) error {
				return expect(each(team, 1, collective.Sum, collective.Require(collective.Level(either(0, 2)))), "RunToRun on rank 1")
			},
			"layout": func(team *collective.Team) error {
				return expect(errorOf(collective.NewArray[int](ctx, team, 9, collective.BlockSize(either(1, 2)))), "BlockSize(2) on rank 1")
			},
			"rows": func(team *collective.Team) error {
				return expect(errorOf(collective.NewArray[int](ctx, team, 9, collective.WholeRows(either(1, 3)))), "WholeRows(3) on rank 1")
			},
			"array": func(team *collective.Team) error {
				a, _ := collective.NewArray[int](ctx, team, 9)
				b, _ := collective.NewLike(ctx, a)
				return expect(errorOf(collective.AllReduce(ctx, []*collective.Array[int]{a, b}[either(0, 1)], collective.Sum)), "the array is")
			},
			"view": func(team *collective.Team) error {
				a, _ := collective.NewArray[int](ctx, team, 9)
				return expect(errorOf(collective.AllReduce(ctx, a.Slice(either(0, 1), either(5, 6)), collective.Sum)), "view's start")
			},
		})
	})
}

// Rules: CALL-2, CALL-6, CALL-10, LAYOUT-7.
func TestBadArgumentIsInvalidThereAndAbortsTheOthers(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) error {
		foreign, err := collective.NewArray[float64](ctx, world, 8)
		if err != nil {
			return err
		}
		type call = func(team *collective.Team, a *collective.Array[float64], s []float64) error
		cases := make(map[string]func(*collective.Team) error)
		for phrase, bad := range map[string]call{
			"overlap, but not in the way": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				return collective.AllReduceEach(ctx, team, s[1:5], s[:4], collective.Sum)
			},
			"dst has 3 elements; it must have 4": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				return collective.AllReduceEach(ctx, team, s[:3], s[4:8], collective.Sum)
			},
			"xor is not defined on float64": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return errorOf(collective.AllReduce(ctx, a, collective.Xor))
			},
			"8 elements are not whole rows of 3": func(team *collective.Team, _ *collective.Array[float64], _ []float64) error {
				return errorOf(collective.NewArray[int](ctx, team, 8, collective.WholeRows(3)))
			},
			"the width of a row is 0": func(team *collective.Team, _ *collective.Array[float64], _ []float64) error {
				return errorOf(collective.NewArray[int](ctx, team, 8, collective.WholeRows(0)))
			},
			"no operator": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return errorOf(collective.AllReduce(ctx, a, 0))
			},
			"function is nil": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return errorOf(collective.AllReduceFunc(ctx, a, nil))
			},
			"not the same elements": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return collective.PrefixReduce(ctx, a.Slice(1, 8), a.Slice(0, 7), collective.Sum)
			},
			"have 8 and 7 elements": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return errorOf(collective.Dot(ctx, a, a.Slice(0, 7)))
			},
			"different teams": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return collective.Copy(ctx, foreign, a)
			},
			"array is nil": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return collective.PrefixReduce(ctx, nil, a, collective.Sum)
			},
			"prefixes only": func(_ *collective.Team, a *collective.Array[float64], _ []float64) error {
				return errorOf(collective.AllReduce(ctx, a, collective.Sum, collective.Exclusive()))
			},
			"in place": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				return collective.AllGather(ctx, team, s[:6], s[1:3])
			},
			"root is 3": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				return collective.Broadcast(ctx, team, s, 3)
			},
			"holds pointers": func(team *collective.Team, _ *collective.Array[float64], _ []float64) error {
				return collective.Broadcast(ctx, team, []struct{ name string }{{}}, 0)
			},
			"not a multiple of the 3 ranks": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				return collective.AllToAll(ctx, team, s, s)
			},
			"not a multiple of the 3 of dst": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				return collective.AllReduceRows(ctx, team, s[:3], s[3:], collective.Sum)
			},
			"count for rank 1 is -1": func(team *collective.Team, _ *collective.Array[float64], s []float64) error {
				_, _, err := collective.AllToAllV(ctx, team, nil, s, []int{9, -1, 0})
				return err
			},
			"length is -1": func(team *collective.Team, _ *collective.Array[float64], _ []float64) error {
				return errorOf(collective.NewArray[int](ctx, team, -1))
			},
			"Wait without Notify": func(team *collective.Team, _ *collective.Array[float64], _ []float64) error { return team.Wait(ctx) },
		} {
			cases[phrase] = func(team *collective.Team) error {
				values := []float64{1, 2, 3, 4, 5, 6, 7, 8}
				a, err := arrayOf(ctx, team, values)
				if err != nil {
					return err
				}
				s, local := slices.Clone(values), slices.Clone(a.Local())
				if team.Rank() == 2 {
					err = failure(bad(team, a, s), collective.ErrInvalid, nil, phrase)
				} else {
					err = failure(collective.AllReduceEach(ctx, team, s, s, collective.Sum), collective.ErrAborted, []int{2}, phrase)
				}
				return errors.Join(err, sameBits(s, values...), sameBits(a.Local(), local...))
			}
		}
		return onDups(ctx, world, cases)
	})
}

// Rules: FUNC-2, LEVEL-1.
func TestWhatAllRanksGetWrongIsTheSameErrorOnAll(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, world *collective.Team) error {
		first := func(left, _ float64) float64 { return left }
		withArray := func(n int, kind error, phrase string, f func(a *collective.Array[float64]) error) func(*collective.Team) error {
			return func(team *collective.Team) error {
				a, err := collective.NewArray[float64](ctx, team, n)
				return errors.Join(err, failure(f(a), kind, nil, phrase))
			}
		}
		return onDups(ctx, world, map[string]func(*collective.Team) error{
			"prefix of a mean": withArray(5, collective.ErrUnsupported, "no prefix form", func(a *collective.Array[float64]) error {
				return collective.PrefixReduce(ctx, a, a, collective.Mean)
			}),
			"unknown level": withArray(5, collective.ErrUnsupported, "unknown level", func(a *collective.Array[float64]) error {
				return errorOf(collective.AllReduce(ctx, a, collective.Sum, collective.Require(200)))
			}),
			"function of nothing": withArray(0, collective.ErrInvalid, "empty input", func(a *collective.Array[float64]) error {
				return errorOf(collective.AllReduceFunc(ctx, a, first))
			}),
			"function of no rows": withArray(0, collective.ErrInvalid, "empty input", func(a *collective.Array[float64]) error {
				return collective.AllReduceRowsFunc(ctx, a.Team(), make([]float64, 2), nil, first)
			}),
			"freed": withArray(5, collective.ErrInvalid, "has been freed", func(a *collective.Array[float64]) error {
				return errors.Join(a.Free(ctx), errorOf(collective.AllReduce(ctx, a, collective.Sum)))
			}),
			"local lengths": withArray(0, collective.ErrInvalid, "add up to 6, not 7", func(a *collective.Array[float64]) error {
				return errorOf(collective.NewArray[int](ctx, a.Team(), 7, collective.LocalLen(2)))
			}),
			"scattered lengths": withArray(0, collective.ErrInvalid, "6 elements in all, but src has 7", func(a *collective.Array[float64]) error {
				return collective.ReduceScatter(ctx, a.Team(), make([]int, 2), make([]int, 7), collective.Sum)
			}),
			"no permutation": withArray(0, collective.ErrInvalid, "ranks 0 and 1 both send to rank 0", func(a *collective.Array[float64]) error {
				return collective.Permute(ctx, a.Team(), []int{0}, []int{0}, 0)
			}),
		})
	})
}

func TestFailedAllocationIsAnErrorOnAll(t *testing.T) {
	if mode, _ := os.ReadFile("/proc/sys/vm/overcommit_memory"); string(mode) == "1\n" {
		t.Skip("this kernel is set to refuse no allocation")
	}
	jobtest.Each(t, func(t *testing.T, transport jobtest.Transport) {
		errs := jobtest.Errors(t, transport, 2, func(ctx context.Context, team *collective.Team) error {
			return errorOf(collective.NewArray[byte](ctx, team, 1<<45, collective.BlockSize(0)))
		})
		check(t, failure(errs[1], collective.ErrAborted, []int{0}, "cannot allocate 35184372088832 bytes"))
		if errs[0] == nil || !strings.Contains(errs[0].Error(), "cannot allocate 35184372088832 bytes") {
			t.Errorf("rank 0 got %v", errs[0])
		}
	})
}

func TestCancelDeadlineAndAbortBreakOnlyTheirTeam(t *testing.T) {
	everywhere(t, 5, func(ctx context.Context, world *collective.Team) error {
		rank, tired := world.Rank(), errors.New("too tired")
		return onDups(ctx, world, map[string]func(*collective.Team) error{
			"abort": func(team *collective.Team) error {
				if rank != 3 {
					return failure(team.Barrier(ctx), collective.ErrAborted, []int{3}, "too tired")
				}
				team.Abort(tired)
				return errors.Join(failure(team.Err(), collective.ErrAborted, []int{3}), failure(team.Err(), tired, nil))
			},
			"cancel": func(team *collective.Team) error {
				if rank != 0 {
					<-team.Done()
					return failure(team.Err(), collective.ErrAborted, []int{0}, "context canceled")
				}
				cancelled, cancel := context.WithCancel(ctx)
				defer time.AfterFunc(10*time.Millisecond, cancel).Stop()
				return failure(team.Barrier(cancelled), context.Canceled, nil, "call 1 (Barrier)")
			},
			"deadline": func(team *collective.Team) error {
				if rank != 0 {
					<-team.Done()
					return failure(team.Err(), collective.ErrAborted, []int{0}, "ranks 1-4 had not arrived")
				}
				short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				defer cancel()
				return failure(team.Barrier(short), context.DeadlineExceeded, []int{1, 2, 3, 4})
			},
			"two calls at once": func(team *collective.Team) error {
				if rank != 0 {
					<-team.Done()
					return failure(team.Err(), collective.ErrAborted, []int{0}, "use Dup")
				}
				err := errors.Join(team.Notify(ctx), failure(team.Barrier(ctx), collective.ErrInvalid, nil, "use Dup"))
				return errors.Join(err, failure(team.Wait(ctx), collective.ErrInvalid, nil))
			},
		})
	})
}

// Rank 0 waits for rank 1 directly, and rank 2 through others that have arrived.
func TestDeadlineNamesOnlyTheAbsent(t *testing.T) {
	var waiting sync.WaitGroup
	waiting.Add(3)
	errs := jobtest.Errors(t, jobtest.InProcess, 5, func(ctx context.Context, team *collective.Team) error {
		switch team.Rank() {
		case 4:
			<-team.Done()
			return team.Err()
		case 0:
			waiting.Wait()
			short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			return team.Barrier(short)
		}
		err := team.Notify(ctx)
		waiting.Done()
		return errors.Join(err, team.Wait(ctx))
	})
	check(t, failure(errs[0], context.DeadlineExceeded, []int{4}, "rank 4 had not arrived"))
}

func TestRunReportsTheFirstCause(t *testing.T) {
	cause := errors.New("bad input")
	err := collective.RunLocal(t.Context(), 4, func(ctx context.Context, team *collective.Team) error {
		if team.Rank() == 2 {
			return cause
		}
		return team.Barrier(ctx)
	})
	if err != cause { //nolint:errorlint // the very error, not one that mentions it
		t.Errorf("got %v, want %v", err, cause)
	}

	var others error
	defer func() {
		if text := fmt.Sprint(recover()); !strings.Contains(text, "rank 1: boom") {
			t.Errorf("RunLocal panicked with %q", text)
		}
		check(t, failure(others, collective.ErrAborted, []int{1}, "panic"))
	}()
	_ = collective.RunLocal(t.Context(), 2, func(ctx context.Context, team *collective.Team) error {
		if team.Rank() == 1 {
			panic("boom")
		}
		others = team.Barrier(ctx)
		return others
	})
}

func TestMisuseWithoutATeamIsAnError(t *testing.T) {
	ctx := t.Context()
	var team *collective.Team
	var a *collective.Array[int]
	for i, err := range []error{
		team.Err(), team.Barrier(ctx), team.Fence(ctx), team.Notify(ctx), team.Wait(ctx), new(collective.Team).Barrier(ctx),
		errorOf(team.Split(ctx, 0, 0)), errorOf(team.SplitByHost(ctx)), errorOf(collective.NewArray[int](ctx, team, 1)),
		collective.Broadcast(ctx, team, []int{1}, 0), collective.Gather(ctx, team, []int{1}, []int{1}, 0),
		errorOf(collective.AllReduce(ctx, a, collective.Sum)), errorOf(collective.NewLike(ctx, new(collective.Array[int]))),
		a.Free(ctx), a.Fill(func(int) int { return 0 }), a.Get(ctx, nil, 0), errorOf(collective.Atomic(a, 0).Load(ctx)),
		collective.RunLocal(ctx, 0, func(context.Context, *collective.Team) error { return nil }), collective.Run(ctx, nil),
		errorOf(collective.Join(ctx, collective.WithJob("a.*", 0, 1))), errorOf(collective.Join(ctx, collective.WithJob("a", 2, 2))),
		errorOf(collective.Join(ctx, collective.WithJob("no-server", 0, 2))), errorOf(collective.Join(ctx, collective.WithConn(nil))),
	} {
		if !errors.Is(err, collective.ErrInvalid) {
			t.Errorf("misuse %d: got %v", i, err)
		}
	}
}
