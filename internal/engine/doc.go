// Package engine runs collective calls. It sees elements as bytes, memory as spans and peers as
// lanes, so each algorithm is written once for every type, device and transport.
//
// Start with call.go, the life of a call, and choose.go, which names the algorithms and picks
// among them. The other files go by what they work on:
//
//	team*                    teams: making, closing and breaking them, and barriers
//	array*                   shared arrays: making them, one-sided access, folds and prefixes
//	columns*, accumulator*   reductions across ranks, element by element
//	move*, transpose*        calls that only move data
//	segments*, index*, bykey many folds at once
//	sort*                    sorts
//	moments, quantiles*      statistics
//	steps*                   what calls of several collective steps are made of
//	plan*, lock, messages    irregular access
//
// The packages below have one job each: signature is what ranks must agree on, exchange is how
// they talk, gpushare lets them work in each other's GPU memory, rma serves one-sided access, mail
// carries messages, and trace records calls.
package engine
