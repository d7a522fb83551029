package npy

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/numpytest"
)

func TestReadsWhatNumPyWrites(t *testing.T) {
	dir := t.TempDir()
	listing := numpytest.Run(t, dir, `
from itertools import product
codes = 'b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16'.split()
for i, (code, end, order, shape) in enumerate(product(codes, '<>', 'CF', [(), (0, 3), (7,), (5, 3), (2, 3, 4)])):
    x = np.arange(int(np.prod(shape))) * 5
    a = np.array((x + 1j * (x + 1) if code[0] == 'c' else x).reshape(shape), end + code, order=order)
    with open(f'{i}.npy', 'wb') as f:
        np.lib.format.write_array(f, a, (i % 3 + 1, 0))
    little = a.astype('<' + code)
    last = little[:, -1] if a.ndim == 2 else np.zeros(0)
    print(f'{i}.npy', a.dtype.name, little.ravel().tobytes().hex(), last.tobytes().hex(), sep=',')`)
	lines := strings.Fields(listing)
	if len(lines) != 280 {
		t.Fatalf("NumPy wrote %d files", len(lines))
	}
	for _, line := range lines {
		fields := strings.Split(line, ",")
		a := openPath(t, filepath.Join(dir, fields[0]))
		if want := strings.Replace(fields[1], "bool", "uint8", 1); a.Type().String() != want {
			t.Errorf("%s has type %v", line, a.Type())
		}
		expectElements(t, a, fields[2])
		if shape := a.Shape(); len(shape) == 2 {
			column, err := a.Column(shape[1])
			check(t, err)
			expectElements(t, column, fields[3])
		}
	}
}

func expectElements(t *testing.T, a *Array, wantHex string) {
	t.Helper()
	got := make([]byte, a.Len()*a.Type().Size())
	check(t, a.Read(got, a.Type(), 0))
	if fmt.Sprintf("%x", got) != wantHex {
		t.Errorf("%+v holds %x, want %s", a, got, wantHex)
	}
	if a.Mappable() {
		m, err := a.Map(0, a.Len())
		check(t, err)
		if !bytes.Equal(m.Bytes, got) {
			t.Errorf("%+v maps as %x, want %x", a, m.Bytes, got)
		}
		check(t, m.Close())
	}
}

func TestNumPyOpensWhatWeWrite(t *testing.T) {
	dir, script, want := t.TempDir(), "", ""
	for typ := op.Int8; typ < op.TypeCount; typ++ {
		head, err := Header(typ, 3)
		check(t, err)
		if len(head)%64 != 0 {
			t.Errorf("the header of %v has %d bytes", typ, len(head))
		}
		data := make([]byte, 3*typ.Size())
		check(t, number.Convert(data, typ, []byte{1, 2, 100}, op.Uint8))
		path := filepath.Join(dir, typ.String())
		check(t, os.WriteFile(path, append(head, data...), 0o600))
		if a := openPath(t, path); a.Type() != typ {
			t.Errorf("%v comes back as %v", typ, a.Type())
		}
		script += fmt.Sprintf("a = np.load('%v')\n", typ)
		name := typ.String()
		if typ == op.BFloat16 {
			script, name = script+"a = (a.view('<u2').astype('<u4') << 16).view('<f4')\n", "float32"
		}
		script += "print(a.dtype.name, a.tolist() == [1, 2, 100])\n"
		want += name + " True\n"
	}
	if got := numpytest.Run(t, dir, script); got != want {
		t.Errorf("NumPy found\n%swant\n%s", got, want)
	}
}
