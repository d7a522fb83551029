package elem

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"strings"
	"sync"
)

// Ranks compare users' types by what lies where, since names and nesting do not show in memory.

// MaxDescription is the length of the longest result of Describe.
const MaxDescription = 128

// A run is values of one kind that follow each other within a type.
type run struct {
	kind                string
	offset, size, count int
}

func (r run) end() int { return r.offset + r.size*r.count }

// appendRuns adds the values of a t that lies at offset. Blank fields are padding.
func appendRuns(runs []run, t reflect.Type, offset int) []run {
	switch {
	case t.Size() == 0:
		return runs
	case kindOf(t) != "":
		return appendRun(runs, run{kindOf(t), offset, int(t.Size()), 1})
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" {
				runs = appendRuns(runs, field.Type, offset+int(field.Offset))
			}
		}
		return runs
	}
	element, stride := appendRuns(nil, t.Elem(), offset), int(t.Elem().Size())
	if len(element) == 1 && element[0].size*element[0].count == stride {
		element[0].count *= t.Len()
		return appendRun(runs, element[0])
	}
	for i := range t.Len() {
		for _, r := range element {
			r.offset += i * stride
			runs = appendRun(runs, r)
		}
	}
	return runs
}

func appendRun(runs []run, next run) []run {
	if last := len(runs) - 1; last >= 0 && runs[last].kind == next.kind && runs[last].end() == next.offset {
		runs[last].count += next.count
		return runs
	}
	return append(runs, next)
}

// kindOf names a single value, and returns "" for a struct or an array of them.
func kindOf(t reflect.Type) string {
	if info := asNumber(t); info != nil {
		return info.Type.String()
	}
	if t.Kind() == reflect.Struct || t.Kind() == reflect.Array {
		return ""
	}
	return t.Kind().String()
}

// describe spells out a type, as in "{int32, 2 float64 at 8}".
func describe(t reflect.Type) string {
	var parts []string
	end := 0
	for _, r := range appendRuns(nil, t, 0) {
		part := r.kind
		if r.count > 1 {
			part = fmt.Sprintf("%d %s", r.count, part)
		}
		if r.offset != end {
			part = fmt.Sprintf("%s at %d", part, r.offset)
		}
		parts, end = append(parts, part), r.end()
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

var descriptions sync.Map // from Info.Fields to string

func hashFields(t reflect.Type) uint64 {
	text, hash := describe(t), fnv.New64a()
	fmt.Fprint(hash, text)
	if len(text) > MaxDescription {
		tail := fmt.Sprintf("... (hash %x)}", hash.Sum64())
		text = text[:MaxDescription-len(tail)] + tail
	}
	descriptions.Store(hash.Sum64(), text)
	return hash.Sum64()
}

// Describe puts the Fields of an Info into words.
func Describe(fields uint64) string {
	text, _ := descriptions.Load(fields)
	description, _ := text.(string)
	return description
}
