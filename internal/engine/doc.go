// Package engine runs collective calls. It sees elements as bytes, memory as spans and peers as
// lanes, so each algorithm is written once for every type, device and transport.
//
// Start with call.go, the life of a call, and choose.go, which names the algorithms and picks
// among them. The other files go by what they work on:
//
//	team*     teams: making, closing and breaking them, and barriers
//	array*    shared arrays: making them, one-sided access, folds and prefixes
//	columns*  reductions across ranks, element by element
//	move*     calls that only move data
//
// The packages below have one job each: signature is what ranks must agree on, exchange is how
// they talk, gpushare lets them work in each other's GPU memory, rma serves one-sided access, and
// trace records calls.
package engine
