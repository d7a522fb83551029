// IS is the NAS benchmark of that name. Ten times over, it changes two of many small integer keys and
// finds every key's place in the sorted order. Then it puts the keys there:
//
//	go run ./examples/nas/is -n 4 -class A
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/examples/nas/internal/nas"
)

type problem struct {
	count, limit int // there are count keys, from 0 to below limit
	samples      []sample
}

// A sample is a published result: in iteration i, the key at index has the place first + (i-1)·drift.
// Those of classes W and A are the ones that NASA distributes with its own programs.
type sample struct{ index, first, drift int }

var classes = map[string]problem{
	"S": {1 << 16, 1 << 11, []sample{{48427, 1, 1}, {17148, 19, 1}, {23627, 347, 1}, {62548, 64916, -1}, {4431, 65462, -1}}},
	"W": {1 << 20, 1 << 16, []sample{{357773, 1248, 1}, {934767, 11697, 1}, {875723, 1039986, -1}, {898999, 1043895, -1}, {404505, 1048017, -1}}},
	"A": {1 << 23, 1 << 19, []sample{{2112377, 104, 1}, {662041, 17523, 1}, {5336171, 123928, 1}, {3642833, 8288932, -1}, {4250760, 8388264, -1}}},
}

const iterations = 10

type array = *collective.Array[int]

func main() { nas.Main(classes, sortKeys) }

func sortKeys(ctx context.Context, team *collective.Team, p problem) error {
	keys, err := generate(ctx, team, p)
	if err != nil {
		return err
	}
	places, err := collective.NewLike(ctx, keys)
	if err != nil {
		return err
	}
	smaller, err := collective.NewArray[int](ctx, team, p.limit)
	if err != nil {
		return err
	}
	for i := 1; i <= iterations; i++ {
		set(keys, i, i)
		set(keys, i+iterations, p.limit-i)
		if err := findPlaces(ctx, places, smaller, keys); err != nil {
			return err
		}
		if err := verifySamples(ctx, places, p.samples, i); err != nil {
			return err
		}
	}
	sorted, err := arrange(ctx, keys, smaller)
	if err != nil {
		return err
	}
	checksum, err := collective.Dot(ctx, sorted, keys) // it depends on the order of both
	if err != nil {
		return err
	}
	nas.Println(team, "checksum", checksum)
	return verifyOrder(ctx, sorted, keys)
}

// generate returns keys that crowd around the middle of their range: each is a mean of four random numbers.
func generate(ctx context.Context, team *collective.Team, p problem) (array, error) {
	lo, _ := collective.Share(p.count, team.Rank(), team.Size())
	random := nas.RandomAfter(4 * lo)
	return collective.Generate(ctx, team, p.count, func(int) int {
		return int(float64(p.limit/4) * (random.Next() + random.Next() + random.Next() + random.Next()))
	})
}

// set has the owner of a[i] set it.
func set(a array, i, value int) {
	if owner, local := a.Locate(i); owner == a.Team().Rank() {
		a.Local()[local] = value
	}
}

// verifySamples prints the samples' places in an iteration, and compares them with the published ones.
func verifySamples(ctx context.Context, places array, samples []sample, iteration int) error {
	var index, want []int
	for _, s := range samples {
		index = append(index, s.index)
		want = append(want, s.first+(iteration-1)*s.drift)
	}
	got := make([]int, len(index))
	if err := places.GetIndexed(ctx, got, index); err != nil {
		return err
	}
	nas.Println(places.Team(), "places", got)
	if !slices.Equal(got, want) {
		return fmt.Errorf("verification failed: got the places %v, and the published ones are %v", got, want)
	}
	return nil
}

// verifyOrder requires sorted to be what the library's own Sort makes of the keys.
func verifyOrder(ctx context.Context, sorted, keys array) error {
	if err := collective.Sort(ctx, keys); err != nil {
		return err
	}
	same, err := collective.All(ctx, keys.Team(), slices.Equal(sorted.Local(), keys.Local()))
	if err == nil && !same {
		return errors.New("verification failed: the keys are out of order, or not the ones that were given")
	}
	return err
}
