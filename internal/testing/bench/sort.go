package bench

import "github.com/rankfold/rankfold/collective"

func sortCollectives[T collective.Real]() []Collective { return nil }
