package collective_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/numpytest"
)

// NumPy interpolates from the nearer neighbour, and so may round otherwise. The script also gives both
// neighbours, whose size bounds the difference, and which leave no room for any where they are equal.
const quantilesScript = `
random, qs = np.random.default_rng(1), np.linspace(0, 1, 41)
qs.tofile('qs')
for name, x in {
    'few': random.normal(size=6),
    'normal': random.normal(size=50001),
    'skewed': random.lognormal(sigma=9, size=30000),
    'repeats': random.poisson(3, size=20000) * 0.1,
    'gaps': np.where(random.random(40000) < 0.3, np.nan, random.standard_cauchy(40000)),
}.items():
    x.tofile(name)
    answers = [np.nanquantile(x, qs, method=method) for method in ('linear', 'lower', 'higher')]
    np.stack(answers, axis=1).tofile(name + '.answers')
`

// Rules: QUANT-1, QUANT-2.
func TestQuantilesAgainstNumPy(t *testing.T) {
	dir := t.TempDir()
	numpytest.Run(t, dir, quantilesScript)
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	type answer struct{ linear, lower, higher float64 }
	qs := view.As[float64](read("qs"))
	for i, name := range []string{"few", "normal", "skewed", "repeats", "gaps"} {
		values, answers := view.As[float64](read(name)), view.As[answer](read(name+".answers"))
		check(t, collective.RunLocal(t.Context(), 1+i, func(ctx context.Context, team *collective.Team) error {
			a, errArray := arrayOf(ctx, team, values, layouts[i%len(layouts)]...)
			got, err := collective.Quantiles(ctx, a, qs, collective.IgnoreNaN())
			if err = errors.Join(errArray, err); err != nil {
				return err
			}
			for j, want := range answers {
				slack := 0.0
				if want.lower != want.higher {
					slack = 0x1p-51 * (math.Abs(want.lower) + math.Abs(want.higher))
				}
				if math.IsNaN(got[j]) || math.Abs(got[j]-want.linear) > slack {
					t.Errorf("%s: the quantile %v is %v, and NumPy has %+v", name, qs[j], got[j], want)
				}
			}
			return nil
		}))
	}
}
