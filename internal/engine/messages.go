package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine/mail"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
)

// TrySend sends a short message from the host if that is quickly done, and reports whether it did.
func (t *Team) TrySend(ctx context.Context, e *elem.Info, src []byte, to int) bool {
	return t.isUsable(ctx, e) && t.mail.TrySend(e, src, to)
}

// TryRecv receives a short message into dst if that is quickly done. It returns its size in bytes, or -1.
func (t *Team) TryRecv(ctx context.Context, e *elem.Info, dst []byte, from int) int {
	if !t.isUsable(ctx, e) {
		return -1
	}
	return t.mail.TryRecv(e, dst, from)
}

func (t *Team) isUsable(ctx context.Context, e *elem.Info) bool {
	return !t.isNone() && t.cause.Load() == nil && e.Err == nil && ctx.Err() == nil
}

// Send sends src to another rank.
func (t *Team) Send(ctx context.Context, e *elem.Info, src *Buffer, to int) error {
	if t.isNone() || !t.isPeer(to) {
		return t.refusePeer("Send", to)
	}
	return t.swap(ctx, e, nil, src, to, mail.Nobody)
}

// Recv receives another rank's next message.
func (t *Team) Recv(ctx context.Context, e *elem.Info, room Room, from int) error {
	if t.isNone() || !t.isPeer(from) {
		return t.refusePeer("Recv", from)
	}
	return t.swap(ctx, e, room, new(Buffer), mail.Nobody, from)
}

// SendRecv is Send and Recv at once. Either rank may be mail.Nobody, or both may be this one.
func (t *Team) SendRecv(ctx context.Context, e *elem.Info, room Room, src *Buffer, to, from int) error {
	if t.isNone() {
		return errNoTeam
	}
	for _, peer := range [...]int{to, from} {
		if peer < mail.Nobody || peer >= t.Size() {
			return t.refusePeer("SendRecv", peer)
		}
	}
	if (to == t.rank) != (from == t.rank) {
		return fault.Invalid("SendRecv to rank %d from rank %d: a rank that sends to itself must also receive from itself", to, from)
	}
	return t.swap(ctx, e, room, src, to, from)
}

func (t *Team) isPeer(rank int) bool { return uint(rank) < uint(t.Size()) && rank != t.rank }

func (t *Team) refusePeer(what string, rank int) error {
	switch {
	case t.isNone():
		return errNoTeam
	case rank == t.rank:
		return fault.Invalid("%s names its own rank, %d, which only SendRecv may", what, rank)
	}
	return fault.Invalid("%s names rank %d, in a team of %d", what, rank, t.Size())
}

func (t *Team) swap(ctx context.Context, e *elem.Info, room Room, src *Buffer, to, from int) error {
	if cause := t.failed(); cause != nil {
		return cause.err
	}
	if e.Err != nil || src.Err != nil {
		return firstError(e.Err, src.Err)
	}
	err := ctx.Err()
	if err == nil {
		err = t.mail.Swap(ctx, e, mail.Memory{Span: src.Span, GPU: src.GPU}, to, func(n int) (mail.Memory, error) {
			dst, err := room.of(n, e.Size)
			return mail.Memory{Span: dst.Span, GPU: dst.GPU}, err
		}, from)
	}
	if err != nil {
		return t.failMessage(ctx, err, to, from)
	}
	return nil
}

// failMessage breaks the team, since the peer may be left with half a message, and returns what to report.
func (t *Team) failMessage(ctx context.Context, err error, to, from int) error {
	what := fmt.Sprintf("SendRecv to rank %d from rank %d", to, from)
	if to == mail.Nobody {
		what = fmt.Sprintf("Recv from rank %d", from)
	} else if from == mail.Nobody {
		what = fmt.Sprintf("Send to rank %d", to)
	}
	switch {
	case t.Err() != nil && (errors.Is(err, lane.ErrHalted) || errors.Is(err, mail.ErrBusy)):
		return t.Err()
	case errors.Is(err, mail.ErrBusy):
		return fault.Invalid("%s: %v", what, err)
	case errors.Is(err, mail.ErrNeverReceived):
		return t.disagree([]int{to}, "%s on rank %d: %v", what, t.rank, err)
	case errors.Is(err, mail.ErrNeverSent):
		return t.disagree([]int{from}, "%s on rank %d: %v", what, t.rank, err)
	case errors.As(err, new(mail.WrongType)):
		return t.disagree([]int{min(from, t.rank), max(from, t.rank)}, "%s on rank %d: %v", what, t.rank, err)
	case err == ctx.Err(): //nolint:errorlint // only the context's own error, not one that wraps another's
		err = errorOf(ctx)
	}
	err = fmt.Errorf("%s: %w", what, err)
	t.breakWith(t.abortion(err, err.Error(), t.currentCall()))
	return err
}
