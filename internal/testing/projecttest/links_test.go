package projecttest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/shareddata"
)

func TestLinksLeadToFiles(t *testing.T) {
	root := os.DirFS(shareddata.Root(t))
	code, link := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
	err := fs.WalkDir(root, ".", func(page string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(page, ".md") {
			return err
		}
		text, err := fs.ReadFile(root, page)
		for _, match := range link.FindAllSubmatch(code.ReplaceAll(text, nil), -1) {
			if _, err := fs.Stat(root, path.Join(path.Dir(page), string(match[1]))); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
