package mesh

import (
	"github.com/rankfold/rankfold/internal/job"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/transport/reliable"
	"github.com/rankfold/rankfold/internal/tuning"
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
	"tuning.LeastHelp":      tuning.LeastHelp,
	"tuning.LeastRegion":    tuning.LeastRegion,
	"tuning.NATSBurst":      tuning.NATSBurst,
	"tuning.NATSEarly":      tuning.NATSEarly,
	"tuning.NATSFrame":      tuning.NATSFrame,
	"tuning.NATSLanes":      tuning.NATSLanes,
	"tuning.NATSMessage":    tuning.NATSMessage,
	"tuning.PoolStage":      tuning.PoolStage,
	"tuning.PooledRows":     tuning.PooledRows,
	"tuning.RideMost":       tuning.RideMost,
	"tuning.RidePerRank":    tuning.RidePerRank,
	"tuning.SharedBurst":    tuning.SharedBurst,
	"tuning.SharedFrame":    tuning.SharedFrame,
	"tuning.SharedLanes":    tuning.SharedLanes,
}
