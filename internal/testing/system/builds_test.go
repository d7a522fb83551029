package system

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Rules: WIRE-5.
func TestARankBuiltWithOtherConstantsIsRefusedByName(t *testing.T) {
	ours := fmt.Sprint("tuning.SharedFrame=", tuning.SharedFrame)
	for theirs, want := range map[string]string{
		"tuning.SharedFrame=4096": "rank 1 was built with tuning.SharedFrame=4096, and rank 0 with " + ours,
		"":                        "rank 1 was built with no tuning.SharedFrame, and rank 0 with " + ours,
		ours + " tuning.Tithe=10": "rank 1 was built with tuning.Tithe=10, and rank 0 with no tuning.Tithe",
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(0)
			n.tap = func(from int, subject string, data []byte) []byte {
				var hello map[string]any
				if from != 1 || !strings.HasSuffix(subject, ".hello") || msgpack.Unmarshal(data, &hello) != nil {
					return data
				}
				hello["constants"] = strings.Replace(fmt.Sprint(hello["constants"]), ours, theirs, 1)
				changed, _ := msgpack.Marshal(hello) // it was just decoded
				return changed
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			errs := together(2, func(rank int) error {
				m, err := n.join(ctx, rank, 2)
				if err == nil {
					m.Network.Close(ctx, true)
				}
				return err
			})
			reportOf(errs[0]).expect(t, context.DeadlineExceeded, []int{1}, want)
			reportOf(errs[1]).expect(t, collective.ErrMismatch, []int{1}, want)
		})
	}
}
