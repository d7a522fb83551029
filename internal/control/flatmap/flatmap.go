// Package flatmap is the encoding of the control plane: one MessagePack map whose values are
// integers, booleans, strings and bytes. A reader ignores the keys that it does not know and takes
// missing ones for zero, so a struct that travels this way can gain fields.
package flatmap

import (
	"bytes"
	"errors"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// ErrMalformed says that some bytes are not exactly one flat map.
var ErrMalformed = errors.New("not a flat MessagePack map")

// Encode returns the fields of a struct, in order, under the keys in their msgpack tags. It leaves out
// those that are zero, and writes each integer in its shortest form.
func Encode[T any](fields *T) []byte {
	var data bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&data)
	encoder.SetOmitEmpty(true)
	encoder.UseCompactInts(true)
	if err := encoder.Encode(fields); err != nil {
		panic(err) // the fields are plain values, and the buffer is memory
	}
	return data.Bytes()
}

// Decode fills a struct from data, which may be any bytes: it allocates no more than their length.
func Decode[T any](data []byte, fields *T) error {
	if !isFlatMap(data) {
		return ErrMalformed
	}
	return msgpack.Unmarshal(data, fields)
}

// isFlatMap reports whether data is one map of scalars, strings and bytes, all of which
// are really there. The decoder itself believes any length, and nests without limit.
func isFlatMap(data []byte) bool {
	if len(data) == 0 || !msgpcode.IsFixedMap(data[0]) && data[0] != msgpcode.Map16 {
		return false
	}
	rest := bytes.NewReader(data)
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(rest)
	pairs, err := decoder.DecodeMapLen()
	for i := 0; err == nil && i < 2*pairs; i++ {
		err = skipScalar(decoder, rest)
	}
	return err == nil && rest.Len() == 0
}

func skipScalar(decoder *msgpack.Decoder, rest *bytes.Reader) error {
	code, err := decoder.PeekCode()
	if err != nil {
		return err
	}
	switch {
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		n, err := decoder.DecodeBytesLen()
		if err != nil || n > rest.Len() {
			return ErrMalformed
		}
		_, err = rest.Seek(int64(n), io.SeekCurrent)
		return err
	case msgpcode.IsFixedNum(code), code == msgpcode.False, code == msgpcode.True,
		msgpcode.Uint8 <= code && code <= msgpcode.Int64:
		return decoder.Skip()
	}
	return ErrMalformed
}
