package arrayio

import (
	"context"
	"os"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/files/agree"
	"github.com/rankfold/rankfold/internal/files/atomicfile"
)

// An input is what one rank finds under the name that it was given.
type input struct {
	Name  string
	Found bool // a regular file
	File  identity
}

// CheckInput checks that all ranks mean the same input, even if only rank 0 will read it. Under rank
// 0's name for it, a rank may see a copy, or nothing. Under another, it must see that very file.
// The name "-" is no file.
func CheckInput(ctx context.Context, team *collective.Team, name string) error {
	mine := findInput(name)
	first, err := agree.First(ctx, team, mine)
	if err != nil {
		return err
	}
	return agree.On(ctx, team, mine.check(first))
}

// findInput leaves it to the input's reader to report why it cannot be read.
func findInput(name string) input {
	in := input{Name: name}
	info, err := os.Stat(name)
	if name == "-" || err != nil || !info.Mode().IsRegular() {
		return in
	}
	file, err := os.Open(name)
	if err != nil {
		return in
	}
	in.File, err = identify(file, info)
	_ = file.Close() // it was only read
	in.Found = err == nil
	return in
}

func (in input) check(first input) error {
	bothFound := in.Found && first.Found
	if in.Name != first.Name && (!bothFound || !in.File.is(first.File)) {
		return agree.Differs("the input", in.Name, first.Name)
	}
	if bothFound && (in.File.Size != first.File.Size || in.File.Sample != first.File.Sample) {
		return errNotShared(in.Name)
	}
	return nil
}

// An output is rank 0's name for a file, and its draft of it.
type output struct {
	Path  string
	Token uint64
}

// CheckOutput checks that rank 0 can write path, and that any other name for it leads to the same place.
func CheckOutput(ctx context.Context, team *collective.Team, path string) (err error) {
	var draft *atomicfile.Draft
	defer func() { draft.Discard() }()

	mine := output{Path: path}
	if team.Rank() == 0 {
		draft, err = atomicfile.Create(path, 0)
		if err == nil {
			mine.Token = draft.Token
		}
	}
	if err := agree.On(ctx, team, err); err != nil {
		return err
	}
	first, err := agree.First(ctx, team, mine)
	if err != nil {
		return err
	}
	if path != first.Path {
		if draft, err = atomicfile.Join(path, first.Token); err != nil {
			err = agree.Differs("the output", path, first.Path)
		}
	}
	return agree.On(ctx, team, err)
}
