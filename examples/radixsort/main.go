// Radixsort sorts a shared array of shuffled keys, one byte at a time from the lowest. In each pass,
// prefix sums tell every key its place, and one all-to-all takes it to the rank that holds that place.
//
//	go run ./examples/radixsort -n 4
package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/datagen"
	"github.com/rankfold/rankfold/launch"
)

var (
	count        = flag.Int("count", 1_000_000, "number of `keys`")
	multiplicity = flag.Int("multiplicity", 3, "`times` that each key appears")
)

func main() {
	launch.Main()
	if err := collective.Run(context.Background(), run); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, team *collective.Team) error {
	shuffled, err := datagen.Keys[uint32](1, *count, *multiplicity)
	if err != nil {
		return err
	}
	keys, err := collective.Generate(ctx, team, *count, shuffled)
	if err != nil {
		return err
	}
	if err := radixSort(ctx, keys); err != nil {
		return err
	}

	// The keys are the whole numbers from 0 up, so each rank knows what it should now hold.
	right := true
	for i, key := range keys.Local() {
		right = right && int(key) == keys.GlobalIndex(i) / *multiplicity
	}
	if right, err = collective.All(ctx, team, right); err != nil {
		return err
	}
	if !right {
		return errors.New("the keys are out of order")
	}
	if team.Rank() == 0 {
		return printDigest(ctx, keys)
	}
	return nil
}

func printDigest(ctx context.Context, keys *collective.Array[uint32]) error {
	all := make([]uint32, keys.Len())
	if err := keys.Get(ctx, all, 0); err != nil {
		return err
	}
	raw, err := binary.Append(nil, binary.LittleEndian, all)
	if err == nil {
		fmt.Printf("sorted %d keys, SHA-256 %x\n", len(all), sha256.Sum256(raw))
	}
	return err
}
