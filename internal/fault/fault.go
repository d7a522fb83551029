// Package fault holds the errors that every layer reports and package collective exports.
package fault

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The kinds of failure; package collective says what each means.
var (
	ErrInvalid     = errors.New("invalid argument")
	ErrUnsupported = errors.New("unsupported")
	ErrMismatch    = errors.New("ranks disagree")
	ErrRankLost    = errors.New("rank lost")
	ErrAborted     = errors.New("aborted")
	ErrClosed      = errors.New("closed")
)

// A RankError is a failure that some ranks are at fault for.
type RankError struct {
	// Ranks lists the ranks at fault in ascending order, numbered as in the team that failed.
	Ranks []int
	// Late lists, numbered in the same way, the ranks that had not arrived when a deadline passed on any rank.
	Late []int
	err  error
}

func (e *RankError) Error() string {
	if e.err == nil {
		return "failure of " + Name(e.Ranks)
	}
	return e.err.Error()
}

// Unwrap returns the failure itself, so that errors.Is finds its kind.
func (e *RankError) Unwrap() error { return e.err }

// Blame returns a RankError whose text and causes are those of fmt.Errorf.
func Blame(ranks []int, format string, args ...any) error {
	return &RankError{Ranks: ranks, err: fmt.Errorf(format, args...)}
}

// BlameLate is Blame for a failure that a deadline caused.
func BlameLate(ranks, late []int, format string, args ...any) error {
	return &RankError{Ranks: ranks, Late: late, err: fmt.Errorf(format, args...)}
}

// Invalid returns an ErrInvalid with an explanation.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Name spells out ascending ranks for a message: "rank 2" or "ranks 0, 1, 4-9". A long
// list is cut short.
func Name(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	const mostParts = 12
	var parts []string
	for len(ranks) > 0 && len(parts) < mostParts {
		run := 1
		for run < len(ranks) && ranks[run] == ranks[0]+run {
			run++
		}
		if run < 4 {
			parts, ranks = append(parts, strconv.Itoa(ranks[0])), ranks[1:]
			continue
		}
		parts, ranks = append(parts, fmt.Sprintf("%d-%d", ranks[0], ranks[run-1])), ranks[run:]
	}
	text := "ranks " + strings.Join(parts, ", ")
	if len(ranks) > 0 {
		text += fmt.Sprintf(" and %d more", len(ranks))
	}
	return text
}
