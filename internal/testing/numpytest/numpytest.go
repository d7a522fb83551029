// Package numpytest lets tests ask NumPy for its answer.
package numpytest

import (
	"os"
	"os/exec"
	"testing"
)

// Run runs a script in dir, with NumPy as np, and returns what it prints. Without NumPy the test is
// skipped, or fails when CI is set.
func Run(t *testing.T, dir, script string) string {
	t.Helper()
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(t.Context(), python, "-c", "import numpy").Run() != nil {
			continue
		}
		cmd := exec.CommandContext(t.Context(), python, "-c", "import numpy as np\n"+script)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	if os.Getenv("CI") != "" {
		t.Fatal("no python3 imports numpy")
	}
	t.Skip("no python3 imports numpy")
	return ""
}
