package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/arith/number"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/memory/view"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openPath(t testing.TB, path string) *Array {
	t.Helper()
	f, err := os.Open(path)
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })
	info, err := f.Stat()
	check(t, err)
	a, err := Open(f, info.Size())
	check(t, err)
	return a
}

func fileWith(dictionary string, data []byte) []byte {
	head := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(dictionary)))
	return append(append(head, dictionary...), data...)
}

func fileOf(descr, fortran, shape string, data []byte) []byte {
	return fileWith(fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape), data)
}

// fortranCounting returns a uint32 file in Fortran order whose element i is i.
func fortranCounting(shape ...int) []byte {
	values, step := []uint32{0}, 1
	for _, n := range shape {
		step *= n
	}
	for _, n := range shape {
		step /= n
		block := values
		for i := 1; i < n; i++ {
			for _, v := range block {
				values = append(values, v+uint32(i*step))
			}
		}
	}
	return fileOf("'<u4'", "True", "("+strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ",")+")", view.Bytes(values))
}

type meter struct {
	io.ReaderAt
	reads, bytes, largest int
}

func (m *meter) ReadAt(b []byte, at int64) (int, error) {
	m.reads, m.bytes, m.largest = m.reads+1, m.bytes+len(b), max(m.largest, len(b))
	return m.ReaderAt.ReadAt(b, at)
}

func TestPublicFiles(t *testing.T) {
	for name, want := range map[string]string{
		"nans_inf":                  "[NaN -Inf 0 +Inf]",
		"data_float32_2x3_corder":   "[0 1 2 3 4 5]",
		"data_float32_2x3_forder":   "[0 2 4 1 3 5]",
		"data_int64_6x1_corder":     "[0 1 2 3 4 5]",
		"data_float64_2x3x4_corder": "[0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23]",
	} {
		a := openPath(t, shareddata.Path(t, "npy/"+name+".npy"))
		got := make([]float64, a.Len())
		check(t, a.Read(view.Bytes(got), op.Float64, 0))
		if fmt.Sprint(got) != want {
			t.Errorf("%s holds %v, want %s", name, got, want)
		}
	}
}

func TestFortranOrderIsReadInBulk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shape := range [][]int{{300_000, 2}, {2, 300_000}, {20_000, 30}, {700, 900}, {3, 400, 1, 500}, {9, 9, 9, 9, 9, 9}} {
		file := fortranCounting(shape...)
		m := &meter{ReaderAt: bytes.NewReader(file)}
		a, err := Open(m, int64(len(file)))
		check(t, err)
		for _, count := range []int{a.Len(), a.Len() / 3, a.Len() / 7, 1000, 2, 1} {
			at, got := random.IntN(a.Len()-count+1), make([]int64, count)
			m.reads, m.bytes = 0, 0
			check(t, a.Read(view.Bytes(got), op.Int64, at))
			for i, v := range got {
				if v != int64(at+i) {
					t.Fatalf("shape %v: element %d is %d", shape, at+i, v)
				}
			}
			if m.reads > len(file)/4096 || m.bytes > 2*len(file) || m.largest > maxSpan {
				t.Errorf("shape %v: %d elements took %d reads of %d bytes, %d at most", shape, count, m.reads, m.bytes, m.largest)
			}
		}
	}
}

func TestReadRefuses(t *testing.T) {
	file := fortranCounting(2, 200)
	a, err := Open(bytes.NewReader(file), int64(len(file)))
	check(t, err)
	if bad, ok := errors.AsType[*number.ConvertError](a.Read(make([]byte, 300), op.Uint8, 50)); !ok || bad.Index != 256 {
		t.Errorf("got %v, want an error at element 256", bad)
	}
	if a.Read(make([]byte, 8), op.Uint32, 399) == nil || a.Read(nil, op.Uint32, -1) == nil || a.Read(make([]byte, 3), op.Uint32, 0) == nil {
		t.Error("a bad range was read")
	}
	for _, n := range []int{0, 201} {
		if _, err := a.Column(n); err == nil {
			t.Errorf("column %d was found", n)
		}
	}
}

