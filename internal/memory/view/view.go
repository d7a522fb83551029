// Package view reinterprets memory without copying it. The runtime erases element
// types in its public functions and moves bytes; this package converts between the two.
// Only types without pointers may be viewed, and only on little-endian machines do the
// bytes travel.
package view

import "unsafe"

// SizeOf returns the size of a T in bytes.
func SizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

// Bytes returns the memory of s.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*SizeOf[T]())
}

// As returns the whole Ts in b, which must be aligned for T.
func As[T any](b []byte) []T {
	if cap(b) < SizeOf[T]() {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/SizeOf[T]())
}

// Address returns where b starts, for alignment and overlap checks.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Of returns the memory of *v.
func Of[T any](v *T) []byte { return Bytes(unsafe.Slice(v, 1)) }

// At returns the T at the start of b, which must be aligned for T.
func At[T any](b []byte) *T { return (*T)(unsafe.Pointer(&b[:SizeOf[T]():len(b)][0])) }

// Start returns a pointer to where b starts, from which From gets b back.
func Start(b []byte) *byte { return unsafe.SliceData(b) }

// From returns the first n bytes of the slice that starts at start.
func From(start *byte, n int) []byte { return unsafe.Slice(start, n) }

// AddressOf returns the address that a result of Start points to.
func AddressOf(start *byte) uintptr { return uintptr(unsafe.Pointer(start)) }
