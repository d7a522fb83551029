package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rankfold/rankfold/internal/bench"
	"github.com/rankfold/rankfold/internal/testkit/apirecord"
)

func TestCommandsAreAsRecorded(t *testing.T) {
	var lines []string
	for _, cmd := range newRootCommand().Commands() {
		lines = append(lines, cmd.Name())
		for _, choice := range cmd.ValidArgs {
			choice, _, _ = strings.Cut(choice, "\t")
			lines = append(lines, cmd.Name()+" "+choice)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", cmd.Name(), flag.Name, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.Name(), flag.Shorthand, flag.Name))
			}
		})
	}
	for name, object := range map[string]reflect.Type{
		"reduce and prefix": reflect.TypeFor[outcome](), "bench": reflect.TypeFor[bench.Report](), "bench results": reflect.TypeFor[bench.Result](),
	} {
		for field := range object.Fields() {
			if field.IsExported() {
				lines = append(lines, fmt.Sprintf("JSON of %s: %s %v", name, field.Tag.Get("json"), field.Type))
			}
		}
	}
	apirecord.Check(t, "command.txt", lines)
}
