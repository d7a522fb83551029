package dataset

import (
	"errors"
	"slices"
	"strings"
)

// refuseForeign names a format that people try, and that is not read, from a file's first 64 bytes.
func refuseForeign(start []byte) error {
	has := func(at int, marks ...string) bool {
		return at < len(start) && slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(string(start[at:]), mark) })
	}
	const firstZipName = 30
	switch {
	case has(0, "PAR1\x15"):
		return errors.New("this is a Parquet file; save the table as CSV, or a column with numpy.save")
	case has(0, "ARROW1\x00", "FEA1\x00", "\xff\xff\xff\xff"):
		return errors.New("this is an Arrow or Feather file; save the table as CSV, or a column with numpy.save")
	case has(4, "\x00\x00\x00\x00{"): // after the length of its JSON
		return errors.New("this is a safetensors file; save a tensor with numpy.save")
	case has(0, "\xd0\xcf\x11\xe0"), has(0, "PK\x03\x04") && has(firstZipName, "[Content_Types]", "_rels/", "docProps/", "xl/", "mimetype"):
		return errors.New("this is a spreadsheet or another office document; save the sheet as CSV")
	case has(0, "\x28\xb5\x2f\xfd", "\xfd7zXZ"), has(0, "BZh") && has(4, "1AY&SY"):
		return errors.New("this is compressed, but not by gzip; pipe it through its decompressor, and give - as the file")
	}
	return nil
}
