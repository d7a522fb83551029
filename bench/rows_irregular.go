package main

// irregularRows compares messages, halos and indexed access with Open MPI on the same kind of path.
func irregularRows() (groups []group) {
	for _, path := range []struct {
		place string
		peer  mpiSetup
	}{{onCPU, openMPI}, {overTCP, openMPIOverTCP}} {
		versus := func(target float64, w work) group { return group{w.against(target, mpi(path.peer, w))} }
		pingPong := work{place: path.place, ranks: 2, collective: "ping-pong", typ: "float64"}
		groups = append(groups, versus(1.1, pingPong.sized(8)))
		for _, bytes := range []int{kib, 16 * kib, 64 * kib, mib, 16 * mib} {
			groups = append(groups, versus(1, pingPong.sized(bytes)))
		}
		for _, bytes := range []int{kib, 16 * kib, 128 * kib, mib} {
			groups = append(groups, versus(1.1, pingPong.of("fetch-relaxed").sized(bytes)))
		}
		groups = append(groups, versus(1, pingPong.of("get-indexed").sized(8<<22)))
	}
	get := work{place: overDelayedNATS, ranks: 2, collective: "get", typ: "float64", bytes: 8}
	return append(groups, group{get.of("concurrent-get").sized(64*8).against(2, rankfold(get).called("our one get"))})
}
