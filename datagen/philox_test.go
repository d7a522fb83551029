package datagen

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

// Rules: DATA-2.
func TestPhiloxKnownAnswers(t *testing.T) {
	type answer struct {
		Gen            string
		Rounds         int
		Ctr, Key, Want []string
	}
	pair := func(words []string) uint64 {
		v, err := strconv.ParseUint(words[1]+words[0], 16, 64)
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	checked := 0
	for _, c := range shareddata.Cases[answer](t, "vectors/philox_kat.json") {
		if fmt.Sprint(c.Gen, "-", c.Rounds) != "philox4x32-10" {
			continue
		}
		checked++
		if low, high := philox(pair(c.Ctr), pair(c.Ctr[2:]), pair(c.Key)); low != pair(c.Want) || high != pair(c.Want[2:]) {
			t.Errorf("counter %v, key %v: got %016x %016x, want %v", c.Ctr, c.Key, low, high, c.Want)
		}
	}
	if checked != 3 {
		t.Errorf("checked %d answers, want 3", checked)
	}
}
