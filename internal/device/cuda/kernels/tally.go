package kernels

import (
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// TallyFile is the file of the kernels that work on tables.
const TallyFile = "tally"

// TallyValues is the most values in one launch of a tally, unless they are one row.
const TallyValues = 1 << 30

// TallyName returns the kernel that takes TallyArgs for an operator, and the constants that make it that operator.
func TallyName(kind op.Kind, t op.Type) (string, Mode) {
	algebra, mode := algebraOf(Fold, kind, t)
	if algebra == "extremum" && t.Size() >= 4 {
		t = bitsOf(t)
	}
	return "tally_" + algebra + "_" + formatNames[t], mode
}

// SurveyName returns the kernel that takes SurveyArgs for a type of float.
func SurveyName(t op.Type) string { return "survey_" + formatNames[t] }

// RoundName returns the kernel that takes RoundArgs for a type of float.
func RoundName(t op.Type) string { return "round_" + formatNames[t] }

// A Scale is a device.Scale as kernels take it.
type Scale struct {
	phase, limbs    uint32
	limbAt, placeOf [device.MaxPlaces]uint8
}

// ScaleOf converts s.
func ScaleOf(s *device.Scale) Scale {
	return Scale{uint32(s.Phase), uint32(s.Limbs), s.LimbAt, s.PlaceOf}
}

// TallyArgs asks for values to be folded into a window of a table's rows.
type TallyArgs struct {
	Mode
	Scale
	Table, Index, Values, OutOfRange          uint64
	Count, Each, Width, WideIndex             uint32
	Rows, WindowStart, WindowRows, CacheSlots uint32
}

// CacheSlotBytes is the shared memory that a block of a tally needs for each slot of its cache.
const CacheSlotBytes = 12

// SurveyArgs asks for the exponents of values to be marked.
type SurveyArgs struct{ Values, Seen, Count uint64 }

// RoundArgs asks for the results of tables of ExactSum.
type RoundArgs struct {
	Scale
	Dst, Tables                      uint64
	Cells, TableCount, Accumulate, _ uint32
}
