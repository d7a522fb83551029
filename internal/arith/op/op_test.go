package op

import (
	"strings"
	"testing"
)

func TestNamesParseBack(t *testing.T) {
	for kind := Sum; kind < KindCount; kind++ {
		if got, err := ParseKind(strings.ToUpper(kind.String())); got != kind || err != nil {
			t.Errorf("%s parses as %s, %v", kind, got, err)
		}
	}
	for typ := Int8; typ < TypeCount; typ++ {
		if got, err := ParseType(typ.String()); got != typ || err != nil {
			t.Errorf("%s parses as %s, %v", typ, got, err)
		}
	}
}

func TestUnknownNamesListTheChoices(t *testing.T) {
	for _, name := range []string{"", "function", "opaque", "median"} {
		if _, err := ParseKind(name); err == nil || !strings.Contains(err.Error(), "exact-sum") {
			t.Errorf("operator %q gives %v", name, err)
		}
		if _, err := ParseType(name); err == nil || !strings.Contains(err.Error(), "bfloat16") {
			t.Errorf("type %q gives %v", name, err)
		}
	}
	if got := Kind(200).String() + ", " + Type(200).String(); got != "operator 200, type 200" {
		t.Errorf("values out of range print as %q", got)
	}
}

func TestOnlyRoundingOperatorsAreInexact(t *testing.T) {
	for typ, want := range map[Type]string{
		Uint8:     "",
		BFloat16:  "sum prod sum-ignore-nan mean mean-ignore-nan",
		Float64:   "sum prod sum-ignore-nan mean mean-ignore-nan",
		Complex64: "sum prod",
	} {
		var inexact []string
		for kind := Sum; kind < KindCount; kind++ {
			if kind.Accepts(typ) && !kind.IsExact(typ) {
				inexact = append(inexact, kind.String())
			}
		}
		if got := strings.Join(inexact, " "); got != want || Func.IsExact(typ) {
			t.Errorf("%s: the inexact operators are %q, want %q and functions", typ, got, want)
		}
	}
}
