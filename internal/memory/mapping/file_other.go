//go:build !linux

package mapping

import (
	"errors"
	"os"
)

func newFile(int) (*os.File, error) { return nil, errors.ErrUnsupported }

func preferHugePages([]byte) {}

func makeHugePages([]byte) {}
