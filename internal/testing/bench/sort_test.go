package bench

import (
	"testing"
	"time"
)

func TestSortsOfEveryType(t *testing.T) {
	for typ := range byType {
		config := sums("sort-by-key")
		config.Type = typ
		wantRight(t, nil, config, 2, 5000)
	}
}

func TestEachSortGetsAShuffledInput(t *testing.T) {
	const count = 5000
	wrong := countWrong(t, nil, sums("sort-by-key"), 2, count, func(trial *trial, right call) call {
		trial.ok(trial.restore())
		trial.ok(right())
		return func() error { return nil }
	})
	if wrong < 2*count*99/100 {
		t.Errorf("only %d keys and values are out of place", wrong)
	}
}

func TestRestoringIsNotTimed(t *testing.T) {
	const pause = 20 * time.Millisecond
	fresh := false
	restore := func() error {
		time.Sleep(pause)
		fresh = true
		return nil
	}
	call := func() error {
		if !fresh {
			t.Error("a call has had no input of its own")
		}
		fresh = false
		return nil
	}
	timing, err := timeBatch(restore, call, 4, func(mine float64) (float64, error) { return mine, nil })
	if err != nil || timing.Seconds >= pause.Seconds() {
		t.Errorf("got %+v, %v", timing, err)
	}
}
