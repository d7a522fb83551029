package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/cmd/rankfold/internal/verify"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/testing/vectors"
)

func TestVerifyFailsOnAWrongBit(t *testing.T) {
	t.Setenv("RANKFOLD_DEVICE", "cpu")
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(stdout, stderr *os.File) { os.Stdout, os.Stderr = stdout, stderr }(os.Stdout, os.Stderr)
	os.Stdout, os.Stderr = output, output

	wrong := vectors.Reduction("made wrong", op.Sum, op.Uint8, []byte{1, 2}, []byte{2})
	cmd := newVerifyCommand(verify.Config{Cases: []vectors.Case{wrong}})
	cmd.SetArgs([]string{})
	failure := cmd.Execute()
	text, err := os.ReadFile(output.Name())
	if err != nil || failure == nil || statusOf(failure) != 1 || !strings.Contains(string(text), "is 03, want 02") || strings.Contains(string(text), "is right") {
		t.Errorf("got %v and %v, after:\n%s", failure, err, text)
	}
}
