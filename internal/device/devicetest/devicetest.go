// Package devicetest is the suite that every device.Device passes. It takes its answers
// from the specification's vectors and from spec/reference.
package devicetest

import (
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/device"
)

// A Subject is the device under test and the operators that it runs.
type Subject struct {
	// Host returns a new CPU device. It is the one tested, unless GPU is set.
	Host func() device.Device
	// GPU, if set, makes the devices under test, each over a Host, and their memory.
	GPU device.GPU
	// Builtin returns an operator, or nil if the combination is undefined.
	Builtin func(kind op.Kind, t op.Type, form op.Form, order op.Order) *op.Op
	// Counted and Centered return the operators of those forms.
	Counted  func(kind op.Kind, t op.Type) *op.Op
	Centered func(kind op.Kind, t op.Type, center float64) *op.Op
	// Func returns the operator of a user's function.
	Func func(f func(left, right Record) Record, order op.Order) *op.Op
}

// Run checks every promise of package device, each in a subtest. It counts allocations,
// so it must not run in a parallel test. With -short it tries fewer and smaller inputs.
func Run(t *testing.T, s Subject) {
	for _, test := range []struct {
		name string
		run  func(*rig)
	}{
		{"Copy", testCopy},
		{"CopyBlocks", testCopyBlocks},
		{"WrongSizes", testWrongSizes},
		{"Arithmetic", testArithmetic},
		{"Vectors", testVectors},
		{"PublicVectors", testPublicVectors},
		{"Lengths", testLengths},
		{"Needles", testNeedles},
		{"Pieces", testPieces},
		{"FarLeaves", testFarLeaves},
		{"Long", testLong},
		{"ExactSum", testExactSum},
		{"FixedFold", testFixedFold},
		{"FixedScan", testFixedScan},
		{"Rows", testRows},
		{"TotalRows", testTotalRows},
		{"Segments", testSegments},
		{"LongSegments", testLongSegments},
		{"SegmentsOfRows", testSegmentsOfRows},
		{"Combine", testCombine},
		{"Sort", testSort},
		{"SortSizes", testSortSizes},
		{"Moments", testMoments},
		{"Selector", testSelector},
		{"Indexer", testIndexer},
		{"Transpose", testTranspose},
		{"Convert", testConvert},
		{"ExactColumns", testExactColumns},
		{"Tally", testTally},
		{"ExactTally", testExactTally},
		{"LongTally", testLongTally},
		{"BadTally", testBadTally},
		{"InOrder", testInOrder},
		{"Concurrent", testConcurrent},
		{"Scratch", testScratch},
		{"GPUMemory", testGPUMemory},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newRig(t, s)) })
	}
}

// pick returns full, or short under -short.
func pick[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}
