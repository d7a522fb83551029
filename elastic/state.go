package elastic

import (
	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/member"
	"github.com/rankfold/rankfold/elastic/internal/snapshot"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// A State is a named part of what a group commits. It refers to the program's memory, and its type must
// hold no pointers. A name is 1 to 1,024 bytes of UTF-8.
type State member.State

// Value returns the state for the variable *v, which the program must keep the same on all members.
func Value[T any](name string, v *T) State {
	if v == nil {
		return stateOf[T](snapshot.Item{Name: name}, fault.Invalid("the pointer is nil"))
	}
	return stateOf[T](snapshot.Item{Name: name, Bytes: view.Of(v)}, nil)
}

// Slice returns the state for the elements of s, which the program must keep the same on all members.
// It refers to those elements, and does not follow a variable that is later resliced or appended to.
func Slice[T any](name string, s []T) State {
	return stateOf[T](snapshot.Item{Name: name, Bytes: view.Bytes(s)}, nil)
}

// Array returns the state for an array of the group's team, or a view of one, on the host or on GPUs.
// The array into which it is restored may have any layout and device.
func Array[T any](name string, a *collective.Array[T]) State {
	erased := (*engine.Typed[T])(a).Erased()
	if erased == nil {
		return stateOf[T](snapshot.Item{Name: name}, fault.Invalid("the array is nil"))
	}
	return stateOf[T](snapshot.Item{Name: name, Array: erased}, nil)
}

func stateOf[T any](item snapshot.Item, invalid error) State {
	item.Elem = elem.Of[T]()
	return State(member.NewState(item, invalid))
}
