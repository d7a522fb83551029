package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A kind is a kind of numbered subfolder, and the start of its name.
type kind string

const (
	membership kind = "membership-" // holds the other three
	draft      kind = "draft-"      // a commit that is being written
	commit     kind = "commit-"     // a whole one
	discarded  kind = "discarded-"  // either, while it is being removed
)

const manifestName = "manifest.json"

func (k kind) name(number uint64) string { return fmt.Sprintf("%s%08d", k, number) }

func (k kind) path(dir string, number uint64) string { return filepath.Join(dir, k.name(number)) }

// list returns the numbers of this kind in dir, highest first. Any other spelling is the user's.
// A dir that has been removed, or is a file, holds none.
func (k kind) list(dir string) ([]uint64, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var numbers []uint64
	for _, entry := range entries {
		number, err := strconv.ParseUint(strings.TrimPrefix(entry.Name(), string(k)), 10, 64)
		if err == nil && k.name(number) == entry.Name() {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers, err
}

// itemPath returns the file of the i-th item in a manifest. No name of the user's is part of it.
func itemPath(dir string, i int) string { return filepath.Join(dir, strconv.Itoa(i)+".npy") }

// A position orders commits.
type position struct{ Membership, Commit uint64 }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.Membership, q.Membership), cmp.Compare(p.Commit, q.Commit))
}

func (p position) path(dir string, k kind) string {
	return k.path(membership.path(dir, p.Membership), p.Commit)
}

// positions lists the subfolders of one kind in all memberships, newest first.
func positions(dir string, k kind) ([]position, error) {
	memberships, err := membership.list(dir)
	if err != nil {
		return nil, err
	}
	var all []position
	for _, m := range memberships {
		numbers, err := k.list(membership.path(dir, m))
		if err != nil {
			return nil, err
		}
		for _, number := range numbers {
			all = append(all, position{m, number})
		}
	}
	return all, nil
}
