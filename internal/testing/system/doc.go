// Package system holds the tests of the whole runtime under faults: ranks as real
// processes on real NATS servers and in network namespaces, a simulation on a fake clock,
// and fuzzing of a live rank. It has no code of its own.
//
// The tests assert outcomes, under generous limits. BenchmarkDeath measures how soon a
// death is named. Tests that need namespaces or another user run only as root.
package system
