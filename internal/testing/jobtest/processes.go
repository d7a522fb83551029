package jobtest

import (
	"bytes"
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/launch"
)

// Processes runs f on ranks that are real processes. Each is a copy of the test binary that runs
// only the calling test, which must therefore call this once. config needs no Command.
func Processes(t *testing.T, config launch.Config, f Func) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	defer cancel()
	if os.Getenv("RANKFOLD_RANK") != "" {
		if err := collective.Run(ctx, f); err != nil {
			t.Fatal(err)
		}
		return
	}
	var patterns []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	var stdout, stderr bytes.Buffer
	config.Command = []string{os.Args[0], "-test.v", "-test.run", strings.Join(patterns, "/")}
	config.Tag, config.Stdin, config.Stdout, config.Stderr = true, strings.NewReader(""), &stdout, &stderr
	err := launch.Run(ctx, config)
	if passed := strings.Count(stdout.String(), "--- PASS: "+t.Name()+" "); err != nil || passed != config.Ranks {
		t.Fatalf("%d of %d ranks passed: %v\n%s%s", passed, config.Ranks, err, &stdout, &stderr)
	}
}
