package folder

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// keptCommits includes one for the user to go back to, and for a reader that has just chosen it.
const keptCommits = 2

// ourFile matches what a save writes: items, the manifest, and package atomicfile's drafts of either.
var ourFile = regexp.MustCompile(`^((0|[1-9]\d*)\.npy|manifest\.json|\.rankfold-[0-9a-f]{16}-[0-9a-f]{16})$`)

// prune removes old commits and what killed saves have left, up to position p. What is later belongs to
// a later membership. It is housekeeping: whatever fails is tried again at the next save.
func prune(dir string, p position) {
	upToP := func(k kind) []position {
		all, _ := positions(dir, k)
		return slices.DeleteFunc(all, func(q position) bool { return q.compare(p) > 0 })
	}
	// Renaming comes first, so that no commit is ever partial, nor a draft that its writer may yet finish.
	discard := func(q position, k kind) {
		if isOurs(dir, q, k) {
			_ = os.Rename(q.path(dir, k), q.path(dir, discarded))
		}
	}
	commits := upToP(commit)
	for _, q := range commits[min(keptCommits, len(commits)):] {
		discard(q, commit)
	}
	for _, q := range upToP(draft) {
		discard(q, draft)
	}
	for _, q := range upToP(discarded) {
		if isOurs(dir, q, discarded) {
			removeOurFiles(q.path(dir, discarded))
		}
	}
	removeEmptyMemberships(dir, p.Membership)
}

func removeEmptyMemberships(dir string, before uint64) {
	memberships, _ := membership.list(dir)
	for _, m := range memberships {
		if path := membership.path(dir, m); m < before && isDir(path) {
			_ = os.Remove(path) // only if it is empty
		}
	}
}

// isOurs reports whether a subfolder is reached through no link, which only the user would have made.
func isOurs(dir string, p position, k kind) bool {
	return isDir(membership.path(dir, p.Membership)) && isDir(p.path(dir, k))
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// removeOurFiles removes dir too, unless the user has put something in it.
func removeOurFiles(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() && ourFile.MatchString(entry.Name()) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}
