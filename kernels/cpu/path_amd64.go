//go:build !purego

package cpu

import (
	"golang.org/x/sys/cpu"

	"github.com/rankfold/rankfold/internal/tuning"
)

// The assembly reads this.
var prefetchBytes int //nolint:unused // by Go code

func init() {
	const amd = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24 // AuthenticAMD
	isAMD := vendorPrefix() == amd
	prefetchBytes = tuning.FarPrefetchBytes
	if isAMD && !cpu.X86.HasAVX512F {
		prefetchBytes = tuning.NearPrefetchBytes
	}
	readsQuarters = isAMD && cpu.X86.HasAVX512F
}

// instructionSets returns what this processor can run, best last. Every processor with
// AVX2 and FMA also has the half-precision conversions.
func instructionSets() []instructionSet {
	sets, has := []instructionSet{plainGo}, &cpu.X86
	if !has.HasAVX2 || !has.HasFMA || !has.HasBMI1 {
		return sets
	}
	sets = append(sets, avx2())
	if has.HasAVX512F && has.HasAVX512DQ && has.HasAVX512BW && has.HasAVX512VL {
		sets = append(sets, avx512())
	}
	return sets
}
