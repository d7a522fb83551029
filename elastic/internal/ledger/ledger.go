// Package ledger keeps a group's record where all its members can compare and set it: in JetStream,
// or in memory for members that share a process.
package ledger

import (
	"context"
	"errors"
	"sync"

	"github.com/rankfold/rankfold/elastic/internal/roster"
)

// A Ledger holds the record of one job. It is safe for concurrent use. An error may pass unless it is a
// [Refusal].
type Ledger interface {
	// Read returns an entry that is or was the newest. Where there is none, its record is zero.
	Read(ctx context.Context) (roster.Entry, error)

	// Write stores a record if the newest entry has the revision that it replaces, and returns the new
	// revision. After an error it may have done so all the same, or may yet.
	Write(ctx context.Context, r roster.Record, replaces uint64) (revision uint64, err error)
}

// A Refusal is an error that only an operator can cure.
type Refusal struct {
	Err error
	// Final is false if a cluster may also give this answer for a moment, while it changes.
	Final bool
}

func (r *Refusal) Error() string { return r.Err.Error() }

// Unwrap returns the cause.
func (r *Refusal) Unwrap() error { return r.Err }

// A Memory is the ledger of members in one process. The zero value is empty.
type Memory struct {
	mu    sync.Mutex
	entry roster.Entry
}

var errConflict = errors.New("another member has written first")

// Read implements Ledger.
func (m *Memory) Read(context.Context) (roster.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entry, nil
}

// Write implements Ledger.
func (m *Memory) Write(_ context.Context, r roster.Record, replaces uint64) (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if replaces != m.entry.Revision {
		return 0, errConflict
	}
	m.entry = roster.Entry{Revision: replaces + 1, Record: r}
	return m.entry.Revision, nil
}
