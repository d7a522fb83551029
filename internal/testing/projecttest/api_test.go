package projecttest

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/testing/apirecord"
	"github.com/rankfold/rankfold/internal/testing/shareddata"
	"github.com/rankfold/rankfold/launch"
)

func isPublic(path string) bool {
	return strings.HasPrefix(path, module) && !strings.Contains(path, "/internal/")
}

func TestGoAPIIsAsRecorded(t *testing.T) {
	archives, public := make(map[string]string), []string(nil)
	for _, line := range goLines(t, nil, "list", "-deps", "-export", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`, "./...") {
		path, archive, _ := strings.Cut(line, " ")
		archives[path] = archive
		if isPublic(path) && archive != "" {
			public = append(public, path)
		}
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	var lines []string
	for _, path := range public {
		pkg, err := loader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, strings.TrimPrefix(path, module)+": "+line)
				}
			}
		}
	}
	apirecord.Check(t, "go.txt", append(lines, flagsOfMain()...))
}

// flagsOfMain returns the flags that launch.Main gives a program. With no arguments it launches nothing.
func flagsOfMain() (lines []string) {
	defer func(flags *flag.FlagSet, args []string) { flag.CommandLine, os.Args = flags, args }(flag.CommandLine, os.Args)
	flag.CommandLine, os.Args = new(flag.FlagSet), os.Args[:1]
	launch.Main()
	flag.VisitAll(func(f *flag.Flag) { lines = append(lines, "launch: flag -"+f.Name) })
	return lines
}

// describe returns all that a program can depend on, and nothing else: no parameter's name.
func describe(object types.Object) []string {
	qualify := func(other *types.Package) string {
		if other == object.Pkg() {
			return ""
		}
		return other.Name()
	}
	spell := func(t types.Type) string {
		return parameterName.ReplaceAllString(types.TypeString(t, qualify), "$1$2")
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", object.Name(), spell(object.Type()), object.Val())}
	case *types.TypeName:
		return describeType(object, spell)
	case *types.Func:
		return []string{"func " + object.Name() + strings.TrimPrefix(spell(object.Type()), "func")}
	}
	return []string{fmt.Sprintf("var %s %s", object.Name(), spell(object.Type()))}
}

var parameterName = regexp.MustCompile(`(\(|, )[a-z_]\w* ([^,()])`)

func describeType(object *types.TypeName, spell func(types.Type) string) []string {
	name, t := object.Name(), object.Type()
	lines := []string{"type " + spell(t)}
	if types.Comparable(t) {
		lines = append(lines, "type "+name+" is comparable")
	}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", name, field.Name(), spell(field.Type()), fields.Tag(i))))
			}
		}
	} else if isSealed(t) {
		lines[0] += " sealed interface"
	} else {
		lines[0] += " " + spell(t.Underlying())
	}
	onValue, all := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	if isSealed(t) {
		all = onValue // a pointer to an interface has no methods
	}
	for method := range all.Methods() {
		receiver := "*" + name
		if onValue.Lookup(method.Obj().Pkg(), method.Obj().Name()) != nil {
			receiver = name
		}
		if method.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, method.Obj().Name(), strings.TrimPrefix(spell(method.Type()), "func")))
		}
	}
	return lines
}

// isSealed reports whether t is an interface that no other package can implement, so that its
// unexported methods are free to change.
func isSealed(t types.Type) bool {
	i, ok := t.Underlying().(*types.Interface)
	return ok && slices.ContainsFunc(slices.Collect(i.Methods()), func(m *types.Func) bool { return !m.Exported() })
}

func TestVariablesAreAsRecorded(t *testing.T) {
	variable := regexp.MustCompile(`"(RANKFOLD_[A-Z_]+)[="]`)
	var names []string
	for _, path := range goLines(t, nil, "list", "-f", "{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}}\n{{end}}", "./...") {
		if relative, _ := filepath.Rel(shareddata.Root(t), path); path == "" || strings.Contains(relative, "test") {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range variable.FindAllSubmatch(source, -1) {
			if name := string(match[1]); name != "RANKFOLD_REPORT_TO_LAUNCHER" { // between the command and its own copies
				names = append(names, name)
			}
		}
	}
	apirecord.Check(t, "variables.txt", names)
}
