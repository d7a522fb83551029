package fold

import (
	"math/bits"

	"github.com/rankfold/rankfold/internal/tuning"
)

// isShort reports whether plain Go is quicker for x than fetching a device. A NaN that it gives
// still goes to the device, which knows the rules.
func isShort[T any](x []T) bool { return 0 < len(x) && len(x) <= tuning.ShortFoldLen }

// shortSum is the tree's sum of at least one value.
func shortSum[T Number](x []T) T {
	switch len(x) {
	case 1:
		return x[0]
	case 2:
		return x[0] + x[1]
	case 3:
		return (x[0] + x[1]) + x[2]
	case 4:
		return sum4(x)
	case 8:
		return sum4(x) + sum4(x[4:])
	case 16:
		return (sum4(x) + sum4(x[4:])) + (sum4(x[8:]) + sum4(x[12:]))
	}
	split := 1 << (bits.Len(uint(len(x)-1)) - 1)
	return shortSum(x[:split]) + shortSum(x[split:])
}

func sum4[T Number](x []T) T { return (x[0] + x[1]) + (x[2] + x[3]) }
