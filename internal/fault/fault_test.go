package fault

import "testing"

func TestName(t *testing.T) {
	var odd []int
	for r := 1; r < 40; r += 2 {
		odd = append(odd, r)
	}
	for want, ranks := range map[string][]int{
		"rank 2":          {2},
		"ranks 0, 1, 4-7": {0, 1, 4, 5, 6, 7},
		"ranks 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23 and 8 more": odd,
	} {
		if got := Name(ranks); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
