// Package collective runs reductions, prefix sums and data movement over the ranks of a
// parallel program. The same values in the same order give the same bits, on any number
// of ranks, in any layout, on CPU or GPU, over any transport.
//
// A program calls [Run], which joins the job that its environment describes, or
// [RunLocal], whose ranks are goroutines. Either gives each rank a [Team]. With it the
// ranks can:
//
//   - share an [Array], fold it with [AllReduce] and [PrefixReduce], and describe it with
//     [AllReduceMoments] and [Quantiles];
//   - fold many groups at once with [ReduceSegments], [ReduceByIndex] and [ReduceByKey], and
//     reorder an array with [Sort] and [Transpose];
//   - read and write any part of an array with [Array.Get], [Array.Put], [Atomic] and a [Plan],
//     and order those accesses with [Array.PutSignal] and a [Lock];
//   - combine slices element by element, as in MPI and NCCL, with [AllReduceEach] and its
//     relatives, or row by row with [AllReduceRows] and an [Accumulator];
//   - move data with [Broadcast], [Scatter], [Gather], [AllGather], [AllToAll], [Route] and
//     [Permute], or between two ranks with [Send] and [Recv].
//
// Package ongpu has these calls for GPU memory. Package fold has the same folds for one process,
// and package elastic lets a job outlive its ranks.
//
// [AllReduceEach], [AllReduceValue] and their relatives fold one value from each rank, so their
// results depend on the rank count. Those of calls on arrays, and of [AllReduceRows], do not.
// Arithmetic of your own, in a function for [AllReduceFunc] too, is the same on every machine only
// without fused multiply-add: write float64(a*b) + c. Go fuses on arm64 and with GOAMD64=v3, and
// within a product of complex128 values too.
//
// # Collective calls
//
// All ranks of a team make the same collective calls in the same order, one at a time. To
// overlap calls, use a goroutine and [Team.Dup]. Ranks that disagree get [ErrMismatch].
//
// A call waits for late ranks as long as its context allows. Any failure of a collective
// call breaks the team on all ranks: later calls return the first cause at once. Calls on
// different teams are not checked against each other: ranks that make them in different orders
// wait until a context ends.
//
// Only [Wrap] keeps a slice after its call has returned. Element types hold no pointers. Ranks
// compare them by the kinds and offsets of their fields, not by name.
//
// # Environment
//
// RANKFOLD_RANK, RANKFOLD_SIZE, RANKFOLD_JOB and RANKFOLD_NATS_URL place a process in a
// job; "rankfold run" and package launch set them. RANKFOLD_TRACE names a folder in which
// to record every call, and RANKFOLD_LOG a level from which to log to standard error.
package collective
