package collective_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
	"github.com/rankfold/rankfold/spec/reference"
)

// A statisticsVector is a line of spec/vectors/statistics/cases.jsonl.
type statisticsVector struct {
	Name, Type, Mean, Variance string
	Input, Quantiles           []string
	IgnoreNaN                  bool `json:"ignore_nan"`
	Count                      int
	Qs                         []float64
}

// runStatisticsVector checks the reference, and the calls in each layout.
func runStatisticsVector[T collective.Real](t *testing.T, v *statisticsVector) {
	input, wanted := fromHex[T](t, v.Input), fromHex[float64](t, append([]string{v.Mean, v.Variance}, v.Quantiles...))
	moments, quantiles := collective.Moments{Count: v.Count, Mean: wanted[0], Variance: wanted[1]}, wanted[2:]

	count, mean, variance, err := reference.Moments(v.Type, view.Bytes(input), v.IgnoreNaN)
	check(t, yields(moments)(collective.Moments{Count: count, Mean: mean, Variance: variance}, err))
	got, err := reference.Quantiles(v.Type, view.Bytes(input), v.Qs, v.IgnoreNaN)
	check(t, errors.Join(err, sameBits(got, quantiles...)))

	var opts []collective.Option
	if v.IgnoreNaN {
		opts = append(opts, collective.IgnoreNaN())
	}
	for i, layout := range layouts {
		check(t, collective.RunLocal(t.Context(), 1+i, func(ctx context.Context, team *collective.Team) error {
			a, errArray := arrayOf(ctx, team, input, layout...)
			got, err := collective.Quantiles(ctx, a, v.Qs, opts...)
			return errors.Join(errArray, err, sameBits(got, quantiles...), yields(moments)(collective.AllReduceMoments(ctx, a, opts...)))
		}))
	}
}

// Rules: STAT-1, STAT-2, MOMENT-1, MOMENT-2, QUANT-1, QUANT-2, QUANT-4.
func TestStatisticsVectors(t *testing.T) {
	text, err := os.ReadFile("../spec/vectors/statistics/cases.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatal("no vectors: ", err)
	}
	runs := map[string]func(*testing.T, *statisticsVector){
		"float16": runStatisticsVector[collective.Float16], "float32": runStatisticsVector[float32], "float64": runStatisticsVector[float64],
		"int8": runStatisticsVector[int8], "int64": runStatisticsVector[int64], "uint64": runStatisticsVector[uint64],
	}
	for line := range bytes.Lines(text) {
		var v statisticsVector
		check(t, json.Unmarshal(line, &v))
		t.Run(v.Type+", "+v.Name, func(t *testing.T) { runs[v.Type](t, &v) })
	}
}

// The certified values are those of NIST's Statistical Reference Datasets.
func TestStandardDeviationsOfTheNISTSets(t *testing.T) {
	for name, set := range map[string]struct {
		skip      int
		certified float64
	}{
		"Lew": {52, 277.332168044316}, "Lottery": {43, 291.699727470969}, "Mavro": {60, 0.000429123454003053},
		"Michelso": {60, 0.0790105478190518}, "PiDigits": {60, 2.86733906028871},
		"NumAcc1": {60, 1}, "NumAcc2": {60, 0.1}, "NumAcc3": {60, 0.1}, "NumAcc4": {60, 0.1},
	} {
		text, err := os.ReadFile(shareddata.Path(t, "nist/"+name+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		var values []float64
		for field := range strings.FieldsSeq(strings.SplitN(string(text), "\n", set.skip+1)[set.skip]) {
			v, err := strconv.ParseFloat(field, 64)
			check(t, err)
			values = append(values, v)
		}
		check(t, collective.RunLocal(t.Context(), 3, func(ctx context.Context, team *collective.Team) error {
			a, errArray := arrayOf(ctx, team, values)
			m, err := collective.AllReduceMoments(ctx, a)
			digits := -math.Log10(math.Abs(math.Sqrt(m.Variance)/set.certified - 1))
			if digits < 8 || math.IsNaN(digits) {
				t.Errorf("%s: the standard deviation is %v, want %v", name, math.Sqrt(m.Variance), set.certified)
			} else if team.Rank() == 0 {
				t.Logf("%s: %.1f digits", name, digits)
			}
			return errors.Join(errArray, err)
		}))
	}
}
