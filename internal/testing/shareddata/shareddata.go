// Package shareddata gives tests the public data sets that are kept beside the
// repository, in ../shared/data, and never copied into it.
package shareddata

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Path returns where a file such as "csv/co2.csv" is. If it is absent the test is
// skipped, or fails when CI is set and ../shared exists.
func Path(t testing.TB, name string) string {
	t.Helper()
	shared := filepath.Join(Root(t), "..", "shared")
	path := filepath.Join(shared, "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if _, sharedErr := os.Stat(shared); sharedErr == nil && os.Getenv("CI") != "" {
			t.Fatalf("public test data is missing: %v", err)
		}
		t.Skipf("public test data is absent: %v", err)
	}
	return path
}

// Root returns the repository's root: the nearest directory, from the working
// directory upwards, that holds go.mod. Without one the test is skipped.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Skip("the test is not running inside the repository")
		}
		dir = parent
	}
}

// Cases decodes the list of cases in a JSON file such as "vectors/philox_kat.json".
func Cases[T any](t testing.TB, name string) []T {
	t.Helper()
	text, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []T }
	if err := json.Unmarshal(text, &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("%s holds no cases: %v", name, err)
	}
	return file.Cases
}
