package bench

import (
	"runtime"
	"slices"
	"time"
)

// The method of timing. bench/peers/mpi.c has the same numbers.
const (
	batchSeconds           = 0.004 // a batch lasts at least this long
	warmSeconds            = 0.1   // for heaps to reach their size, and ranks a core each
	totalSeconds           = 0.25  // slow calls get fewer batches, to end in about this time
	minBatches, maxBatches = 3, 11
)

// A Timing is the cost of one call, on the rank where it is highest.
type Timing struct {
	Seconds float64
	Allocs  float64 // on the heap, by the whole process
}

// Time warms call up, and returns the median over batches of the slowest rank's mean.
// All ranks call it together; largest gives each the largest of their values.
func Time(call func() error, largest func(float64) (float64, error)) (Timing, error) {
	return TimeAfter(nil, call, largest)
}

// TimeAfter is Time for a call that uses up its input. Unless restore is nil, it comes before each call,
// and is not timed.
func TimeAfter(restore, call func() error, largest func(float64) (float64, error)) (Timing, error) {
	// Warm up while doubling the batch. It must be long enough twice running, since
	// once may be a cold start or a lost time slice.
	calls, seconds := 1, 0.0
	for long, warm := 0, 0.0; long < 2 || warm < warmSeconds; warm += seconds {
		timing, err := timeBatch(restore, call, calls, largest)
		if err != nil {
			return Timing{}, err
		}
		seconds = timing.Seconds * float64(calls)
		if seconds >= batchSeconds {
			long++
		} else {
			calls, long = 2*calls, 0
		}
	}
	var times, allocs []float64
	for range min(max(int(totalSeconds/seconds)|1, minBatches), maxBatches) {
		timing, err := timeBatch(restore, call, calls, largest)
		if err != nil {
			return Timing{}, err
		}
		times, allocs = append(times, timing.Seconds), append(allocs, timing.Allocs)
	}
	most, err := largest(Median(allocs))
	return Timing{Median(times), most}, err
}

// timeBatch returns the slowest rank's mean time, and this rank's mean allocations.
func timeBatch(restore, call func() error, calls int, largest func(float64) (float64, error)) (Timing, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before) // it stops the world, so the ranks meet after it
	if _, err := largest(0); err != nil {
		return Timing{}, err
	}
	start := time.Now()
	for range calls {
		if restore != nil {
			paused := time.Now()
			if err := restore(); err != nil {
				return Timing{}, err
			}
			start = start.Add(time.Since(paused))
		}
		if err := call(); err != nil {
			return Timing{}, err
		}
	}
	seconds, err := largest(time.Since(start).Seconds())
	runtime.ReadMemStats(&after)
	return Timing{seconds / float64(calls), float64(after.Mallocs-before.Mallocs) / float64(calls)}, err
}

// Median returns the median of values, of which there is at least one.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
