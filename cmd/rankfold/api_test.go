package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankfold/rankfold/internal/testing/apirecord"
	"github.com/rankfold/rankfold/internal/testing/bench"
)

func TestCommandsAreAsRecorded(t *testing.T) {
	root := newRootCommand()
	root.InitDefaultVersionFlag()
	refuseUnknownNames(root) // adds help and completion
	lines := describeCommand(root)
	lines = append(lines, describeJSON(t, "reduce and prefix", reflect.TypeFor[outcome]())...)
	lines = append(lines, describeJSON(t, "bench", reflect.TypeFor[bench.Report]())...)
	lines = append(lines, describeJSON(t, "ps", reflect.TypeFor[psOutput]())...)
	lines = append(lines, describeJSON(t, "status", reflect.TypeFor[statusOutput]())...)
	apirecord.Check(t, "command.txt", lines)
}

// describeCommand gives each value a line of its own, so that adding one breaks no promise.
func describeCommand(cmd *cobra.Command) []string {
	name := strings.TrimPrefix(cmd.CommandPath(), "rankfold ")
	lines := []string{name}
	for _, choice := range cmd.ValidArgs {
		choice, _, _ = strings.Cut(choice, "\t")
		lines = append(lines, name+" "+choice)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", name, flag.Name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", name, flag.Shorthand, flag.Name))
		}
		if complete, ok := cmd.GetFlagCompletionFunc(flag.Name); ok {
			values, _ := complete(cmd, nil, "")
			for _, value := range values {
				lines = append(lines, fmt.Sprintf("%s --%s takes %s", name, flag.Name, value))
			}
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, describeCommand(sub)...)
	}
	return lines
}

var jsonKinds = map[reflect.Kind]string{
	reflect.Bool: "boolean", reflect.Int: "integer", reflect.Uint64: "integer", reflect.Float64: "number", reflect.String: "string",
}

func describeJSON(t *testing.T, name string, object reflect.Type) (lines []string) {
	t.Helper()
	for field := range object.Fields() {
		if !field.IsExported() {
			continue
		}
		if field.Anonymous {
			lines = append(lines, describeJSON(t, name, field.Type)...)
			continue
		}
		key, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		typ := field.Type
		if typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		}
		kind := jsonKinds[typ.Kind()]
		if typ.Kind() == reflect.Slice && typ.Elem().Kind() == reflect.Struct {
			kind = "array of objects"
			lines = append(lines, describeJSON(t, name+" "+key, typ.Elem())...)
		} else if typ.Kind() == reflect.Slice && jsonKinds[typ.Elem().Kind()] != "" {
			kind = "array of " + jsonKinds[typ.Elem().Kind()] + "s"
		} else if kind == "" {
			t.Errorf("%s: no JSON kind for %v", key, typ)
		}
		if optional {
			kind += ", optional"
		}
		lines = append(lines, fmt.Sprintf("JSON of %s: %s %s", name, key, kind))
	}
	return lines
}
