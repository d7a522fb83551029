// Package apirecord holds what programs can depend on against the record in api/.
package apirecord

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

// Check fails if a recorded line is not among lines, or one of lines is not recorded. With
// RANKFOLD_TEST_RECORD=1 it records the new ones. It never removes one.
func Check(t *testing.T, file string, lines []string) {
	t.Helper()
	path := filepath.Join(shareddata.Root(t), "api", file)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("this breaks programs, for api/%s promises:\n\t%s", file, line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded, lines))))
	if os.Getenv("RANKFOLD_TEST_RECORD") == "1" {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range all {
		if !slices.Contains(recorded, line) {
			t.Errorf("new, and kept for good once RANKFOLD_TEST_RECORD=1 adds it to api/%s:\n\t%s", file, line)
		}
	}
}
