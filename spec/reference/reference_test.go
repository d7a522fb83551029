package reference_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
	"github.com/rankfold/rankfold/internal/testing/vectors"
	"github.com/rankfold/rankfold/spec/reference"
)

func bracket(left, right string) string { return "(" + left + " " + right + ")" }

func ExampleScan() {
	for _, prefix := range reference.Scan([]string{"a", "b", "c", "d", "e", "f", "g"}, bracket) {
		fmt.Println(prefix)
	}
	// Output:
	// a
	// (a b)
	// ((a b) c)
	// ((a b) (c d))
	// (((a b) (c d)) e)
	// (((a b) (c d)) (e f))
	// (((a b) (c d)) ((e f) g))
}

// byLevels is the tree's other definition: join neighbours, carry an odd last value up.
func byLevels(level []string) string {
	for len(level) > 1 {
		var next []string
		for pair := range slices.Chunk(level, 2) {
			if len(pair) == 2 {
				pair = []string{bracket(pair[0], pair[1])}
			}
			next = append(next, pair[0])
		}
		level = next
	}
	return level[0]
}

// Rules: TREE-1, TREE-2, PREFIX-1.
func TestFoldAndScanFollowTheDefinitions(t *testing.T) {
	leaves := make([]string, 270)
	for i := range leaves {
		leaves[i] = fmt.Sprint(i)
	}
	var want []string
	for n := 1; n <= len(leaves); n++ {
		want = append(want, byLevels(leaves[:n]))
		if got := reference.Fold(leaves[:n], bracket); got != want[n-1] {
			t.Fatalf("Fold gives %s, want %s", got, want[n-1])
		}
		if !slices.Equal(reference.Scan(leaves[:n], bracket), want) {
			t.Fatalf("Scan of %d leaves differs from their folds", n)
		}
	}
}

func check(c *vectors.Case) error {
	kind, typ, x := c.Kind.String(), c.Type.String(), c.Input()
	result, err := reference.Reduce(kind, typ, x)
	errs := []error{err, c.CheckReduce(result)}
	if c.HasPrefix() {
		prefix, err := reference.Prefix(kind, typ, x)
		empty, emptyErr := reference.Reduce(kind, typ, nil)
		exclusive := slices.Concat(empty, prefix)[:len(prefix)]
		errs = append(errs, err, emptyErr, c.CheckPrefix(prefix, false), c.CheckPrefix(exclusive, true))
	}
	if c.HasLocation() {
		index, err := reference.Locate(kind, typ, x)
		errs = append(errs, err, c.CheckLocation(result, index))
	}
	if c.HasDot() {
		dot, err := reference.Dot(typ, x, c.Factors())
		errs = append(errs, err, c.CheckDot(dot))
	}
	return errors.Join(errs...)
}

// Rules: PREFIX-2.
func TestVectors(t *testing.T) {
	cases, err := vectors.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		slow := c.Count > 100_000 && c.Kind.IsExact(c.Type) && c.HasPrefix()
		if testing.Short() && c.Count > 5000 || slow && os.Getenv("RANKFOLD_TEST_LONG") != "1" {
			continue
		}
		if err := check(&c); err != nil {
			t.Error(err)
		}
	}
}

// Rules: SUM-2, MINMAX-1, MINMAX-2, EXACT-1, EXACT-2, NAN-1, ZERO-1.
func TestPublicVectors(t *testing.T) {
	cases := shareddata.Vectors(t)
	if want := 1600 + 1600 + 36 + 23; len(cases) != want {
		t.Errorf("got %d cases, want %d", len(cases), want)
	}
	for _, c := range cases {
		if err := check(&c); err != nil {
			t.Error(err)
		}
	}
}

// Rules: TYPE-1, PREFIX-3.
func TestDefinesWhatTheRuntimeDoes(t *testing.T) {
	for typ := op.Int8; typ < op.TypeCount; typ++ {
		_, err := reference.Dot(typ.String(), nil, nil)
		if (err == nil) == typ.IsComplex() {
			t.Errorf("dot of %s: %v", typ, err)
		}
		for kind := op.Func; kind < op.KindCount; kind++ {
			_, reduceErr := reference.Reduce(kind.String(), typ.String(), nil)
			_, prefixErr := reference.Prefix(kind.String(), typ.String(), nil)
			_, locateErr := reference.Locate(kind.String(), typ.String(), nil)
			got := [3]bool{reduceErr == nil, prefixErr == nil, locateErr == nil}
			defined := kind.Accepts(typ)
			if want := [3]bool{defined, defined && kind.HasPrefix(), defined && kind.IsExtremum()}; got != want {
				t.Errorf("%s of %s: reduction, prefix and location are defined %v, want %v", kind, typ, got, want)
			}
		}
	}
}

func TestRefusesBadInput(t *testing.T) {
	_, unknown := reference.Reduce("sum", "float8", nil)
	_, ragged := reference.Prefix("sum", "float32", make([]byte, 6))
	_, uneven := reference.Dot("int8", make([]byte, 2), make([]byte, 3))
	if unknown == nil || ragged == nil || uneven == nil {
		t.Errorf("unknown type: %v; ragged input: %v; uneven operands: %v", unknown, ragged, uneven)
	}
}

// Rules: ERROR-1.
func TestSumStaysWithinItsErrorBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{1, 2, 3, 100, 4097, 100_000} {
		for name, value := range map[string]func() float32{
			"tenths": func() float32 { return 0.1 }, // a left-to-right sum leaves the bound
			"normal": func() float32 { return float32(random.NormFloat64()) },
		} {
			var x []byte
			var exact, magnitudes float64 // 29 more bits than the sum under test
			for range n {
				v := value()
				x = binary.LittleEndian.AppendUint32(x, math.Float32bits(v))
				exact, magnitudes = exact+float64(v), magnitudes+math.Abs(float64(v))
			}
			sum, err := reference.Reduce("sum", "float32", x)
			if err != nil {
				t.Fatal(err)
			}
			got := float64(math.Float32frombits(binary.LittleEndian.Uint32(sum)))
			hu := float64(bits.Len(uint(n-1))) * 0x1p-24
			if bound := hu / (1 - hu) * magnitudes; math.Abs(got-exact) > bound {
				t.Errorf("%d %s: %v is further than %v from %v", n, name, got, bound, exact)
			}
		}
	}
}
