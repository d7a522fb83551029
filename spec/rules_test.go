// Package spec_test holds the specification and the tests to each other.
package spec_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/vectors"
)

var (
	definition = regexp.MustCompile(`\*\*\[([A-Z]+-\d+)\]\*\*`)
	citation   = regexp.MustCompile(`(?ms)^Rules:([^.]*)`) // may run over several lines
)

func TestEveryRuleIsTested(t *testing.T) {
	defined, cited := definedRules(t), citedRules(t)
	for _, id := range slices.Sorted(maps.Keys(defined)) {
		if cited[id] == "" {
			t.Errorf("%s: no vector or test cites %s", defined[id], id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(cited)) {
		if defined[id] == "" {
			t.Errorf("%s cites %q, which is no rule", cited[id], id)
		}
	}
}

// definedRules maps each rule's id to its chapter.
func definedRules(t *testing.T) map[string]string {
	chapters, err := filepath.Glob("*.md")
	if err != nil || len(chapters) == 0 {
		t.Fatalf("found no chapters: %v", err)
	}
	defined := map[string]string{}
	for _, chapter := range chapters {
		text, err := os.ReadFile(chapter)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range definition.FindAllStringSubmatch(string(text), -1) {
			if id := match[1]; defined[id] != "" {
				t.Errorf("%s is defined in %s and again in %s", id, defined[id], chapter)
			}
			defined[match[1]] = chapter
		}
	}
	return defined
}

// citedRules maps each cited id to one of the places that cite it.
func citedRules(t *testing.T) map[string]string {
	cases, err := vectors.All()
	if err != nil {
		t.Fatal(err)
	}
	cited := map[string]string{}
	for _, c := range cases {
		if len(c.Rules) == 0 {
			t.Errorf("the vector %q cites no rule", &c)
		}
		for _, id := range c.Rules {
			cited[id] = "the vector " + c.String()
		}
	}
	err = filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(path, "_test.go"):
			return addCitations(cited, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return cited
}

func addCitations(cited map[string]string, path string) error {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	for _, decl := range file.Decls {
		test, ok := decl.(*ast.FuncDecl)
		if !ok || !strings.HasPrefix(test.Name.Name, "Test") {
			continue
		}
		for _, match := range citation.FindAllStringSubmatch(test.Doc.Text(), -1) {
			for id := range strings.SplitSeq(match[1], ",") {
				cited[strings.TrimSpace(id)] = path + ": " + test.Name.Name
			}
		}
	}
	return nil
}
