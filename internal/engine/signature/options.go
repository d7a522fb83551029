package signature

import (
	"strings"

	"github.com/rankfold/rankfold/internal/fault"
)

// Options are a call's options, as bits. Those of the low byte travel, and never change.
type Options uint16

// The options. The low bits hold a Level.
const (
	levelBits Options = 7
	Exclusive Options = 1 << (2 + iota)
	InMySync
	OutMySync
	IgnoreNaN
	Accumulate
	Width // the width itself travels in the root
	levelGiven

	// usual are those that nearly every call with options takes, even where they change nothing.
	usual = levelBits | InMySync | OutMySync
)

// named has the options from Exclusive on, and what to tell a call that does not take one.
var named = [...]struct{ name, hint string }{
	{"Exclusive", ": it is for prefixes only"},
	{"InMySync", ""},
	{"OutMySync", ""},
	{"IgnoreNaN", ": it is for AllReduceMoments and Quantiles only, and folds have operators such as SumIgnoreNaN"},
	{"Accumulate", ": it is for calls by index only"},
	{"Width", ""},
}

// takes says which options each kind of call takes.
var takes = [len(kinds)]Options{
	Copy:                 usual,
	AllReduce:            usual,
	AllReduceLoc:         usual,
	Dot:                  usual,
	PrefixReduce:         usual | Exclusive,
	AllReduceValue:       usual,
	AllReduceEach:        usual,
	PrefixReduceEach:     usual | Exclusive,
	ReduceEach:           usual,
	ReduceScatter:        usual,
	AllReduceRows:        usual,
	ReduceSegments:       usual,
	PrefixReduceSegments: usual | Exclusive,
	ReduceByIndex:        usual | Width | Accumulate,
	CountByIndex:         usual | Accumulate,
	ReduceByKey:          usual | Width,
	Sort:                 usual,
	SortByKey:            usual,
	NewPlan:              Width,
	Fetch:                usual,
	Transpose:            usual | Width,
	AllReduceAccumulator: usual,
	AllReduceMoments:     usual | IgnoreNaN,
	Quantiles:            usual | IgnoreNaN,
}

// IsPrefix reports whether calls of this kind compute prefixes.
func (k Kind) IsPrefix() bool { return takes[k].Has(Exclusive) }

// Check refuses the options that calls of this kind do not take.
func (k Kind) Check(o Options) error {
	if o&^takes[k] == 0 {
		return nil
	}
	return k.refuse(o)
}

func (k Kind) refuse(o Options) error {
	for i, option := range named {
		if (o &^ takes[k]).Has(Exclusive << i) {
			return fault.Invalid("%s is no option of %v%s", option.name, k, option.hint)
		}
	}
	return fault.Invalid("Require is no option of %v", k)
}

// A Level is the least reproducibility that a caller needs.
type Level uint8

// The levels, strongest first.
const (
	AnyLayout Level = iota
	GPUToGPU
	RunToRun
	NotGuaranteed
	UnknownLevel
)

func (l Level) String() string {
	return [...]string{"AnyLayout", "GPUToGPU", "RunToRun", "NotGuaranteed", "an unknown level"}[min(l, UnknownLevel)]
}

// Require returns the option for a level.
func Require(l Level) Options { return levelGiven | Options(min(l, UnknownLevel)) }

// With adds further options. Of two levels, the later counts.
func (o Options) With(more Options) Options {
	if more&levelGiven != 0 {
		o &^= levelBits
	}
	return o | more&^levelGiven
}

// Has reports whether an option other than a level is set.
func (o Options) Has(option Options) bool { return o&option != 0 }

// Level returns the level that was required.
func (o Options) Level() Level { return Level(o & levelBits) }

// SentOptions are the options in a signature.
type SentOptions uint8

// Sent returns the options that travel.
func (o Options) Sent() SentOptions { return SentOptions(o) }

// Has reports whether an option other than a level is set.
func (s SentOptions) Has(option Options) bool { return Options(s).Has(option) }

func (s SentOptions) String() string {
	names := []string{Options(s).Level().String()}
	for i, option := range named {
		if s.Has(Exclusive << i) {
			names = append(names, option.name)
		}
	}
	return strings.Join(names, "+")
}
