// Package atomicfile replaces a file whole or not at all, with contents that several
// processes may write together.
//
// The contents go to a draft beside the file, which is then renamed. Its creator holds a
// lock on it, so a draft that can be locked is a dead process's, and the next one removes it.
package atomicfile

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A Draft is one process's handle on the future contents of a file. Its errors name that file.
type Draft struct {
	Token uint64 // for Join

	path, target string // as given, and with links followed
	file         *os.File
	old          fs.FileInfo // of the file to replace, or nil
}

// Create starts a draft of path, to which about size bytes will be written.
func Create(path string, size int64) (*Draft, error) {
	d := newDraft(path, rand.Uint64())
	mode := fs.FileMode(0o666)
	switch old, err := os.Stat(d.target); {
	case err == nil && !old.Mode().IsRegular():
		return nil, d.explain(errors.New("not a regular file"))
	case err == nil && unix.Access(d.target, unix.W_OK) != nil: // a rename would not mind
		return nil, d.explain(fs.ErrPermission)
	case err == nil:
		d.old, mode = old, old.Mode().Perm()|0o600 // the other writers must be able to open it
	case !errors.Is(err, fs.ErrNotExist):
		return nil, d.explain(err)
	}
	d.removeAbandoned()
	var err error
	if d.file, err = os.OpenFile(d.name(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return nil, d.explain(err)
	}
	_ = lock(d.file, true) // where there are no locks, no draft is ever taken for abandoned
	if _, err := os.Stat(d.name()); errors.Is(err, fs.ErrNotExist) {
		d.Discard()
		return Create(path, size) // another creator removed it just before it was locked
	}
	var disk unix.Statfs_t
	if unix.Fstatfs(int(d.file.Fd()), &disk) == nil && disk.Blocks > 0 && disk.Bsize > 0 && uint64(size)/uint64(disk.Bsize) > disk.Bfree {
		d.Discard()
		return nil, d.explain(fmt.Errorf("%d bytes are needed: %w", size, unix.ENOSPC))
	}
	return d, nil
}

// Join opens the draft of path that another process has created.
func Join(path string, token uint64) (d *Draft, err error) {
	d = newDraft(path, token)
	if d.file, err = os.OpenFile(d.name(), os.O_WRONLY, 0); err != nil {
		return nil, d.explain(err)
	}
	return d, nil
}

func newDraft(path string, token uint64) *Draft {
	return &Draft{Token: token, path: path, target: follow(path)}
}

// follow returns where path leads, even if a link's target does not exist yet. A loop of links
// is left for the caller's Stat to report.
func follow(path string) string {
	const mostLinks = 40
	for range mostLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(next) {
			next = dir + next // not cleaned: dir may be a link itself
		}
		path = next
	}
	return path
}

// stem returns the folder of the target's drafts and the start of their names, which is short
// however long its own name is.
func (d *Draft) stem() (dir, prefix string) {
	dir, base := filepath.Split(d.target)
	hash := fnv.New64a()
	hash.Write([]byte(base))
	return dir + "./", fmt.Sprintf(".rankfold-%016x-", hash.Sum64())
}

func (d *Draft) name() string {
	dir, prefix := d.stem()
	return fmt.Sprintf("%s%s%016x", dir, prefix, d.Token)
}

// removeAbandoned is housekeeping, and no failure of it matters.
func (d *Draft) removeAbandoned() {
	dir, prefix := d.stem()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !entry.Type().IsRegular() {
			continue
		}
		if file, err := os.OpenFile(dir+entry.Name(), os.O_WRONLY, 0); err == nil {
			if lock(file, false) == nil {
				_ = os.Remove(file.Name())
			}
			_ = file.Close()
		}
	}
}

// Write appends data to what Write has written.
func (d *Draft) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	return n, d.explain(err)
}

// WriteAt writes data at an offset. Over NFS, processes that write to one page lose data.
func (d *Draft) WriteAt(data []byte, offset int64) (int, error) {
	n, err := d.file.WriteAt(data, offset)
	return n, d.explain(err)
}

// Sync returns once this process's writes are on the disk.
func (d *Draft) Sync() error { return d.explain(d.file.Sync()) }

// Commit puts the draft in the file's place, durably. It is for the creator to call, once
// those who joined have synced.
func (d *Draft) Commit() error {
	if d.old != nil {
		if err := d.file.Chmod(d.old.Mode().Perm()); err != nil {
			return d.explain(err)
		}
	}
	if err := d.Sync(); err != nil {
		return err
	}
	if err := os.Rename(d.name(), d.target); err != nil {
		return d.explain(err)
	}
	dir, _ := d.stem()
	return d.explain(SyncDir(dir))
}

// SyncDir returns once the names in a folder are on the disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // this file system does not sync folders
	}
	return err
}

// Discard closes the draft, and removes it unless it has been committed. d may be nil.
func (d *Draft) Discard() {
	if d != nil {
		_ = os.Remove(d.name()) // it is gone already if all went well
		_ = d.file.Close()      // Sync has reported whatever this could
	}
}

func (d *Draft) explain(err error) error {
	if err == nil {
		return nil
	}
	if ofDraft, ok := errors.AsType[*fs.PathError](err); ok {
		err = ofDraft.Err
	}
	return &fs.PathError{Op: "write", Path: d.path, Err: err}
}
