package vectors

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rankfold/rankfold/internal/arith/op"
)

// That the checks accept right answers is shown by the reference's tests.
func TestChecksNoticeEveryWrongByte(t *testing.T) {
	const head = `{"type": "uint8", "op": "max", "reduce": `
	text := head + `"00", "input": [], "prefix": []}
		` + head + `"07", "input": ["02", "07", "03"], "prefix": ["02", "07", "07"], "location": 1, "dot": "09"}
		` + head + fmt.Sprintf(`"07", "seed": 1, "count": 3, "prefix_sha256": "%x"}`, sha256.Sum256([]byte{2, 7, 7}))
	cases, err := load(fstest.MapFS{"a.jsonl": {Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases[1:] {
		for exclusive, right := range map[bool][]byte{false: {2, 7, 7}, true: {0, 2, 7}} {
			if err := c.CheckPrefix(right, exclusive); err != nil || c.CheckPrefix(right[:2], exclusive) == nil {
				t.Errorf("%s: the right prefix gives %v, or a short one passes", &c, err)
			}
			for i := range right {
				wrong := bytes.Clone(right)
				wrong[i]++
				if c.CheckPrefix(wrong, exclusive) == nil {
					t.Errorf("%s: %v passes, exclusive %v", &c, wrong, exclusive)
				}
			}
		}
	}
	c := cases[1]
	for i, err := range []error{
		c.CheckReduce([]byte{6}), c.CheckDot([]byte{7}), c.CheckLocation([]byte{7}, 2), c.CheckLocation([]byte{6}, 1),
	} {
		if err == nil {
			t.Errorf("wrong answer %d passes", i)
		}
	}
}

func TestABadLineIsNamed(t *testing.T) {
	_, err := load(fstest.MapFS{"a.jsonl": {Data: []byte(`{"type": "int8", "op": "median"}`)}})
	if err == nil || !strings.Contains(err.Error(), "a.jsonl:1") {
		t.Errorf("got %v", err)
	}
}

func TestEveryOperatorAndTypeHasCases(t *testing.T) {
	cases, err := All()
	if err != nil {
		t.Fatal(err)
	}
	var counts [op.KindCount][op.TypeCount]int
	for _, c := range cases {
		counts[c.Kind][c.Type]++
		if c.empty == nil || c.HasPrefix() != c.Kind.HasPrefix() || c.HasLocation() != c.Kind.IsExtremum() {
			t.Errorf("%s lacks an empty value, a prefix or a location", &c)
		}
	}
	for kind := range op.KindCount {
		for typ := range op.TypeCount {
			if (counts[kind][typ] > 0) != kind.Accepts(typ) {
				t.Errorf("%s of %s has %d cases", kind, typ, counts[kind][typ])
			}
		}
	}
}
