package engine_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/jobtest"
	"github.com/rankfold/rankfold/internal/testing/sorttest"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/launch"
)

// routeScenario gives each rank up to most elements, for some of the ranks or all. In place, dst starts where src does.
func routeScenario(random *rand.Rand, ranks, most, elemSize int, inPlace bool) scenario {
	sent, to := make([][]byte, ranks), make([][]int, ranks)
	received, counts := make([][]byte, ranks), make([]int, ranks*ranks)
	for from := range ranks {
		sent[from] = sorttest.Values(random, anyLength(random, most), elemSize)
		targets := random.Perm(ranks)[:pick(random, 1, ranks, 1+random.IntN(ranks))]
		for element := range slices.Chunk(sent[from], elemSize) {
			rank := pick(random, targets...)
			to[from], received[rank] = append(to[from], rank), append(received[rank], element...)
			counts[rank*ranks+from]++
		}
	}
	return func(r *rank) error {
		me := r.Rank()
		memory := r.buffer(slices.Concat(sent[me], make([]byte, len(received[me]))))
		src, dst := part(memory, 0, len(sent[me])), r.junk(len(received[me]))
		if inPlace {
			dst = part(memory, 0, len(received[me]))
		}
		room := func(n int) engine.Buffer { return part(dst, 0, n*elemSize) }
		got, err := r.Route(r.ctx, elementsOf(op.Opaque, elemSize).Info, room, &src, new(r.buffer(view.Bytes(to[me]))))
		if err == nil && !inPlace {
			err = same("src", r.read(src), sent[me])
		}
		if err = errors.Join(err, same("dst", r.read(dst), received[me]), same("the counts", view.Bytes(got), view.Bytes(counts[me*ranks:][:ranks]))); err != nil {
			return fmt.Errorf("Route of elements of %d bytes: %w", elemSize, err)
		}
		return nil
	}
}

// A matrix is the shape of a Transpose.
type matrix struct{ rows, columns, width, elemSize int }

func (m matrix) len() int { return m.rows * m.columns * m.width }

// anyMatrix has up to about most bytes, and is as likely to be thin as square.
func anyMatrix(random *rand.Rand, most, elemSize int) matrix {
	m := matrix{width: pick(random, 1, 1, 1, 2, 3, 1+anyLength(random, most/elemSize/4)), elemSize: elemSize}
	cells := most / elemSize / m.width
	m.rows = pick(random, 1, 2, 1+anyLength(random, cells), 1+random.IntN(1+int(math.Sqrt(float64(cells)))))
	m.columns = pick(random, cells/m.rows, anyLength(random, 1+cells/m.rows))
	if random.IntN(2) == 0 {
		m.rows, m.columns = m.columns, m.rows
	}
	return m
}

// transposeScenario checks all of both arrays. Bit 0 of onHost keeps dst off the rank's GPU, and bit 1 src.
func transposeScenario(random *rand.Rand, m matrix, dstAt, srcAt placement, onHost int, options signature.Options) scenario {
	of, cell := elementsOf(op.Opaque, m.elemSize), m.width*m.elemSize
	data := sorttest.Values(random, m.len(), m.elemSize)
	want := make([]byte, 0, len(data))
	for column := range m.columns {
		for row := range m.rows {
			want = append(want, data[(row*m.columns+column)*cell:][:cell]...)
		}
	}
	return func(r *rank) error {
		allDst, dst := r.arrayOn(onHost&1 != 0, of, dstAt, make([]byte, len(data)))
		allSrc, src := r.arrayOn(onHost&2 != 0, of, srcAt, data)
		err := engine.Transpose(r.ctx, dst, src, m.rows, m.columns, optionsOf(m.width, options))
		if err == nil {
			err = errors.Join(r.holds("dst", allDst, dstAt.padded(of, want)), r.holds("src", allSrc, srcAt.padded(of, data)))
		}
		if err != nil {
			return fmt.Errorf("Transpose of %+v to %+v from %+v: %w", m, dstAt, srcAt, err)
		}
		return nil
	}
}

// rearrangements have up to about most bytes.
func rearrangements(seed uint64, ranks, most int) (scenarios []scenario) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	for _, elemSize := range orShort([]int{1, 2, 4, 8, 12, 16, 2400}, []int{12}) {
		scenarios = append(scenarios, routeScenario(random, ranks, most/ranks/elemSize, elemSize, random.IntN(2) == 0))
		for range 2 {
			m, options := anyMatrix(random, most, elemSize), pick(random, 0, 0, signature.InMySync|signature.OutMySync)
			inRuns := placement{before: random.IntN(9), n: m.len(), block: -1}
			dstAt, srcAt := anyPlacement(random, ranks, m.len()), pick(random, inRuns, anyPlacement(random, ranks, m.len()))
			scenarios = append(scenarios, transposeScenario(random, m, dstAt, srcAt, pick(random, 0, 0, 0, 1, 2), options))
		}
	}
	return scenarios
}

