package bench

import "github.com/rankfold/rankfold/collective"

func segmentCollectives[T collective.Real]() []Collective { return nil }
