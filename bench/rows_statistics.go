package main

// statisticRows holds the statistics to multiples of our sum, out of cache.
func statisticRows() (groups []group) {
	for _, typ := range []string{"float32", "float64"} {
		for _, sum := range []work{
			{place: onCPU, ranks: 2, collective: "all-reduce", typ: typ, bytes: 512 * mib},
			{place: onGPU, ranks: 1, collective: "all-reduce", typ: typ, bytes: gib},
		} {
			peer := rankfold(sum).called("our sum")
			groups = append(groups, group{
				sum.of("all-reduce-moments").against(2.3, peer),
				sum.of("median").against(8, peer),
				sum.of("percentiles").against(0, peer),
			})
		}
	}
	return groups
}
