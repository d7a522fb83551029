// Package agree lets ranks fail together: what went wrong on one becomes every rank's error,
// and the team stays usable.
package agree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/collective"
)

// An Error is a failure that all ranks have heard of.
type Error struct {
	text  string
	cause error
}

func (e *Error) Error() string { return e.text }

// Unwrap returns the original error on the ranks that had it, and elsewhere its kind.
func (e *Error) Unwrap() error { return e.cause }

// kinds are the causes that errors.Is finds on every rank. The first is none.
var kinds = []error{nil, fs.ErrNotExist, fs.ErrPermission, collective.ErrInvalid, collective.ErrMismatch, collective.ErrUnsupported}

// On is collective. It returns nil if err is nil on all ranks, and otherwise an [*Error] with
// the text of the lowest rank that failed. If the team is broken, it returns err or what broke it.
func On(ctx context.Context, team *collective.Team, err error) error {
	culprit := team.Size()
	if err != nil {
		culprit = team.Rank()
	}
	culprit, broken := collective.AllReduceValue(ctx, team, culprit, collective.Min)
	if broken == nil && culprit == team.Size() {
		return nil
	}
	var message []byte
	if broken == nil {
		message, broken = bytesOf(ctx, team, encode(err), culprit)
	}
	switch {
	case broken != nil && err != nil:
		return err
	case broken != nil:
		return broken
	}
	shared := &Error{text: string(message[1:]), cause: kinds[int(message[0])%len(kinds)]}
	if err != nil && err.Error() == shared.text {
		shared.cause = err
	}
	if culprit != 0 {
		shared.text = fmt.Sprintf("rank %d: %s", culprit, shared.text)
	}
	return shared
}

// encode returns the index of err's kind, and then its text.
func encode(err error) []byte {
	if err == nil {
		return nil
	}
	message := append([]byte{0}, err.Error()...)
	for i, kind := range kinds {
		if errors.Is(err, kind) {
			message[0] = byte(i)
		}
	}
	return message
}

// Value is collective, and sets *v to rank 0's.
func Value[T any](ctx context.Context, team *collective.Team, v *T) error {
	one := []T{*v}
	err := collective.Broadcast(ctx, team, one, 0)
	*v = one[0]
	return err
}

// First is collective, and returns rank 0's value, which may hold strings and maps in its exported fields.
func First[T any](ctx context.Context, team *collective.Team, mine T) (first T, err error) {
	encoded, err := msgpack.Marshal(mine)
	if err != nil {
		return first, err
	}
	data, err := bytesOf(ctx, team, encoded, 0)
	if err == nil {
		err = msgpack.Unmarshal(data, &first)
	}
	return first, err
}

// Gather is collective. On rank 0 it returns every rank's value, in order.
func Gather[T any](ctx context.Context, team *collective.Team, mine T) ([]T, error) {
	all := []T{mine}
	var encoded []byte
	var err error
	if team.Rank() != 0 {
		if encoded, err = msgpack.Marshal(mine); err != nil {
			return nil, err
		}
	}
	data, sizes, err := collective.GatherV(ctx, team, nil, encoded, 0)
	if err != nil || team.Rank() != 0 {
		return nil, err
	}
	for _, size := range sizes[1:] {
		var theirs T
		if err := msgpack.Unmarshal(data[:size], &theirs); err != nil {
			return nil, err
		}
		all, data = append(all, theirs), data[size:]
	}
	return all, nil
}

// Differs returns the [collective.ErrMismatch] of a rank that was not given what rank 0 was.
func Differs(what, mine, first string) error {
	return fmt.Errorf("%w: %s is %s here, and %s on rank 0", collective.ErrMismatch, what, spell(mine), spell(first))
}

func spell(given string) string {
	if given == "" {
		return "not given"
	}
	return fmt.Sprintf("%.200q", given)
}

// bytesOf is collective, and returns root's data, whose length the others need not know.
func bytesOf(ctx context.Context, team *collective.Team, data []byte, root int) ([]byte, error) {
	size := []int{len(data)}
	if err := collective.Broadcast(ctx, team, size, root); err != nil {
		return nil, err
	}
	if team.Rank() != root {
		data = make([]byte, size[0])
	}
	return data, collective.Broadcast(ctx, team, data, root)
}
