package table

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
)

func expectRoundTrip(t *testing.T, name string, typ op.Type, data []byte) {
	t.Helper()
	var text bytes.Buffer
	if err := errors.Join(WriteHeader(&text, name), WriteValues(&text, typ, data)); err != nil {
		t.Fatal(err)
	}
	c, err := readColumn(&text, Options{Type: typ})
	if err != nil {
		t.Fatalf("%v named %q: %v", typ, name, err)
	}
	if !bytes.Equal(c.Data, data) {
		t.Errorf("%v named %q comes back with other bits", typ, name)
	}
}

func TestEveryTypeReadsBack(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for typ := op.Int8; typ < op.TypeCount; typ++ {
		data := make([]byte, 1500*typ.Size())
		_, _ = random.Read(data)
		for element := range slices.Chunk(data, typ.Size()) {
			if number.CountNaN(typ, element) > 0 {
				_ = number.Parse(element, typ, "NaN")
			}
		}
		expectRoundTrip(t, "v", typ, data)
	}
}

func TestAnyNameReadsBack(t *testing.T) {
	for _, name := range []string{"", "2019", "NA", "null", "x 5", "a,1", "a;1", "# note", "sep=;", `"`, "a\n1", "---", ",", strings.Repeat("é", MaxName)} {
		for n := range 3 {
			expectRoundTrip(t, name, op.Float64, view.Bytes([]float64{1.234, 5}[:n]))
		}
	}
}

func TestFormulaStaysText(t *testing.T) {
	for _, name := range []string{"=A1", "+A1", "-A1", "@A1", "\t=A1"} {
		var text strings.Builder
		if err := WriteHeader(&text, name); err != nil || text.String() != `"'`+strings.TrimSpace(name)+"\"\n" {
			t.Errorf("%q is written as %q: %v", name, text.String(), err)
		}
	}
}

func TestOnlyNegativeNumbersStartWithASign(t *testing.T) {
	for cell, want := range map[string]string{
		"=A1": "'=A1", "@a": "'@a", "+44 123 456": "'+44 123 456", "+1": "'+1", "-1+2i": "'-1+2i", "-Inf": "'-Inf",
		"-5": "-5", "-1.5e-07": "-1.5e-07", "a=b": "a=b", "": "",
	} {
		if got := Defuse(cell); got != want {
			t.Errorf("%q is written as %q, want %q", cell, got, want)
		}
	}
}
