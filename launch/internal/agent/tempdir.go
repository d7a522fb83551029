package agent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// tempDirFlag is the only argument of the process that keeps a TempDir.
const tempDirFlag = "--rankfold-temp-dir"

// A TempDir is a folder that only this user can open, and that is removed even if this process is
// killed: another makes it, and waits for the end of its input.
type TempDir struct {
	Path string

	keeper *exec.Cmd
	input  io.Closer
}

// NewTempDir makes a folder in the system's place for temporary files.
func NewTempDir() (*TempDir, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	keeper := exec.Command(self, tempDirFlag)
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	d := &TempDir{keeper: keeper, input: input}
	// The path lies between two NULs, as the program's own packages may print first.
	answer := bufio.NewReader(output)
	complaint, _ := answer.ReadString(0)
	path, err := answer.ReadString(0)
	if err != nil {
		d.Remove()
		return nil, errors.New(strings.TrimSpace(complaint))
	}
	d.Path = strings.TrimSuffix(path, "\x00")
	return d, nil
}

// Remove returns once the folder is gone.
func (d *TempDir) Remove() {
	_ = d.input.Close()
	_ = d.keeper.Wait() // if it was killed, the folder is left to the next line
	if d.Path != "" {
		_ = os.RemoveAll(d.Path)
	}
}

func keepTempDir() {
	outlastSignals()
	path, err := os.MkdirTemp("", "rankfold-")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("\x00%s\x00", path)
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = os.RemoveAll(path)
}
