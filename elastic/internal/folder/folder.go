// Package folder keeps an elastic group's commits on disk, in the format that docs/files.md describes.
// A team saves a commit, and a team of any size and layout loads it.
//
// Nothing is ever overwritten. Each membership makes a subfolder with a higher number than any before,
// writes a commit there as a draft, and renames the finished draft. The newest commit is the highest of
// the highest membership that has any. So a writer that the group has given up can only add a commit
// that later ones outrank, and no lock is needed: making and renaming a folder are atomic on NFS too.
//
// [Open], [Folder.Save] and [Folder.Load] are collective. A fault of the disk or of a file is the
// same error on all ranks, and leaves the team usable. But a rank that does not see the folder fails alone.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/elem"
	"github.com/rankfold/rankfold/internal/engine"
	"github.com/rankfold/rankfold/internal/files/agree"
)

// An Item is one named piece of a group's state. All ranks give alike items, in the same order.
type Item struct {
	Name string
	Elem *elem.Info

	// The elements are those of Array or, if that is nil, in Bytes. Rank 0's Bytes are saved, and all are loaded.
	Bytes []byte
	Array *engine.Array
}

// A Folder is one rank's handle on the commits, for the time of one membership.
type Folder struct {
	team     *collective.Team
	dir      string
	position position // this membership, and the commit that it last saved
	saved    bool
}

// Open creates dir if need be, and gives the team's membership its place after all that came before.
// For that order to be the group's, the team may save only commits that it makes after Open.
func Open(ctx context.Context, team *collective.Team, dir string) (*Folder, error) {
	f := &Folder{team: team, dir: dir}
	err := f.onRank0(ctx, func() (err error) {
		f.position.Membership, err = claim(ctx, dir)
		return err
	})
	if err == nil {
		err = agree.Value(ctx, team, &f.position)
	}
	if err == nil {
		err = f.checkShared()
	}
	if err != nil {
		return nil, fmt.Errorf("open the folder of commits: %w", err)
	}
	return f, nil
}

// onRank0 is collective, and returns the error of a task that only rank 0 does.
func (f *Folder) onRank0(ctx context.Context, task func() error) error {
	var err error
	if f.team.Rank() == 0 {
		err = task()
	}
	return agree.On(ctx, f.team, err)
}

// claim makes the subfolder of a new membership, and returns its number.
func claim(ctx context.Context, dir string) (uint64, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, err
	}
	var mine uint64
	for {
		// The listing is repeated after success, as the number may have been free only because
		// a later membership had cleared it away.
		taken, err := membership.list(dir)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		var highest uint64
		if len(taken) > 0 {
			highest = taken[0]
		}
		if mine != 0 && mine >= highest {
			removeEmptyMemberships(dir, mine)
			return mine, nil
		}
		if highest == math.MaxUint64 {
			return 0, fmt.Errorf("no number is left after %s", membership.path(dir, highest))
		}
		mine = highest + 1
		err = os.Mkdir(membership.path(dir, mine), 0o777)
		if errors.Is(err, fs.ErrExist) {
			mine = 0
		} else if err != nil {
			return 0, err
		}
	}
}

func (f *Folder) checkShared() error {
	_, err := os.Stat(membership.path(f.dir, f.position.Membership))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is not the folder that rank 0 sees; it must be on a file system that all members share",
			collective.ErrMismatch, f.dir)
	}
	return err
}
