package random

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/memory/view"
)

// scribble fills all memory that a call has no business with.
const scribble = 0xa5

// A loan is a slice that is passed to a call. Once the call returns, it is scribbled over: a late
// read then gives some rank a wrong result, and a late write shows when the job has ended.
type loan struct {
	memory   []byte // the slice, between two margins
	margin   int
	constant []byte // what the slice must still hold after the call, if it is only a source
	borrower string
}

func newLoan[T any](d dice, n int) (loan, []T) {
	margin := d.between(1, 3) // which also varies the alignment
	memory := make([]T, margin+n+margin)
	l := loan{memory: view.Bytes(memory), margin: margin * view.SizeOf[T]()}
	l.scribble()
	return l, memory[margin : margin+n : margin+n]
}

func (l loan) scribble() {
	l.memory[0] = scribble
	for n := 1; n < len(l.memory); n *= 2 {
		copy(l.memory[n:], l.memory[:n])
	}
}

func (l loan) isUntouched() bool { return isScribble(l.memory) }

func isScribble(b []byte) bool { return bytes.Count(b, []byte{scribble}) == len(b) }

// output returns n elements for a call to write.
func output[T any](c *caller, n int) []T {
	l, slice := newLoan[T](c.dice, n)
	c.loans = append(c.loans, l)
	return slice
}

// inOut returns a copy of values that a call may read and write.
func inOut[T any](c *caller, values []T) []T {
	slice := output[T](c, len(values))
	copy(slice, values)
	return slice
}

// input returns a copy of values that a call may only read.
func input[T any](c *caller, values []T) []T {
	slice := inOut(c, values)
	c.loans[len(c.loans)-1].constant = view.Bytes(values)
	return slice
}

// buffers returns a dst of n elements, and a src that holds values. Now and then the call is made
// in place: the shorter of the two is then the part of the longer that starts at the given index.
func buffers[T any](c *caller, n int, values []T, at int) (dst, src []T) {
	switch {
	case !c.oneIn(3):
		return output[T](c, n), input(c, values)
	case n <= len(values):
		src = inOut(c, values)
		return src[at : at+n], src
	}
	dst = output[T](c, n)
	copy(dst[at:], values)
	return dst, dst[at : at+len(values)]
}

// finish takes back the slices of a step that ended with err, and returns err unless one is damaged.
func (c *caller) finish(s *step, err error) error {
	for _, l := range c.loans {
		end := len(l.memory) - l.margin
		if !isScribble(l.memory[:l.margin]) || !isScribble(l.memory[end:]) {
			return wrong("the call wrote outside a slice")
		}
		if l.constant != nil && !bytes.Equal(l.memory[l.margin:end], l.constant) {
			return wrong("the call changed its source")
		}
		l.scribble()
		l.borrower = fmt.Sprintf("%v\non rank %d of the team", s, c.rank)
		c.program.mu.Lock()
		c.program.returned = append(c.program.returned, l)
		c.program.mu.Unlock()
	}
	return err
}

// expect returns err if a call failed, and otherwise compares the bits of its result.
func expect[T any](err error, got, want []T) error {
	switch {
	case err != nil:
		return err
	case len(got) != len(want):
		return wrong("%d elements, want %d", len(got), len(want))
	case bytes.Equal(view.Bytes(got), view.Bytes(want)):
		return nil
	}
	i := 0
	for slices.Equal(view.Of(&got[i]), view.Of(&want[i])) {
		i++
	}
	return wrong("element %d of %d has the bytes %.24x, want %.24x", i, len(got), view.Of(&got[i]), view.Of(&want[i]))
}

func expectValue[T any](err error, got, want T) error { return expect(err, []T{got}, []T{want}) }
