package engine

import "github.com/rankfold/rankfold/internal/engine/signature"

// An Option is what the public option types are made of. Which call takes which is in package signature.
type Option struct {
	options signature.Options
	width   int
}

// optionLike is the public option types.
type optionLike interface {
	~struct {
		options signature.Options
		width   int
	}
}

// OptionOf wraps options.
func OptionOf(options signature.Options) Option { return Option{options: options} }

// Width returns the option for rows of that many elements.
func Width(width int) Option { return Option{signature.Width, width} }

// Merge joins the options of a call that takes no Width. Of several levels, the last counts.
func Merge[O optionLike](list []O) (all signature.Options) {
	for _, o := range list {
		all = all.With(Option(o).options)
	}
	return all
}

// MergeAll joins the options of a call that may take a Width, of which the last counts.
func MergeAll[O optionLike](list []O) Option {
	all := Option{Merge(list), 1}
	for _, o := range list {
		if Option(o).options.Has(signature.Width) {
			all.width = Option(o).width
		}
	}
	return all
}

var errUnknownLevel = unsupported("Require was given an unknown level")

// checkOptions is for the calls whose arithmetic may depend on the level. The others need only Kind.Check.
func checkOptions(call signature.Kind, options signature.Options) error {
	if options.Level() >= signature.UnknownLevel {
		return errUnknownLevel
	}
	return call.Check(options)
}
