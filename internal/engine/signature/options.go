package signature

import (
	"strings"
)

// Options are a call's options, as bits. The values travel and never change.
type Options uint8

// The options. The low bits hold a Level.
const (
	levelBits Options = 7
	Exclusive Options = 1 << (2 + iota)
	InMySync
	OutMySync
	levelGiven
	Accumulate
)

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

func (o Options) String() string {
	names := []string{o.Level().String()}
	for i, name := range []string{"Exclusive", "InMySync", "OutMySync"} {
		if o.Has(Exclusive << i) {
			names = append(names, name)
		}
	}
	if o.Has(Accumulate) {
		names = append(names, "Accumulate")
	}
	return strings.Join(names, "+")
}
