package launch

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// minSecret keeps out secrets that could be guessed from the server's public key.
const minSecret = 16

// sharedSecret returns the secret of launchers that were started apart: RANKFOLD_SECRET, or else
// a file of the user's, which serves every cluster whose nodes share their home directories.
func sharedSecret() (string, error) {
	source, secret := "RANKFOLD_SECRET", os.Getenv("RANKFOLD_SECRET")
	if secret == "" {
		var err error
		if source, secret, err = secretFile(); err != nil {
			return "", fmt.Errorf("RANKFOLD_SECRET is not set, and there is no file to stand in for it: %w", err)
		}
	}
	if len(secret) < minSecret {
		return "", fmt.Errorf("%s holds fewer than %d characters", source, minSecret)
	}
	return secret, nil
}

func secretFile() (path, secret string, err error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", "", err
	}
	path = filepath.Join(dir, "rankfold", "secret")
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createSecret(path)
	} else if err == nil && info.Mode().Perm()&0o077 != 0 {
		err = fmt.Errorf("other users have access to %s", path)
	}
	if err != nil {
		return "", "", err
	}
	text, err := os.ReadFile(path)
	return path, strings.TrimSpace(string(text)), err
}

// createSecret links a finished file into place, so that nodes that race all end with the winner's.
func createSecret(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	defer func() { _ = os.Remove(draft) }()
	if err := os.WriteFile(draft, []byte(rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
