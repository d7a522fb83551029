package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/control"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/mesh"
)

// A placed network carries all frames in this process, and tells the engine of other places.
// So many placements can be tried quickly. Package jobtest has real links between pretend hosts.
type placed struct {
	lane.Network
	topology lane.Topology
	wrap     func(peer int, l lane.Lane) lane.Lane // if not nil, what the engine gets for a lane
}

func (p *placed) Topology() *lane.Topology { return &p.topology }

func (p *placed) Open(peer int, channel lane.Channel, bell lane.Bell) (lane.Lane, error) {
	l, err := p.Network.Open(peer, channel, bell)
	if err != nil || p.wrap == nil {
		return l, err
	}
	return p.wrap(peer, l), nil
}

// tap has see called with each frame as it is sent.
func (p *placed) tap(see func(peer int, frame []byte)) {
	p.wrap = func(peer int, l lane.Lane) lane.Lane {
		return &tappedLane{Lane: l, tap: func(frame []byte) { see(peer, frame) }}
	}
}

type tappedLane struct {
	lane.Lane
	tap      func(frame []byte)
	reserved []byte
}

func (l *tappedLane) Reserve(n int) []byte {
	l.reserved = l.Lane.Reserve(n)
	return l.reserved
}

func (l *tappedLane) Commit() {
	l.tap(l.reserved)
	l.Lane.Commit()
}

