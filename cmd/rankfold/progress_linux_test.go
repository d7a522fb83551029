package main_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// slowly is a pause in a stream, long enough to earn a bar.
type slowly struct{}

func (slowly) Read([]byte) (int, error) {
	time.Sleep(700 * time.Millisecond)
	return 0, io.EOF
}

func TestProgressShowsOnATerminalOnly(t *testing.T) {
	s := newShell(t)
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	s.check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	s.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)

	shown, piped := s.command("reduce - -n 2"), s.command("reduce -")
	shown.Stderr = terminal
	for _, p := range []*process{shown, piped} {
		// The first part is more than a pipe holds, so the reading has begun before the pause.
		p.Stdin = io.MultiReader(strings.NewReader(strings.Repeat("1\n", 600_000)), slowly{}, strings.NewReader("1\n"))
		s.check(p.Start())
	}
	s.check(terminal.Close())
	drawn, _ := io.ReadAll(screen) // which ends in an error once no process has the terminal
	s.check(screen.Close())
	for _, p := range []*process{shown, piped} {
		if p.wait() != 0 || !strings.HasPrefix(p.stdout.String(), "600001\n") || p.stderr.Len() > 0 {
			t.Errorf("got %q and %q", &p.stdout, &p.stderr)
		}
	}
	s.contains(string(drawn), "reading")
}
