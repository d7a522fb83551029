package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/files/arrayio"
	"github.com/rankfold/rankfold/internal/files/atomicfile"
	"github.com/rankfold/rankfold/internal/files/npy"
)

// Save writes the items as the commit of this number, which is on the disk when it returns. Numbers
// must rise; the last one again is on the disk already. Only the newest few commits are kept.
func (f *Folder) Save(ctx context.Context, number uint64, items []Item) error {
	if f.saved && number == f.position.Commit {
		return nil
	}
	if number < f.position.Commit {
		return fault.Invalid("commit %d cannot be saved after commit %d", number, f.position.Commit)
	}
	p := position{f.position.Membership, number}
	if err := f.save(ctx, p, items); err != nil {
		return fmt.Errorf("save commit %d: %w", number, err)
	}
	f.position, f.saved = p, true
	return nil
}

func (f *Folder) save(ctx context.Context, p position, items []Item) error {
	if err := f.onRank0(ctx, func() error { return startDraft(f.dir, p, items) }); err != nil {
		return err
	}
	for i, item := range items {
		if item.Array == nil {
			continue
		}
		if err := saveArray(ctx, itemPath(p.path(f.dir, draft), i), item); err != nil {
			return err
		}
	}
	return f.onRank0(ctx, func() error { return publish(f.dir, p) })
}

// startDraft writes all of a commit but its arrays.
func startDraft(dir string, p position, items []Item) error {
	text, err := encodeManifest(items)
	if err != nil {
		return err
	}
	prune(dir, p) // or saves that are killed again and again would fill the disk
	path := p.path(dir, draft)
	err = os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has been removed, by a later membership or by hand", filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	for i, item := range items {
		if item.Array != nil {
			continue
		}
		header, err := npy.Header(item.stored())
		if err != nil {
			return err
		}
		if err := writeFile(itemPath(path, i), header, item.Bytes); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(path, manifestName), text)
}

// writeFile returns once the file and its name are on the disk.
func writeFile(path string, parts ...[]byte) error {
	file, err := atomicfile.Create(path, 0)
	if err != nil {
		return err
	}
	defer file.Discard()
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			return err
		}
	}
	return file.Commit()
}

func saveArray(ctx context.Context, path string, item Item) error {
	if item.Elem.Type == op.Opaque {
		return saveAsBytes(ctx, path, item.Array)
	}
	return arrayio.Save(ctx, path, item.Array, item.Elem.Type, nil)
}

// publish turns a finished draft into a commit. Older ones go only once that is durable.
func publish(dir string, p position) error {
	if err := os.Rename(p.path(dir, draft), p.path(dir, commit)); err != nil {
		return err
	}
	if err := cmp.Or(atomicfile.SyncDir(membership.path(dir, p.Membership)), atomicfile.SyncDir(dir)); err != nil {
		return err
	}
	prune(dir, p)
	return nil
}
