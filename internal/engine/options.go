package engine

import (
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/fault"
)

// An Option is what the public option types are made of.
type Option struct {
	options  signature.Options
	hasWidth bool
	width    int
}

// optionLike is the public option types.
type optionLike interface {
	~struct {
		options  signature.Options
		hasWidth bool
		width    int
	}
}

// OptionOf wraps options.
func OptionOf(options signature.Options) Option { return Option{options: options} }

// Width returns the option for rows of that many elements.
func Width(width int) Option { return Option{hasWidth: true, width: width} }

// Merge joins the options of a call that has no indices. Of several levels, the last counts. A Width
// becomes Accumulate, since such a call refuses the two alike.
func Merge[O optionLike](list []O) (all signature.Options) {
	for _, o := range list {
		all = all.With(Option(o).options)
		if Option(o).hasWidth {
			all |= signature.Accumulate
		}
	}
	return all
}

// MergeAll joins the options of a call that may take a Width, of which the last counts.
func MergeAll[O optionLike](list []O) Option {
	all := Option{width: 1}
	for _, o := range list {
		all.options = all.options.With(Option(o).options)
		if Option(o).hasWidth {
			all.hasWidth, all.width = true, Option(o).width
		}
	}
	return all
}

var (
	errNotAPrefix = fault.Invalid("Exclusive is an option of prefixes only")
	errNotByIndex = fault.Invalid("Width and Accumulate are options of the calls by index only, and Width also of NewPlan and Transpose")
)

// checkOptions refuses those that only other kinds of call take.
func checkOptions(options signature.Options, prefix bool) error {
	switch {
	case options.Has(signature.Exclusive) && !prefix:
		return errNotAPrefix
	case options.Has(signature.Accumulate):
		return errNotByIndex
	}
	return nil
}
