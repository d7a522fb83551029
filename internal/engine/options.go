package engine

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
)

// A Level is the least reproducibility that a caller needs.
type Level uint8

// The levels, strongest first.
const (
	AnyLayout Level = iota
	GPUToGPU
	RunToRun
	NotGuaranteed
	unknownLevel
)

func (l Level) String() string {
	return [...]string{"AnyLayout", "GPUToGPU", "RunToRun", "NotGuaranteed", "an unknown level"}[min(l, unknownLevel)]
}

// Require returns the option for a level.
func Require(l Level) Options { return levelGiven | Options(min(l, unknownLevel)) }

// An Option is what the public option types are made of.
type Option struct{ options Options }

// OptionOf wraps options.
func OptionOf(options Options) Option { return Option{options} }

// Merge joins options. Of several levels, the last counts.
func Merge[O ~struct{ options Options }](list []O) Options {
	var all Options
	for _, o := range list {
		next := Option(o).options
		if next&levelGiven != 0 {
			all &^= levelBits
		}
		all |= next &^ levelGiven
	}
	return all
}

func (o Options) level() Level { return Level(o & levelBits) }

func (o Options) String() string {
	names := []string{o.level().String()}
	for i, name := range []string{"Exclusive", "InMySync", "OutMySync"} {
		if o&(Exclusive<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}
