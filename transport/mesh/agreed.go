package mesh

import (
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/transport/internal/reliable"
)

// agreed holds the constants from which each rank works out alone what another will send or do.
// Rank 0 refuses a rank that was built with others. A test holds this list to the source of these
// packages, so a threshold that two ranks must share belongs in package tuning, and nowhere else.
var agreed = job.Constants{
	"lane.Depth":            lane.Depth,
	"lane.MinFrame":         lane.MinFrame,
	"lane.Slots":            lane.Slots,
	"reliable.HeaderSize":   reliable.HeaderSize,
	"reliable.Window":       reliable.Window,
	"tuning.LargeBlock":     tuning.LargeBlock,
	"tuning.LeastBorrowing": tuning.LeastBorrowing,
	"tuning.LeastBalanced":  tuning.LeastBalanced,
	"tuning.LeastRegion":    tuning.LeastRegion,
	"tuning.NetworkEager":   tuning.NetworkEager,
	"tuning.NATSEarly":      tuning.NATSEarly,
	"tuning.NATSFrame":      tuning.NATSFrame,
	"tuning.NATSLanes":      tuning.NATSLanes,
	"tuning.NATSMessage":    tuning.NATSMessage,
	"tuning.GPUSharedStage": tuning.GPUSharedStage,
	"tuning.GPUSharedRows":  tuning.GPUSharedRows,
	"tuning.EagerMost":      tuning.EagerMost,
	"tuning.EagerPerRank":   tuning.EagerPerRank,
	"tuning.SharedEager":    tuning.SharedEager,
	"tuning.SharedFrame":    tuning.SharedFrame,
	"tuning.SharedLanes":    tuning.SharedLanes,

	"tuning.ExactBlock":           tuning.ExactBlock,
	"tuning.ExactWindow":          tuning.ExactWindow,
	"tuning.FixedCoverBytes":      tuning.FixedCoverBytes,
	"tuning.LeastSegmentWindow":   tuning.LeastSegmentWindow,
	"tuning.LeastSegmentsInPlace": tuning.LeastSegmentsInPlace,
	"tuning.MostSegmentWindow":    tuning.MostSegmentWindow,
	"tuning.StraddlerBytes":       tuning.StraddlerBytes,
	"tuning.DenseRows":            tuning.DenseRows,
	"tuning.PairsPerCover":        tuning.PairsPerCover,
	"tuning.SortCandidates":       tuning.SortCandidates,
	"tuning.TallyBytesPerValue":   tuning.TallyBytesPerValue,
	"tuning.TallyLeast":           tuning.TallyLeast,
	"tuning.TallyScratch":         tuning.TallyScratch,
	"tuning.TallyScratchFactor":   tuning.TallyScratchFactor,

	"tuning.SelectFew":       tuning.SelectFew,
	"tuning.SelectLeastBits": tuning.SelectLeastBits,
	"tuning.SelectMargin":    tuning.SelectMargin,
	"tuning.SelectSample":    tuning.SelectSample,

	"tuning.GPUTransposeWindow": tuning.GPUTransposeWindow,
	"tuning.LeastTransposeTile": tuning.LeastTransposeTile,
	"tuning.TransposeWindow":    tuning.TransposeWindow,
}