// Rules: MOVE-1, MOVE-3.
func TestRearrangingOnEveryRankCountAndTransport(t *testing.T) {
	forEachRankCount(t, func(seed uint64, ranks int) []scenario { return rearrangements(seed, ranks, 100_000) })
}

// Rules: MOVE-1, MOVE-3.
func TestRearrangingOnStandInGPUs(t *testing.T) {
	forEachStandInPlacement(t, func(seed uint64, ranks int) []scenario { return rearrangements(seed, ranks, 100_000) })
}

// Rules: MOVE-1, MOVE-3.
func TestRearrangingOnTheGPU(t *testing.T) {
	for _, ranks := range oneToNine() {
		stride, transport := 1+ranks/2%2, jobtest.Transports()[ranks%len(jobtest.Transports())]
		t.Run(fmt.Sprintf("every %d of %d/%s", stride, ranks, transport), func(t *testing.T) {
			t.Parallel()
			jobtest.Run(t, transport, ranks, play(onGPU(t, stride), rearrangements(31, ranks, 1<<20)))
		})
	}
}

func TestRearrangingOnAGPUThatProcessesShare(t *testing.T) {
	jobtest.Processes(t, launch.Config{Ranks: 3}, play(onGPU(t, 1), rearrangements(32, 3, 1<<20)))
}

// Each of these takes several rounds. Neither a thin matrix nor a cell larger than a window may pile up on one rank.
func TestALargeTransposeTakesAFewWindowsOfScratch(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves many windows")
	}
	const ranks, n = 3, 12 * tuning.TransposeWindow / 8
	random := rand.New(rand.NewPCG(1, 2))
	memory, wrapped := newStandInMemory(), placement{n: n, bounds: []int{0, n/2 + 1, n/2 + 1, n}, wrapped: true}
	var scenarios []scenario
	for _, m := range []matrix{{768, n / 768, 1, 8}, {2, n / 2, 1, 8}, {2, 2, n / 4, 8}} {
		scenarios = append(scenarios, transposeScenario(random, m, placement{n: n, block: -1}, wrapped, 0, 0))
	}
	scenarios = append(scenarios, func(r *rank) error {
		if got, most := r.MostScratch(), 4*tuning.TransposeWindow; got == 0 || got > most {
			return fmt.Errorf("the scratch has %d bytes, want at most %d", got, most)
		}
		return nil
	})
	jobtest.Run(t, jobtest.InProcess, ranks, play(func(rank int) device.GPU {
		return []device.GPU{nil, nil, standInGPU{memory, 1}}[rank]
	}, scenarios))
}

// On a GPU that the ranks share, and in memory that they map, only counts and handles pass through the lanes.
func TestRearrangingSendsNoDataThatRanksCanReach(t *testing.T) {
	random, memory := rand.New(rand.NewPCG(1, 2)), newStandInMemory()
	m := matrix{300, 500, 1, 4}
	even, cyclic := placement{n: m.len(), block: -1}, placement{n: m.len(), block: 5}
	quiet := func(r *rank) error {
		if sent := r.Traffic().Bytes; sent > m.len()/10 {
			return fmt.Errorf("%d bytes went through the lanes", sent)
		}
		return nil
	}
	jobtest.Run(t, jobtest.InProcess, 2, play(onHost, []scenario{transposeScenario(random, m, even, even, 0, 0), quiet}))
	jobtest.Run(t, jobtest.InProcess, 2, play(func(int) device.GPU { return standInGPU{memory, 1} }, []scenario{
		transposeScenario(random, m, even, even, 0, 0), transposeScenario(random, m, cyclic, cyclic, 0, 0), quiet,
	}))
}

// Rules: MOVE-3.
func TestRearrangingInSeveralRoundsOnTheGPU(t *testing.T) {
	gpuOf := onGPU(t, 1)
	m := matrix{4099, 5 * tuning.GPUTransposeWindow / 2 / 4099 / 16, 1, 16}
	even := placement{n: m.len(), block: -1}
	jobtest.Run(t, jobtest.InProcess, 2, play(gpuOf, []scenario{transposeScenario(rand.New(rand.NewPCG(1, 2)), m, even, even, 0, 0)}))
}
