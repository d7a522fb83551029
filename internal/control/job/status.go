package job

import (
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/status"
)

// maxQueries bounds the queries that wait for an answer. An asker repeats those that are dropped.
const maxQueries = 16

// An Inspector knows what a rank's teams are doing. Its methods are called from any goroutine, and
// never wait for the program.
type Inspector interface {
	// Sample is called with every heartbeat, so that calls need not read the clock to be timed.
	Sample()
	// Describe adds the state, the teams and the paths to a report.
	Describe(*status.Report)
}

// ThisProcess returns where this rank runs.
var ThisProcess = sync.OnceValue(func() status.Process {
	host, _ := os.Hostname() // a host without a name goes without
	return status.Process{Host: status.Shorten(host), PID: os.Getpid()}
})

// labelled returns the rank's logger, whose lines say which run and rank they come from.
func (c *Config) labelled() *slog.Logger {
	log := c.Log
	if c.Attempt != "" && c.Attempt != "0" {
		log = log.With("attempt", c.Attempt)
	}
	return log.With("rank", c.Rank)
}

// Inspect sets the inspector. Until then, the rank reports that it is joining.
func (j *Job) Inspect(i Inspector) { j.inspector.Store(&i) }

// Locate tells the job where each rank runs, so that it can speak for those that fall silent.
func (j *Job) Locate(processes []status.Process) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.processes = processes
}

// AnswerQueries has the rank tell operators what it is doing, until Close.
func (j *Job) AnswerQueries() error {
	cancel, err := j.bus.Subscribe(status.QuerySubject(j.Name), func(data []byte) {
		if query, err := status.DecodeQuery(data); err == nil {
			j.queries.offer(maxQueries, func() { j.answer(query) })
		}
	})
	if err == nil {
		j.onClose(cancel)
	}
	return err
}

func (j *Job) answer(query *status.Query) {
	send := func(r *status.Report) {
		_ = j.bus.Publish(status.ReportSubject(j.Name, query.Asker), flatmap.Encode(r)) // the asker will ask again
	}
	j.mu.Lock()
	session, missing, processes := j.machine.Session(), j.machine.Missing(), j.processes
	j.mu.Unlock()

	own := status.Report{
		Attempt: j.Attempt, Session: session, Rank: j.Rank, Instance: j.instance, Size: j.Size,
		Process: ThisProcess(), State: status.Joining, Age: time.Since(j.began).Milliseconds(),
		Missing: status.SetOf(slices.DeleteFunc(missing, func(rank int) bool { return rank == j.Rank })),
	}
	if i := j.inspector.Load(); i != nil {
		(*i).Describe(&own)
	}
	send(&own)
	if query.Witness != j.instance {
		return
	}
	for _, rank := range query.Silent.Below(len(processes)) {
		send(&status.Report{Attempt: j.Attempt, Session: session, Rank: rank, Size: j.Size, Process: processes[rank], State: status.Silent})
	}
}
