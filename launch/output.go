package launch

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/rankfold/rankfold/launch/internal/agent"
)

// output merges the ranks' lines into the launcher's two streams.
type output struct {
	mu             sync.Mutex // one for both streams, which may be one file
	stdout, stderr stream
	tag            bool
	failed         chan error // holds the first error
}

type stream struct {
	io.Writer
	midLine bool // the last write did not end its line
	author  int  // the rank that made the last write
}

func newOutput(stdout, stderr io.Writer, tag bool) *output {
	return &output{stdout: stream{Writer: stdout}, stderr: stream{Writer: stderr}, tag: tag, failed: make(chan error, 1)}
}

// print writes a chunk. An unfinished line is ended only when another rank needs the
// stream, so the untagged output of a lone writer passes byte for byte.
func (o *output) print(c agent.Chunk) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.stdout
	if c.Stderr {
		s = &o.stderr
	}
	var text []byte
	if s.midLine && s.author != c.Rank {
		text = append(text, '\n')
		s.midLine = false
	}
	if o.tag && c.Rank >= 0 {
		tag := fmt.Sprintf("[%d] ", c.Rank)
		for line := range bytes.Lines(c.Data) {
			if !s.midLine {
				text = append(text, tag...)
			}
			text = append(text, line...)
			s.midLine = false
		}
	} else {
		text = append(text, c.Data...)
	}
	s.midLine, s.author = !bytes.HasSuffix(c.Data, []byte("\n")), c.Rank
	if _, err := s.Write(text); err != nil {
		select {
		case o.failed <- err:
		default:
		}
	}
}

// Write prints on standard error what is no rank's output.
func (o *output) Write(p []byte) (int, error) {
	if len(p) > 0 {
		o.print(agent.Chunk{Rank: -1, Stderr: true, Data: p})
	}
	return len(p), nil
}
