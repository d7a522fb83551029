package natstest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// StartProgram runs the installed nats-server, which may be a much older release, as a process on
// loopback. It returns the server's URL and its process, and skips the test if there is none.
func StartProgram(t testing.TB, args ...string) (string, *os.Process) {
	t.Helper()
	program, err := exec.LookPath("nats-server")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nats-server")
	}
	if err != nil {
		t.Skip("nats-server is not installed")
	}
	dir := t.TempDir()
	cmd := exec.Command(program, append([]string{"--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir", dir}, args...)...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have done so
		_ = cmd.Wait()
	})
	var ports struct{ NATS []string }
	waitFor(t, "nats-server to listen", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, fmt.Sprintf("nats-server_%d.ports", cmd.Process.Pid)))
		return json.Unmarshal(text, &ports) == nil && len(ports.NATS) > 0
	})
	return ports.NATS[0], cmd.Process
}
