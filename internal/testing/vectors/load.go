package vectors

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/rankfold/rankfold/internal/arith/op"
	files "github.com/rankfold/rankfold/spec/vectors"
)

// All returns every case of the specification. The slice is shared: do not change it.
func All() ([]Case, error) { return all() }

var all = sync.OnceValues(func() ([]Case, error) { return load(files.FS()) })

// A Value is one bit pattern, which JSON spells in hex.
type Value []byte

// UnmarshalText is the inverse of Hex.
func (v *Value) UnmarshalText(text []byte) (err error) {
	*v, err = hex.AppendDecode(nil, text)
	slices.Reverse(*v)
	return err
}

// Join returns values end to end.
func Join(values ...Value) []byte {
	joined := []byte{}
	for _, v := range values {
		joined = append(joined, v...)
	}
	return joined
}

// A line is a case as the files spell it.
type line struct {
	Name, Type, Op         string
	Rules                  []string
	Input, Factors, Prefix []Value
	Seed                   *uint64
	Count                  int
	Reduce, Dot            Value
	PrefixSHA256           string `json:"prefix_sha256"`
	Location               *int
}

func load(dir fs.FS) ([]Case, error) {
	names, err := fs.Glob(dir, "*.jsonl")
	if err != nil {
		return nil, err
	}
	var cases []Case
	for _, name := range names {
		text, err := fs.ReadFile(dir, name)
		if err != nil {
			return nil, err
		}
		for i, text := range bytes.Split(bytes.TrimSpace(text), []byte("\n")) {
			c, err := parse(text)
			if err != nil {
				return nil, fmt.Errorf("vectors: %s:%d: %w", name, i+1, err)
			}
			cases = append(cases, c)
		}
	}
	shareEmptyValues(cases)
	return cases, nil
}

func parse(text []byte) (Case, error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return Case{}, err
	}
	kind, kindErr := op.ParseKind(l.Op)
	t, typeErr := op.ParseType(l.Type)
	hash, hashErr := hex.DecodeString(l.PrefixSHA256)
	if err := errors.Join(kindErr, typeErr, hashErr); err != nil {
		return Case{}, err
	}
	c := Reduction(l.Name, kind, t, Join(l.Input...), l.Reduce)
	c.Rules, c.factors, c.dot, c.location = l.Rules, Join(l.Factors...), l.Dot, l.Location
	if l.Seed != nil {
		c.Name, c.Count, c.seed = fmt.Sprintf("%d values from seed %d", l.Count, *l.Seed), l.Count, l.Seed
	}
	if l.Prefix != nil {
		c.prefix = Join(l.Prefix...)
	}
	if len(hash) > 0 {
		c.prefixHash = hash
	}
	return c, nil
}

// shareEmptyValues tells each case the value that starts its exclusive prefix.
func shareEmptyValues(cases []Case) {
	var empty [op.KindCount][op.TypeCount][]byte
	for _, c := range cases {
		if c.Count == 0 {
			empty[c.Kind][c.Type] = c.reduce
		}
	}
	for i, c := range cases {
		cases[i].empty = empty[c.Kind][c.Type]
	}
}
