package table

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

func load(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readFile(t *testing.T, path string, o Options) (c *Column, sum float64) {
	t.Helper()
	c, err := readColumn(bytes.NewReader(load(t, path)), o)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	exact := new(big.Float).SetPrec(200)
	for _, v := range view.As[float64](c.Data) {
		if !math.IsNaN(v) {
			exact.Add(exact, big.NewFloat(v))
		}
	}
	sum, _ = exact.Float64()
	return c, sum
}

func TestCertifiedMeans(t *testing.T) {
	for name, want := range map[string]float64{
		"Lew": -177.435, "Lottery": 518.958715596330, "Mavro": 2.001856, "Michelso": 299.8524, "PiDigits": 4.5348,
		"NumAcc1": 10000002, "NumAcc2": 1.2, "NumAcc3": 1000000.2, "NumAcc4": 10000000.2,
	} {
		path := shareddata.Path(t, "nist/"+name+".txt")
		preamble := cmp.Or(map[string]int{"Lew": 52, "Lottery": 43}[name], 60)
		if _, err := readColumn(bytes.NewReader(load(t, path)), auto); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("--skip %d,", preamble)) {
			t.Errorf("%s without --skip: %v", name, err)
		}
		c, sum := readFile(t, path, Options{Skip: preamble})
		if mean := sum / float64(c.Len()); math.Abs(mean/want-1) > 1e-15 {
			t.Errorf("%s has the mean %v, want %v", name, mean, want)
		}
	}
}

func TestPublicTables(t *testing.T) {
	for _, want := range []struct {
		file, column   string
		count, missing int
		sum            float64
	}{
		{"co2.csv", "co2", 2284, 59, 756816.5},
		{"penguins.csv", "body_mass_g", 344, 2, 1437000},
	} {
		c, sum := readFile(t, shareddata.Path(t, "csv/"+want.file), Options{Columns: []string{want.column}})
		if c.Len() != want.count || number.CountNaN(c.Type, c.Data) != want.missing || sum != want.sum {
			t.Errorf("%d rows, %d missing, sum %v; want %+v", c.Len(), number.CountNaN(c.Type, c.Data), sum, want)
		}
	}
}

func TestSample(t *testing.T) {
	if c, _ := readFile(t, "../../../../examples/data/sensors.csv", Options{Columns: []string{"temperature"}}); c.Len() != 200 || number.CountNaN(c.Type, c.Data) != 5 {
		t.Errorf("%d rows, %d missing", c.Len(), number.CountNaN(c.Type, c.Data))
	}
}
