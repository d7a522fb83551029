package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

func segmentRows() (groups []group) {
	onCPUs := work{place: onCPU, ranks: 2, collective: "reduce-segments", typ: "float64", bytes: 256 * mib}
	for _, length := range []string{"8", "12", "33", "100", "4096", "1048576"} {
		equal := onCPUs.with("length", length)
		given := equal.with("offsets", "true")
		groups = append(groups, group{equal.against(1, loopForEachSegment(equal))}, group{given.against(1, loopForEachSegment(given))})
	}
	onOneGPU := work{place: onGPU, ranks: 1, collective: "reduce-segments", typ: "float32", bytes: gib}
	for _, c := range []struct {
		length     string
		fold, scan float64
	}{{"8", 1, 0.9}, {"100", 1, 0.9}, {"4096", 1.1, 0.9}, {"1048576", 1.1, 0.9}, {"67108864", 1, 0.9}, {"ragged", 1, 1}} {
		fold := onOneGPU.with("length", c.length)
		scan := fold.of("prefix-reduce-segments")
		groups = append(groups,
			group{fold.against(c.fold, cubSegments("segmented-sum", fold), cubSegments("reduce-by-key", fold))},
			group{scan.against(c.scan, cubSegments("scan-by-key", scan))})
	}
	return groups
}

// cubSegments times one of CUB's calls on w's segments, with peers/segments.cu.
func cubSegments(call string, w work) probe {
	return probe{key: "CUB " + call + w.name(), label: "CUB " + call, run: func(m *machine) (sample, error) {
		driver, err := m.buildCUDA("segments.cu")
		if err != nil {
			return sample{}, err
		}
		return m.printedTime(driver, call, strconv.Itoa(w.bytes), w.flags["length"])
	}}
}

// loopForEachSegment times ranks that each sum their own segments from left to right, and then meet. They
// read offsets if w does, but do not check them.
func loopForEachSegment(w work) probe {
	return probe{key: "loop " + w.name(), label: "a plain loop", run: func(m *machine) (sample, error) {
		return m.printedTime(m.rankfold, "run", "-n", strconv.Itoa(w.ranks), "--", m.self, childCommand, "segment-loop", strconv.Itoa(w.bytes),
			w.flags["length"], strconv.FormatBool(w.flags["offsets"] != ""))
	}}
}

func runSegmentLoop(bytes int, lengthText string, readsOffsets bool) error {
	length, err := strconv.Atoi(lengthText)
	if err != nil || length < 1 {
		return fmt.Errorf("%q is no length", lengthText)
	}
	return collective.Run(context.Background(), func(ctx context.Context, team *collective.Team) error {
		a, err := collective.Generate(ctx, team, bytes/8, datagen.Uniform[float64](1))
		if err != nil {
			return err
		}
		x, sums := a.Local(), make([]float64, len(a.Local())/length)
		offsets := make([]int32, len(sums)+1)
		for j := range offsets {
			offsets[j] = int32(j * length)
		}
		call := func() error {
			if readsOffsets {
				sumBetween(sums, x, offsets)
			} else {
				sumEach(sums, x, length)
			}
			return team.Barrier(ctx)
		}
		timing, err := bench.Time(call, func(v float64) (float64, error) { return collective.AllReduceValue(ctx, team, v, collective.Max) })
		if err == nil && team.Rank() == 0 {
			fmt.Println(timing.Seconds * 1e6)
		}
		return err
	})
}

func sumEach(sums, x []float64, length int) {
	for j := range sums {
		sum := 0.0
		for _, v := range x[j*length:][:length] {
			sum += v
		}
		sums[j] = sum
	}
}

func sumBetween(sums, x []float64, offsets []int32) {
	for j := range sums {
		sum := 0.0
		for _, v := range x[offsets[j]:offsets[j+1]] {
			sum += v
		}
		sums[j] = sum
	}
}
