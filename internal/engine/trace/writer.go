// Package trace records a rank's collective calls in a file that Perfetto opens.
package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control/job"
)

// Format is the version of the trace files.
const Format = 1

// A Call is what is recorded of one call on one rank.
type Call struct {
	Team    uint64 `json:"team,string"`
	Rank    int    `json:"rank"` // in the team
	Size    int    `json:"size"`
	Number  uint64 `json:"call"`
	Kind    string `json:"kind"`
	Type    string `json:"type,omitempty"`
	Op      string `json:"op,omitempty"`
	Options string `json:"options,omitempty"`
	Count   int    `json:"count"`
	Caller  string `json:"caller"`
	Inner   bool   `json:"inner,omitempty"` // made by the runtime itself, on the way to a file or a commit

	// Known at the end:
	Input  Digest        `json:"input,omitzero"`
	Result Digest        `json:"result,omitzero"`
	Waited time.Duration `json:"waited_ns,omitempty"`
	Worked time.Duration `json:"worked_ns,omitempty"`
	Error  string        `json:"error,omitempty"`

	began time.Time
}

// An Event is one line of a file, in the Trace Event Format. The array that holds them need
// not be closed in that format, so a file is whole after every write.
type Event[Args any] struct {
	Name    string  `json:"name"`
	Phase   string  `json:"ph"`
	Micros  float64 `json:"ts"`
	Process int     `json:"pid"`
	Thread  uint32  `json:"tid"`
	Args    Args    `json:"args"`
}

// A Preamble is the first event's arguments.
type Preamble struct {
	Name   string `json:"name"`
	Format int    `json:"rankfold_trace"`
	Rank   int    `json:"rank"`
	Size   int    `json:"size"`
	Run    uint64 `json:"run,string"` // tells this run's files from an earlier one's
}

// A Writer writes one rank's file. It is safe for concurrent use.
type Writer struct {
	rank int

	mu   sync.Mutex
	file *os.File
	end  int64 // of the last event
	err  error
}

// traced lists, for each folder, the runs that this process has recorded there, in order.
var traced = struct {
	sync.Mutex
	runs map[string][]uint64
}{runs: make(map[string][]uint64)}

// folderOf returns dir for this process's first run there, and dir/job-N for its Nth. It counts
// runs and not files, as a process may hold several ranks of one.
func folderOf(dir string, run uint64) string {
	traced.Lock()
	defer traced.Unlock()
	earlier := slices.Index(traced.runs[dir], run)
	if earlier < 0 {
		earlier = len(traced.runs[dir])
		traced.runs[dir] = append(traced.runs[dir], run)
	}
	return JobFolder(dir, earlier+1)
}

// JobFolder returns where in dir a process records its nth job, from 1.
func JobFolder(dir string, n int) string {
	if n == 1 {
		return dir
	}
	return filepath.Join(dir, fmt.Sprintf("job-%d", n))
}

// Create starts the file of a rank in dir, or in a subfolder if this process has recorded another
// run there. It replaces a file that another process left.
func Create(dir string, rank, size int, run uint64) (*Writer, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir = folderOf(dir, run)
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return nil, fmt.Errorf("trace: %w", err)
	}
	file, err := os.Create(filepath.Join(dir, FileName(rank)))
	if err != nil {
		return nil, fmt.Errorf("trace: %w", err)
	}
	w := &Writer{rank: rank, file: file}
	about := Preamble{Name: fmt.Sprintf("rank %d", rank), Format: Format, Rank: rank, Size: size, Run: run}
	write(w, "[\n", Event[Preamble]{Name: "process_name", Phase: "M", Process: rank + 1, Args: about})
	return w, nil
}

// FileName returns the name of a rank's file.
func FileName(rank int) string { return fmt.Sprintf("rank-%d.json", rank) }

// Begin records that c has begun, and fills in its caller.
func (w *Writer) Begin(c *Call) {
	c.Caller, c.Inner = caller()
	c.began = time.Now()
	w.record("B", c, c.began)
}

// End records how c has ended.
func (w *Writer) End(c *Call, err error) {
	now := time.Now()
	c.Worked = now.Sub(c.began) - c.Waited
	if err != nil {
		c.Error = err.Error()
	}
	w.record("E", c, now)
}

func (w *Writer) record(phase string, c *Call, at time.Time) {
	write(w, ",\n", Event[*Call]{c.Kind, phase, float64(at.UnixNano()) / 1e3, w.rank + 1, w.track(c.Team), c})
}

// track gives each team a thread, since the events of one must nest and the calls of different teams
// overlap. Perfetto keeps thread 0 for the kernel, and expects no two processes to share an id.
func (w *Writer) track(team uint64) uint32 {
	if team == job.RootTeam {
		return uint32(w.rank + 1)
	}
	return uint32(mix(team+uint64(w.rank)))>>2 | 1<<30
}

// write is unbuffered, so that a crash loses nothing. It closes the array each time, over the last
// closing, because Perfetto refuses one that is left open.
func write[Args any](w *Writer, separator string, e Event[Args]) {
	line, err := json.Marshal(e)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && w.err == nil {
		_, err = w.file.WriteAt(slices.Concat([]byte(separator), line, []byte("\n]\n")), w.end)
		w.end += int64(len(separator) + len(line))
	}
	if w.err == nil {
		w.err = err
	}
}

// Close reports the first write that failed.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := errors.Join(w.err, w.file.Close()); err != nil {
		return fmt.Errorf("trace: %w", err)
	}
	return nil
}

// caller returns the file and line of the innermost frame outside the runtime's packages, and whether
// the call is one of those with which the runtime coordinates its own work on files and commits.
func caller() (place string, inner bool) {
	const module = "github.com/rankfold/rankfold/"
	var stack [32]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack[:])])
	for {
		frame, more := frames.Next()
		name, ours := strings.CutPrefix(frame.Function, module)
		switch path, _, _ := strings.Cut(name, "."); path {
		case "internal/files/agree", "internal/files/arrayio", "elastic/internal/member", "elastic/internal/snapshot", "elastic/internal/folder":
			inner = ours
		case "internal/engine/trace", "internal/engine", "cmd/rankfold/internal/anytype", "collective", "collective/ongpu", "arrayfile", "elastic":
		default:
			ours = false
		}
		if !ours || !more {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line), inner
		}
	}
}
