package tracediff

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/engine/trace"
)

// maxLine bounds an event, whose only long part is an error's text.
const maxLine = 16 << 20

// A Run is the trace of one job, with the ranks' records of each call joined.
type Run struct {
	dir   string
	about trace.Preamble // rank 0's
	teams []*team        // by their lowest ranks, then in the order in which that rank first used them
	byID  map[uint64]*team
	sites map[site]bool // without their folders
}

// A site is a place in the program that makes calls of one kind and type.
type site struct{ caller, kind, elemType string }

// inAnyFolder leaves out where the program was built.
func (s site) inAnyFolder() site { return site{filepath.Base(s.caller), s.kind, s.elemType} }

// A team holds the calls that one team of the run made.
type team struct {
	id    uint64
	calls []*step // by number
}

// A step is one call, on all ranks of its team.
type step struct {
	trace.Call         // as its lowest rank recorded it, but with the first error of any
	ranks      []share // by rank in the team
	time       float64 // when the last rank began it
}

// A share is one rank's part in a step.
type share struct {
	ended         bool
	input, result trace.Digest
}

// Read reads the files in dir that belong to the run which wrote rank 0's.
func Read(dir string) (*Run, error) {
	r := &Run{dir: dir, byID: make(map[uint64]*team), sites: make(map[site]bool)}
	for rank := 0; rank == 0 || rank < r.about.Size; rank++ {
		path := filepath.Join(dir, trace.FileName(rank))
		switch err := r.readFile(path, rank); {
		case errors.Is(err, fs.ErrNotExist) && rank == 0:
			return nil, fmt.Errorf("%s holds no trace: there is no %s; set RANKFOLD_TRACE to a folder to record one", dir, trace.FileName(0))
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s lacks %s, of a run of %d ranks; if that spanned hosts, gather their files in one folder", dir, trace.FileName(rank), r.about.Size)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return r, nil
}

func (r *Run) readFile(path string, rank int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)

	var first trace.Event[trace.Preamble]
	lines.Scan() // the opening bracket
	switch {
	case !lines.Scan() || parse(lines.Bytes(), &first) != nil || first.Phase != "M" || first.Args.Size < 1 || first.Args.Size > env.MaxRanks:
		return errors.Join(errors.New("not a trace of rankfold"), lines.Err())
	case first.Args.Format != trace.Format:
		return fmt.Errorf("the trace has format %d, and this release reads %d", first.Args.Format, trace.Format)
	case rank == 0:
		r.about = first.Args
	case first.Args.Run != r.about.Run || first.Args.Rank != rank:
		return fmt.Errorf("left by another run than that of %s, whose rank %d did not write here", trace.FileName(0), rank)
	}

	var torn error // only the last line may be no event: a torn one, or the closing bracket
	for number := 3; lines.Scan(); number++ {
		if torn != nil {
			return torn
		}
		var e trace.Event[trace.Call]
		if err := parse(lines.Bytes(), &e); err != nil {
			torn = fmt.Errorf("line %d is damaged: %w", number, err)
		} else if !r.add(&e) {
			return fmt.Errorf("line %d is damaged: no such call or rank", number)
		}
	}
	return lines.Err()
}

func parse[Args any](line []byte, e *trace.Event[Args]) error {
	return json.Unmarshal(bytes.TrimSuffix(line, []byte(",")), e)
}

// add reports false if e cannot be an event of this run.
func (r *Run) add(e *trace.Event[trace.Call]) bool {
	c := &e.Args
	t := r.byID[c.Team]
	if t == nil {
		t = &team{id: c.Team}
		r.byID[c.Team] = t
		r.teams = append(r.teams, t)
	}
	// A rank records a team's calls from the first on, until one fails.
	if c.Number == uint64(len(t.calls)+1) && c.Size > 0 && c.Size <= r.about.Size {
		t.calls = append(t.calls, &step{Call: *c, ranks: make([]share, c.Size)})
		r.sites[t.calls[c.Number-1].site().inAnyFolder()] = true
	}
	if c.Number < 1 || c.Number > uint64(len(t.calls)) {
		return false
	}
	s := t.calls[c.Number-1]
	if c.Rank < 0 || c.Rank >= len(s.ranks) {
		return false
	}
	if e.Phase == "B" {
		s.time = max(s.time, e.Micros)
		return true
	}
	s.ranks[c.Rank] = share{true, c.Input, c.Result}
	s.Input.Scope, s.Result.Scope = cmp.Or(s.Input.Scope, c.Input.Scope), cmp.Or(s.Result.Scope, c.Result.Scope)
	s.Error = cmp.Or(s.Error, c.Error)
	return true
}

func (s *step) site() site { return site{s.Caller, s.Kind, s.Type} }

// unfinished returns the ranks that never came out of the call, or never went in.
func (s *step) unfinished() (ranks []int) {
	for rank, share := range s.ranks {
		if !share.ended {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (s *step) failed() bool { return s != nil && (s.Error != "" || s.unfinished() != nil) }

// closed reports whether the job came to its proper end.
func (r *Run) closed() bool {
	root := r.byID[job.RootTeam]
	if root == nil {
		return false
	}
	last := root.calls[len(root.calls)-1]
	return last.Kind == "Close" && !last.failed()
}
