package arrayio

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
)

func TestAMappedFileCannotBeShortened(t *testing.T) {
	dir := t.TempDir()
	probe, err := os.OpenFile(filepath.Join(dir, "probe"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = unix.FcntlInt(probe.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	}
	if err := errors.Join(err, probe.Close()); err != nil {
		t.Skip("no leases here:", err)
	}
	path := filepath.Join(dir, "a.npy")
	err = collective.RunLocal(t.Context(), 1, func(ctx context.Context, team *collective.Team) error {
		if err := Generate(ctx, team, path, op.Uint8, 3, nil, func(_ int, piece []byte) { copy(piece, "abc") }); err != nil {
			return err
		}
		file, err := Open(ctx, team, path)
		if err != nil {
			return err
		}
		defer file.Close()
		part, mapped, err := file.MapParts(ctx, true)
		if err != nil || !mapped || string(part) != "abc" {
			t.Errorf("got %q, %v and %v", part, mapped, err)
		}
		if _, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|unix.O_NONBLOCK, 0); !errors.Is(err, unix.EWOULDBLOCK) {
			t.Errorf("a writer got %v, and did not have to wait", err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
