package main

// exactColumnRows holds ExactSum down columns to five times Sum. Two rows need only one addition,
// so the Each calls also run on three ranks.
func exactColumnRows() (groups []group) {
	for _, typ := range []string{"float32", "float64"} {
		for _, place := range []string{onCPU, overTCP, overNATS, onGPU} {
			each := work{place: place, ranks: 2, collective: "all-reduce-each", typ: typ}
			three, rows := each.on(3), each.of("all-reduce-rows").with("rows", "16")
			for _, sum := range []work{
				each.sized(8), each.sized(kib), each.sized(64 * kib), each.sized(16 * mib),
				three.sized(kib), three.sized(16 * mib), three.of("reduce-each").sized(mib), three.of("reduce-scatter").sized(mib),
				rows.sized(kib), rows.sized(64 * kib), rows.sized(4 * mib),
				each.of("all-reduce-rows").with("rows", "65536").sized(64),
			} {
				groups = append(groups, group{sum.with("op", "exact-sum").against(5, rankfold(sum).called("our sum"))})
			}
		}
	}
	return groups
}