// runOn runs f with a rank for each letter, on the host that the letter names, and returns their errors.
func runOn(t *testing.T, hosts string, f jobtest.Func, tweak func(rank int, network *placed)) []error {
	t.Helper()
	members, err := mesh.Local(len(hosts), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	errs := make([]error, len(hosts))
	var running sync.WaitGroup
	for rank, m := range members {
		network := &placed{Network: m.Network, topology: *m.Network.Topology()}
		network.topology.Places = nil
		for _, host := range hosts {
			first := strings.IndexRune(hosts, host)
			network.topology.Places = append(network.topology.Places, lane.Place{Host: first, Memory: first})
		}
		tweak(rank, network)
		running.Go(func() { errs[rank] = jobtest.Serve(ctx, control.Member{Job: m.Job, Network: network}, f) })
	}
	running.Wait()
	return errs
}

func succeedOn(t *testing.T, hosts string, f jobtest.Func, tweak func(rank int, network *placed)) {
	t.Helper()
	if err := errors.Join(runOn(t, hosts, f, tweak)...); err != nil {
		t.Fatalf("hosts %s: %v", hosts, err)
	}
}

func smallFrames(_ int, network *placed) { jobtest.SmallFrames(&network.topology) }

func asItIs(int, *placed) {}

// In blocks, round-robin and unevenly. The last has a host whose tree is two levels deep.
var placements = []string{"aab", "abb", "aabb", "abab", "abba", "aaabbb", "abcabc", "abbbbbc", "aabbccdd", "aabbaabbc", "aaaabbbbcccc", "baaaaaaaaaaaabc"}

// Rules: LEVEL-5, WIRE-32.
func TestEveryCallWhereverTheRanksAre(t *testing.T) {
	for i, hosts := range placements {
		if testing.Short() && len(hosts) != 4 {
			continue
		}
		t.Run(hosts, func(t *testing.T) {
			t.Parallel()
			scenarios, random := randomScenarios(uint64(i), len(hosts), 4, 30_000), rand.New(rand.NewPCG(1, uint64(i)))
			for _, s := range subjects { // all past the eager limit, but those whose reference is slow
				width := min(tuning.EagerPerRank*len(hosts)/s.Size+1+random.IntN(500), s.mostElems/len(hosts))
				scenarios = append(scenarios, eachScenario(random, len(hosts), s, width), rowsScenario(random, len(hosts), s, width, random.IntN(2*len(hosts))))
			}
			memory := newStandInMemory()
			gpuOf := func(rank int) device.GPU {
				if (rank+i)%3 == 0 {
					return standInGPU{memory, 1}
				}
				return nil
			}
			succeedOn(t, hosts, play(gpuOf, scenarios), smallFrames)
		})
	}
}

// Below the default level, the order in which the ranks' totals merge shows in a result.
//
// Rules: LEVEL-6.
func TestPlacementChangesNoBitAtRunToRun(t *testing.T) {
	weak := collective.Require(collective.RunToRun)
	results := func(hosts string) [][]uint64 {
		got := make([][]uint64, len(hosts))
		succeedOn(t, hosts, func(ctx context.Context, team *collective.Team) error {
			random := rand.New(rand.NewPCG(3, uint64(team.Rank())))
			for range 8 {
				floats, errFloats := collective.Wrap(ctx, team, view.As[float64](valuesOf(wide)(random, random.IntN(4))))
				sum, errSum := collective.AllReduce(ctx, floats, collective.Sum, weak)
				words, errWords := collective.Wrap(ctx, team, []uint32{random.Uint32()})
				if err := errors.Join(errFloats, errSum, errWords, collective.PrefixReduceFunc(ctx, words, words, scramble, weak)); err != nil {
					return err
				}
				got[team.Rank()] = append(got[team.Rank()], math.Float64bits(sum), uint64(words.Local()[0]))
			}
			return nil
		}, asItIs)
		return got
	}
	for _, hosts := range placements {
		if got, want := results(hosts), results(strings.Repeat("a", len(hosts))); !reflect.DeepEqual(got, want) {
			t.Errorf("hosts %s: %x, and on one host %x", hosts, got, want)
		}
	}
}

// Rules: CALL-5, WIRE-14.
func TestRanksThatDisagreeMeetWhereverTheyAre(t *testing.T) {
	for _, hosts := range placements {
		for _, odd := range []int{0, 1, len(hosts) - 1} {
			errs := runOn(t, hosts, func(ctx context.Context, team *collective.Team) error {
				if team.Rank() == odd {
					return team.Barrier(ctx)
				}
				row := make([]float32, 300)
				return collective.PrefixReduceEach(ctx, team, row, row, collective.Sum)
			}, smallFrames)
			for rank, err := range errs {
				if got, _ := errors.AsType[*collective.RankError](err); !errors.Is(err, collective.ErrMismatch) || !slices.Equal(got.Ranks, []int{odd}) {
					t.Errorf("hosts %s, rank %d, when rank %d differs: %v", hosts, rank, odd, err)
				}
			}
		}
	}
}

// Rules: WIRE-16.
func TestADamagedBundleIsAnErrorAndNoCrash(t *testing.T) {
	const header, pieceHeader = 32, 32
	for at := header; at < header+pieceHeader; at++ {
		for _, flip := range []byte{1, 0x80} {
			errs := runOn(t, "abab", func(ctx context.Context, team *collective.Team) error {
				row := []float32{1}
				return collective.PrefixReduceEach(ctx, team, row, row, collective.Sum)
			}, func(rank int, network *placed) {
				network.tap(func(peer int, frame []byte) {
					if rank == 1 && peer == 0 && len(frame) > at {
						frame[at] ^= flip
					}
				})
			})
			if !errors.Is(errors.Join(errs...), exchange.ErrProtocol) {
				t.Errorf("byte %d ^ %#x: %v", at, flip, errs)
			}
		}
	}
}

// Rules: WIRE-16.
func TestCountsThatAPeerDefersAreAnErrorAndNoCrash(t *testing.T) {
	const flagsAt = 8
	errs := runOn(t, "ab", func(ctx context.Context, team *collective.Team) error {
		_, err := collective.ScatterV(ctx, team, nil, []float32{1, 2}, []int{1, 1}, 0)
		return err
	}, func(rank int, network *placed) {
		if rank == 0 {
			network.tap(func(_ int, frame []byte) { frame[flagsAt] |= byte(exchange.Deferred) })
		}
	})
	if !errors.Is(errs[1], exchange.ErrProtocol) {
		t.Errorf("got %v", errs)
	}
}

// farTraffic returns the most frames and bytes that a host sends to the others in call.
func farTraffic(t *testing.T, hosts string, call jobtest.Func) (frames, bytes int) {
	t.Helper()
	sent := make([]engine.Traffic, len(hosts))
	succeedOn(t, hosts, func(ctx context.Context, team *collective.Team) error {
		err := call(ctx, team)
		sent[team.Rank()] = (*engine.Team)(team).Traffic()
		return err
	}, asItIs)
	framesOf, bytesOf := make(map[rune]int), make(map[rune]int)
	for rank, host := range hosts {
		framesOf[host] += sent[rank].FarFrames
		bytesOf[host] += sent[rank].FarBytes
		frames, bytes = max(frames, framesOf[host]), max(bytes, bytesOf[host])
	}
	return frames, bytes
}

// Rules: WIRE-32.
func TestASmallCallCrossesTheNetworkOnceInEachRoundOfTheHosts(t *testing.T) {
	for hosts, want := range map[string]int{"aaaabbbb": 1, "abababab": 1, "abbbbbbb": 1, "aabbccdd": 2, "abcdabcdabcd": 2, "aabbccddeeffgghh": 3} {
		frames, _ := farTraffic(t, hosts, func(ctx context.Context, team *collective.Team) error {
			_, err := collective.AllReduceValue(ctx, team, 1.5, collective.Sum)
			return err
		})
		if frames != want {
			t.Errorf("hosts %s: a host sent %d frames, want %d", hosts, frames, want)
		}
	}
}

// The model is that of docs/performance.md.
func TestAHostSendsLittleMoreThanItMust(t *testing.T) {
	const n = 3 << 16 // float32 values
	sum := collective.Sum
	calls := map[string]func(ctx context.Context, team *collective.Team, x []float32) error{
		"AllReduceEach": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.AllReduceEach(ctx, team, x, x, sum)
		},
		"AllReduceRows": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.AllReduceRows(ctx, team, x, make([]float32, 2*n), sum)
		},
		"PrefixReduceEach": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.PrefixReduceEach(ctx, team, x, x, sum)
		},
		"ReduceEach": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.ReduceEach(ctx, team, x, x, sum, 1)
		},
		"ReduceScatter": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.ReduceScatter(ctx, team, x[:n/team.Size()], x, sum)
		},
		"Broadcast": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.Broadcast(ctx, team, x, 1)
		},
		"AllGather": func(ctx context.Context, team *collective.Team, x []float32) error {
			return collective.AllGather(ctx, team, x, make([]float32, n/team.Size()))
		},
	}
	for hosts, count := range map[string]float64{"aabb": 2, "aaaabbbb": 2, "aabbcc": 3, "abcd": 4, "aaaabbbbccccdddd": 4, "aabbccddeeffgghh": 8} {
		if testing.Short() && len(hosts) > 6 {
			continue
		}
		for name, call := range calls {
			_, bytes := farTraffic(t, hosts, func(ctx context.Context, team *collective.Team) error { return call(ctx, team, make([]float32, n)) })
			buffers, model := float64(bytes)/(4*n), 2*(count-1)/count
			if name == "PrefixReduceEach" { // each host gets a row for each block in the cover of those before it
				model = max(model, (count-1)/count+math.Log2(count)/2)
			}
			if buffers > 1.1*model {
				t.Errorf("hosts %s, %s: a host sent %.2f times the buffer; the model has %.2f", hosts, name, buffers, model)
			}
			t.Logf("hosts %s, %s: %.3f times the buffer, of the model's %.3f", hosts, name, buffers, model)
		}
	}
}

// Rules: WIRE-16.
func TestAPeerThatDefersOutOfTurnCausesAnErrorAndNoResult(t *testing.T) {
	errs := runOn(t, "ab", func(ctx context.Context, team *collective.Team) error {
		rows := make([]huge, 100) // too large to be eager, or to be striped in small frames
		return collective.AllReduceEachFunc(ctx, team, rows, rows, func(a, _ huge) huge { return a })
	}, func(rank int, network *placed) {
		smallFrames(rank, network)
		frames := 0
		network.tap(func(_ int, frame []byte) {
			frames++
			if rank == 1 && frames == 2 { // the first after the opening exchange
				frame[8] |= byte(exchange.Deferred)
			}
		})
	})
	if !errors.Is(errs[0], exchange.ErrProtocol) {
		t.Errorf("got %v", errs)
	}
}
