package bench

import "github.com/rankfold/rankfold/collective"

func indexCollectives[T collective.Real]() []Collective { return nil }
