package main

import "strconv"

func transposeRows() (groups []group) {
	for _, typ := range []string{"float32", "float64"} {
		shared := work{place: onCPU, ranks: 2, collective: "transpose", typ: typ, bytes: 256 * mib}
		linked := shared.at(overTCP)
		groups = append(groups,
			group{shared.against(0.8, mpiTranspose(openMPI, shared))},
			group{linked.against(0.8, mpiTranspose(openMPIOverTCP, linked))})
	}
	return groups
}

// mpiTranspose times w with peers/transpose.c.
func mpiTranspose(setup mpiSetup, w work) probe {
	return probe{key: setup.label + w.name(), label: setup.label, run: func(m *machine) (sample, error) {
		mpirun, args, err := setup.command(m, "transpose.c", w.ranks, w.typ)
		if err != nil {
			return sample{}, err
		}
		return m.printedTime(mpirun, append(args, strconv.Itoa(w.bytes))...)
	}}
}
