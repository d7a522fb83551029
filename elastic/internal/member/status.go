package member

import (
	"math/rand/v2"
	"time"

	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/status"
)

// answerQueries shows operators a member that waits for a team, until the bus is closed. In a team it
// answers as any rank does.
func (a *agent) answerQueries() error {
	instance := rand.Uint64() | 1
	_, err := a.bus.Subscribe(status.QuerySubject(a.job), func(data []byte) {
		query, err := status.DecodeQuery(data)
		a.mu.Lock()
		queue, waits := a.machine.Queue()
		since := a.idleSince
		a.mu.Unlock()
		if err != nil || !waits {
			return
		}
		report := status.Report{
			Attempt: "next", Rank: queue.Place, Instance: instance, Size: queue.Needed,
			Process: job.ThisProcess(), State: status.Joining, Age: time.Since(since).Milliseconds(),
		}
		for rank := queue.Waiting; rank < queue.Needed; rank++ {
			report.Missing.Add(rank)
		}
		_ = a.bus.Publish(status.ReportSubject(a.job, query.Asker), flatmap.Encode(&report)) // the asker will ask again
	})
	return err
}
