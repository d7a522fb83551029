// Package agent starts and ends the ranks of one host on a launcher's behalf.
//
// An agent is a copy of the launcher's executable, run directly or through ssh, that talks to the
// launcher over its standard input and output. Being a process of its own, it outlives a launcher
// that is killed: its input ends, and it kills everything below it. Commands and secrets travel
// over that link, so no shell reads them and no command line shows them.
//
// After a line of greeting, the link is a stream of MessagePack values of type message, each way.
package agent

import (
	"bufio"
	"io"
	"sync"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rankfold/rankfold/internal/control/exitreport"
)

// A Plan tells an agent what to start.
type Plan struct {
	Command []string
	Dir     string // empty: where the agent runs
	Ranks   []Rank

	// Descriptors that the agent has inherited for rank 0 to use in place of the link, or 0.
	StdinFD, StderrFD int

	NoInput bool // rank 0 gets an error if it reads its standard input
}

// A Rank is one process to start, with Env added to the agent's environment.
type Rank struct {
	Rank int
	Env  []string
}

// An Exit is the end of one rank.
type Exit struct {
	Rank   int
	Status int            // as a shell would report it
	Signal syscall.Signal // that killed it, or 0
	Error  string         // why it could not start
}

// A Report is a rank's own account of why it is about to exit.
type Report struct {
	Rank int
	exitreport.Report
}

// A Chunk is a piece of a standard stream. Output is cut after a line's end where it can be.
type Chunk struct {
	Rank   int
	Stderr bool
	Data   []byte // empty: the end of standard input
}

const (
	// flag is the only argument of an agent.
	flag = "--rankfold-agent"

	// greeting starts an agent's first line, and the link's version follows it. Whatever comes
	// before it was printed by a login script.
	greeting = "rankfold agent "
	version  = "2"

	// window is the number of chunks that may await their Ack.
	window    = 8
	chunkSize = 64 << 10
)

// A message has one field set.
type message struct {
	// To the agent.
	Plan   *Plan
	Signal syscall.Signal

	// To the launcher.
	Exit   *Exit
	Report *Report
	Idle   bool // no process is left, though output may be

	// Both ways.
	Chunk *Chunk
	Ack   bool
}

// A link carries messages both ways. Chunks need credit and the rest does not, so
// a stream that nobody reads never holds up a signal or the news of an exit.
type link struct {
	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *msgpack.Encoder
	unacked chan struct{}
	broken  chan struct{} // closed once nothing more will arrive
}

func newLink(w io.Writer) *link {
	buffer := bufio.NewWriterSize(w, 2*chunkSize) // so that a chunk and its header are one write
	return &link{buffer: buffer, encoder: msgpack.NewEncoder(buffer), unacked: make(chan struct{}, window), broken: make(chan struct{})}
}

func (l *link) send(m message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// receive notices when the other side is gone.
	_ = l.encoder.Encode(&m)
	_ = l.buffer.Flush()
}

// sendChunk waits for credit, and reports whether the link still stands.
func (l *link) sendChunk(c Chunk) bool {
	select {
	case l.unacked <- struct{}{}:
		l.send(message{Chunk: &c})
		return true
	case <-l.broken:
		return false
	}
}

// receive hands over what arrives until r ends, and returns when all of it is handled.
// Only consume may block for long.
func (l *link) receive(r io.Reader, consume func(Chunk), handle func(message)) {
	chunks := make(chan Chunk, window)
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for c := range chunks {
			consume(c)
			l.send(message{Ack: true})
		}
	})
	decoder := msgpack.NewDecoder(r)
	for {
		var m message
		if decoder.Decode(&m) != nil {
			break
		}
		switch {
		case m.Chunk != nil:
			chunks <- *m.Chunk
		case m.Ack:
			<-l.unacked
		default:
			handle(m)
		}
	}
	close(l.broken)
	close(chunks)
	consumer.Wait()
}
