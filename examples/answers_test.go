package examples_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/spec/reference"
)

// The checks work each answer out again in one process, by the plainest means. Floats are
// printed so that they parse back, so equal text means equal bits.

func checkHarmonic(t *testing.T, output string) { equal(t, output, fmt.Sprintln(harmonicSum())) }

func harmonicSum() float64 {
	return sum(tabulate(1_000_000, func(i int) float64 { return 1 / float64(i+1) }))
}

func checkTour(t *testing.T, output string) {
	equal(t, output, fmt.Sprintf(`%[1]v with block size 1
%[1]v with block size 1000
%[1]v with block size 0
[1 3 6 10 15 21 28 36]
max is NaN at 1
max-ignore-nan is 19.25 at 2
%[1]v
`, harmonicSum()))
}

func checkSensors(t *testing.T, output string) {
	text, err := os.ReadFile("data/sensors.csv")
	must(t, err)
	var times []string
	var zeroed, present []float64
	var firstGap string
	var gap, longest int
	for _, line := range strings.Fields(string(text))[1:] {
		cells := strings.Split(line, ",")
		value, err := strconv.ParseFloat(cells[1], 64)
		zeroed = append(zeroed, value)
		if err == nil {
			times, present, gap = append(times, cells[0]), append(present, value), 0
			continue
		}
		if firstGap == "" {
			firstGap = cells[0]
		}
		gap++
		longest = max(longest, gap)
	}
	high, low := slices.Max(present), slices.Min(present)
	equal(t, output, fmt.Sprintf(`mean             NaN
mean-ignore-nan  %v
max              NaN at %s
max-ignore-nan   %v at %s
min-ignore-nan   %v at %s
longest gap      %d of %d readings
`, sum(zeroed)/float64(len(present)), firstGap,
		high, times[slices.Index(present, high)], low, times[slices.Index(present, low)], longest, len(zeroed)))
}

// checkTrain tries the printed weights on a grid of points that the network has never seen.
func checkTrain(t *testing.T, output string) {
	_, list, _ := strings.Cut(output, "weights: ")
	var w []float64
	for field := range strings.FieldsSeq(strings.Trim(list, "[]\n")) {
		weight, err := strconv.ParseFloat(field, 64)
		must(t, err)
		w = append(w, weight)
	}
	if len(w) != 33 {
		t.Fatalf("no 33 weights in:\n%s", output)
	}
	right := 0
	for i := range 100 * 100 {
		x, y := float64(i%100)/50-0.99, float64(i/100)/50-0.99
		guess := w[32]
		for unit := range slices.Chunk(w[:32], 4) {
			guess += unit[3] * max(0, unit[0]*x+unit[1]*y+unit[2])
		}
		if (guess > 0) == (x*x+y*y < 0.6) {
			right++
		}
	}
	if right < 9000 {
		t.Errorf("the network is right on %d of 10000 points; a constant guess is on 5300", right)
	}
}

const keyCount = 200_003 // enough for three passes, and shared out unevenly

func checkRadixsort(t *testing.T, output string) {
	key, err := datagen.Keys[uint32](1, keyCount, 3)
	must(t, err)
	keys := tabulate(keyCount, key)
	slices.Sort(keys)
	equal(t, output, fmt.Sprintf("sorted %d keys, SHA-256 %x\n", keyCount, digest(t, keys)))
}

// checkPoisson solves the same discrete problem in closed form: products of sines are the matrix's eigenvectors.
func checkPoisson(t *testing.T, output string) {
	const n = 100 // intervals on a side
	var wantPeak, squares float64
	for j := 1.0; j < n; j += 2 {
		for k := 1.0; k < n; k += 2 {
			a, b := j*math.Pi/(2*n), k*math.Pi/(2*n)
			eigenvalue := 4 * n * n * (math.Pow(math.Sin(a), 2) + math.Pow(math.Sin(b), 2))
			amplitude := 4 / (n * n * math.Tan(a) * math.Tan(b)) / eigenvalue
			wantPeak += amplitude * math.Sin(n*a) * math.Sin(n*b)
			squares += amplitude * amplitude / 4
		}
	}
	var iterations int
	var peak, norm float64
	_, err := fmt.Sscanf(output, "%d iterations\npeak %g in row 49, column 49\nnorm %g\n", &iterations, &peak, &norm)
	if err != nil || !(math.Abs(peak-wantPeak) < 1e-10 && math.Abs(norm-math.Sqrt(squares)) < 1e-10) {
		t.Errorf("got:\n%s\nwant the peak %v in the middle, and the norm %v", output, wantPeak, math.Sqrt(squares))
	}
}

