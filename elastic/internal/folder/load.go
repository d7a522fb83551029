package folder

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/arrayio"
)

// ErrEmpty says that no commit has been saved.
var ErrEmpty = errors.New("the folder holds no commit")

// A finding is what rank 0 tells the others of the newest commit.
type finding struct {
	Found    bool
	Position position
	Manifest manifest
}

// Load fills the items with the newest commit, and returns its number. If its names, types or lengths
// are others, the error is ErrMismatch. A damaged commit is an error too, and no reason to take an older
// one. All that is checked before any item is written.
func (f *Folder) Load(ctx context.Context, items []Item) (number uint64, err error) {
	var newest finding
	err = f.onRank0(ctx, func() (err error) {
		newest, err = findNewest(f.dir)
		return err
	})
	if err == nil {
		newest, err = agree.First(ctx, f.team, newest)
	}
	if err != nil {
		return 0, fmt.Errorf("load the newest commit: %w", err)
	}
	if !newest.Found {
		return 0, ErrEmpty
	}
	path := newest.Position.path(f.dir, commit)
	if err := f.load(ctx, path, newest.Manifest, items); err != nil {
		return 0, fmt.Errorf("load %s: %w", path, err)
	}
	return newest.Position.Commit, nil
}

func findNewest(dir string) (finding, error) {
	commits, err := positions(dir, commit)
	if err != nil || len(commits) == 0 {
		return finding{}, err
	}
	m, err := readManifest(filepath.Join(commits[0].path(dir, commit), manifestName))
	return finding{Found: true, Position: commits[0], Manifest: m}, err
}

func (f *Folder) load(ctx context.Context, dir string, m manifest, items []Item) error {
	indices, err := m.locate(items)
	if err := agree.On(ctx, f.team, err); err != nil {
		return err
	}
	files := make([]*arrayio.File, len(items))
	for k, item := range items {
		path := itemPath(dir, indices[k])
		file, err := arrayio.Open(ctx, f.team, path)
		if err != nil {
			return err
		}
		defer file.Close()
		// All ranks have the same file open, so they fail alike.
		if t, n := item.stored(); file.Type() != t || file.Len() != n {
			return fmt.Errorf("%s is damaged: it holds %d of %v, and the manifest calls for %d of %v", path, file.Len(), file.Type(), n, t)
		}
		files[k] = file
	}
	for k, item := range items {
		if err := f.loadItem(ctx, files[k], item); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) loadItem(ctx context.Context, file *arrayio.File, item Item) error {
	switch {
	case item.Array == nil:
		return agree.On(ctx, f.team, file.Read(item.Bytes, file.Type(), 0))
	case item.Elem.Type == op.Opaque:
		return loadFromBytes(ctx, file, item.Array)
	}
	return file.ReadInto(ctx, item.Array, file.Type(), nil)
}
