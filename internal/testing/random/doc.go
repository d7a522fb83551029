// Package random tests package collective with seeded random programs. It holds only tests.
//
// A seed becomes a program before any rank starts. As each step is drawn, a serial model works
// out what the step must give on every rank, and which of the planted faults can reach it. The
// ranks then run the program. Each call must give the model's bits, or an error that one of those
// faults explains, and no slice may change once its call has returned. No call has a deadline
// unless one is planted, so a wait that nothing ends is caught by the watchdog.
//
//	go test ./internal/testing/random                       a few hundred programs
//	go test ./internal/testing/random -seeds 17 -count 100  one program, under many schedules
//	go test ./internal/testing/random -seeds 5000-9999      a range, as RANKFOLD_TEST_LONG=1 runs 0-1999
//
// The seed also chooses the transport, or real processes. A failure lists its program.
//
// # Adding a call
//
// Write a function that draws the arguments, computes the result serially, and returns the step
// that makes the call and compares; broadcast in moves_test.go is the shortest. Then give it a row
// in table_test.go. Teams, goroutines, faults and the watch on slices come by themselves.
//
// # Reading on
//
// program_test.go draws a program, and run_test.go runs and judges one rank of it.
// faults_test.go says what each fault may do, and claims_test.go keeps programs free of races.
package random