func checkHeat(t *testing.T, output string, steps int) {
	const width, height = 320, 200
	now := tabulate(width*height, func(i int) float64 {
		x, y := i%width, i/width
		if squared := (x-190)*(x-190) + (y-100)*(y-100); x == 0 || squared >= 1600 && squared <= 4900 {
			return 1
		}
		return 0
	})
	next := slices.Clone(now)
	for range steps {
		for y := 1; y < height-1; y++ {
			for i := y*width + 1; i < (y+1)*width-1; i++ {
				around := (now[i-1] + now[i+1]) + (now[i-width] + now[i+width])
				next[i] = now[i] + float64(0.2*(around-float64(4*now[i])))
			}
		}
		now, next = next, now
	}
	equal(t, output, fmt.Sprintf("mean temperature %v, SHA-256 %x\n", sum(now)/(width*height), digest(t, now)))
}

func checkKmeans(t *testing.T, output string) {
	points := slices.Collect(slices.Chunk(tabulate(60_000, datagen.Uniform[float64](1)), 3))
	centres := slices.Concat(points[:5]...)
	for range 25 {
		var columns [15][]float64
		for _, p := range points {
			distances := tabulate(5, func(c int) float64 {
				x, y, z := p[0]-centres[3*c], p[1]-centres[3*c+1], p[2]-centres[3*c+2]
				return float64(x*x) + float64(y*y) + float64(z*z)
			})
			c := slices.Index(distances, slices.Min(distances))
			for d, x := range p {
				columns[3*c+d] = append(columns[3*c+d], x)
			}
		}
		centres = tabulate(15, func(i int) float64 { return sum(columns[i]) / float64(len(columns[i])) })
	}
	equal(t, output, fmt.Sprintln(centres))
}

func checkDeposit(t *testing.T, output string) {
	const n, cells, enoughBits = 10_000, 256, 200
	random := datagen.Uniform[float64](1)
	positions := tabulate(n, func(i int) float64 { return cells * random(3*i) })
	velocities := tabulate(n, func(i int) float64 { return random(3*i + 1) })
	charges := tabulate(n, func(i int) float64 { return random(3*i + 2) })
	var density []float64
	for range 20 {
		exact := tabulate(cells, func(int) *big.Float { return new(big.Float).SetPrec(enoughBits) })
		for i, x := range positions {
			x = math.Mod(math.Mod(x, cells)+cells, cells)
			here, next, past := exact[int(x)], exact[(int(x)+1)%cells], x-math.Floor(x)
			here.Add(here, big.NewFloat(charges[i]*(1-past)))
			next.Add(next, big.NewFloat(charges[i]*past))
			positions[i] = x
		}
		density = tabulate(cells, func(c int) float64 {
			rounded, _ := exact[c].Float64()
			return rounded
		})
		for i, x := range positions {
			velocities[i] += float64(0.001 * charges[i] * (density[int(x)] - density[(int(x)+1)%cells]))
			positions[i] += velocities[i]
		}
	}
	equal(t, output, fmt.Sprintln("sum of squared densities", sum(tabulate(cells, func(c int) float64 { return density[c] * density[c] }))))
}

func checkService(t *testing.T, output string) { equal(t, output, roundLine(0)+roundLine(1)) }

func roundLine(round int) string {
	return fmt.Sprintf("round %d: %v\n", round, sum(tabulate(100_000, datagen.Wide[float64](uint64(round)))))
}

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func sum(values []float64) float64 {
	return reference.Fold(values, func(left, right float64) float64 { return left + right })
}

func digest[T uint32 | float64](t *testing.T, values []T) []byte {
	hash := sha256.New()
	must(t, binary.Write(hash, binary.LittleEndian, values))
	return hash.Sum(nil)
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