var badFiles = map[string][]byte{
	"it is empty":        nil,
	"not an .npy":        []byte("1,2\n"),
	".npz":               []byte("PK\x03\x04"),
	"Python pickle":      []byte("\x80\x04\x95"),
	"version 4.0":        []byte(Magic + "\x04\x00\x00\x00\x00\x00"),
	"the limit is":       []byte(Magic + "\x02\x00\xff\xff\xff\xff"),
	"inside its header":  fileOf("'<f8'", "False", "(1,)", nil)[:30],
	"cut short":          fileOf("'<f8'", "False", "(2,)", make([]byte, 15)),
	"several arrays":     fileOf("'<f8'", "False", "(2,)", make([]byte, 17)),
	"structured":         fileOf("[('a', '<f8')]", "False", "(0,)", nil),
	"Python objects":     fileOf("'|O'", "False", "(0,)", nil),
	"strings":            fileOf("'<U3'", "False", "(0,)", nil),
	"dates":              fileOf("'<M8[s]'", "False", "(0,)", nil),
	`"<f16" is not`:      fileOf("'<f16'", "False", "(0,)", nil),
	`shape "(-1,)"`:      fileOf("'<f8'", "False", "(-1,)", nil),
	"impossible shape":   fileOf("'<f8'", "False", "(4294967296, 4294967296)", nil),
	"than 64 dimensions": fileOf("'<f8'", "False", "("+strings.Repeat("1,", 65)+")", nil),
	"header is damaged":  fileWith("{'descr': '<f8', 'shape': (0,)}", nil),
}

func TestOpenRefuses(t *testing.T) {
	for want, file := range badFiles {
		if _, err := Open(bytes.NewReader(file), int64(len(file))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMap(t *testing.T) {
	data := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	head, err := Header(op.Int32, len(data)/4)
	check(t, err)
	path := filepath.Join(t.TempDir(), "a.npy")
	check(t, os.WriteFile(path, append(head, data...), 0o600))
	a := openPath(t, path)
	for _, r := range [][2]int{{0, 5000}, {1500, 3}, {5000, 0}} {
		m, err := a.Map(r[0], r[1])
		check(t, err)
		if !bytes.Equal(m.Bytes, data[4*r[0]:][:4*r[1]]) {
			t.Errorf("range %v maps other bytes", r)
		}
		check(t, errors.Join(m.Close(), m.Close()))
	}
	check(t, os.Truncate(path, 1000))
	_, err = a.Map(0, 5000)
	if !errors.Is(err, io.ErrUnexpectedEOF) || !errors.Is(a.Read(data, op.Int32, 0), io.ErrUnexpectedEOF) {
		t.Errorf("a shrunken file went unnoticed: %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	for _, file := range badFiles {
		f.Add(file, uint8(0))
	}
	f.Add(fortranCounting(2, 3, 4), uint8(5))
	f.Add(fileWith(`{"shape":(2L,1L),"fortran_order":False,"descr":">i2"}`, []byte{1, 2, 3, 4}), uint8(1))
	f.Fuzz(func(t *testing.T, file []byte, cut uint8) {
		a, err := Open(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		if column, err := a.Column(int(cut % 4)); err == nil {
			a = column
		}
		size, at := a.Type().Size(), min(int(cut), a.Len())
		whole, parts := make([]byte, a.Len()*size), make([]byte, a.Len()*size)
		check(t, errors.Join(a.Read(whole, a.Type(), 0), a.Read(parts[:at*size], a.Type(), 0), a.Read(parts[at*size:], a.Type(), at)))
		if !bytes.Equal(whole, parts) {
			t.Error("two parts differ from the whole")
		}
	})
}

func BenchmarkReadFortran(b *testing.B) {
	for _, shape := range [][]int{{8 << 20, 2}, {1 << 16, 256}, {4000, 4000}, {2, 8 << 20}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "a.npy")
			check(b, os.WriteFile(path, fortranCounting(shape...), 0o600))
			a := openPath(b, path)
			dst := make([]byte, 4*a.Len())
			b.SetBytes(int64(len(dst)))
			for b.Loop() {
				check(b, a.Read(dst, op.Uint32, 0))
			}
		})
	}
}
