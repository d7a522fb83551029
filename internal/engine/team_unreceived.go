package engine

import (
	"fmt"
	"slices"

	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// What Close does for messages, signals and locks, whose waits are no collective calls and so would not meet it.

// announceClose tells those who may be waiting for this rank that it is closing some teams, and each receiver
// how many messages it has had. It returns the flags for the opening exchange, which completes all that.
func (c *call) announceClose(teams ...*Team) (f exchange.Flags) {
	for _, t := range teams {
		if t.Err() != nil {
			continue
		}
		sent := t.mail.Sent()
		if len(sent) > 0 {
			f |= exchange.Messaged
		}
		if t.closings.Close(sent) {
			c.team.wrote.Store(true)
		}
	}
	return f
}

// unreceived are some messages between two ranks of the job, or none.
type unreceived struct{ from, to, count int }

// unreceivedOn returns the first that this rank finds, once all ranks have announced that they close.
func unreceivedOn(teams ...*Team) unreceived {
	for _, t := range teams {
		if from, count := t.mail.Unreceived(); count > 0 && t.Err() == nil {
			return unreceived{t.members[from], t.members[t.rank], count}
		}
	}
	return unreceived{}
}

// checkReceived is collective, and fails on all ranks if any has left messages unreceived on those teams.
func (c *call) checkReceived(teams ...*Team) error {
	mine := unreceivedOn(teams...)
	gathered, _, err := c.gather(0, view.Of(&mine))
	if err != nil {
		return err
	}
	for _, u := range view.As[unreceived](gathered) {
		from, to := slices.Index(c.team.members, u.from), slices.Index(c.team.members, u.to)
		switch {
		case u.count == 0:
			continue
		case from < 0 || to < 0:
			return exchange.ErrProtocol
		}
		text := fmt.Sprintf("%v: rank %d never received %d of the messages from rank %d", &c.sig, to, u.count, from)
		return &signature.Mismatch{Text: text, Ranks: []int{min(from, to), max(from, to)}}
	}
	return nil
}
