package engine

import "github.com/rankfold/rankfold/internal/engine/signature"

// An Option is what the public option types are made of.
type Option struct{ options signature.Options }

// OptionOf wraps options.
func OptionOf(options signature.Options) Option { return Option{options} }

// Merge joins options. Of several levels, the last counts.
func Merge[O ~struct{ options signature.Options }](list []O) (all signature.Options) {
	for _, o := range list {
		all = all.With(Option(o).options)
	}
	return all
}
