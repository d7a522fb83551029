package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/control/status"
	"github.com/rankfold/rankfold/internal/lane"
)

// A sighting is a value of Team.state, and when it was first seen. A call changes the state as it
// begins and as it ends, so that times it to within a heartbeat, at no cost to the call.
type sighting struct {
	state uint64
	since time.Time
}

// Sample implements job.Inspector.
func (w *world) Sample() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.teams {
		t.sample()
	}
}

// sample returns the team's sighting, up to date. The caller holds the world's lock.
func (t *Team) sample() sighting {
	if state := t.state.Load(); state != t.seen.state {
		t.seen = sighting{state, time.Now()}
	}
	return t.seen
}

// Describe implements job.Inspector.
func (w *world) Describe(r *status.Report) {
	r.State = w.state()
	wait := w.rma.LongestWait()
	for _, t := range w.liveTeams() {
		wait = lane.Longer(wait, t.mail.LongestWait())
	}
	r.Wait = waitOf(wait)
	paths := map[lane.Path]*status.Set{lane.SharedMemory: &r.SharedMemory, lane.TLS: &r.TLS, lane.TCP: &r.TCP, lane.NATS: &r.NATS}
	for peer := range w.job.Size {
		if peers := paths[w.path(peer)]; peers != nil && peer != w.job.Rank {
			peers.Add(peer)
		}
	}

	var teams []status.Team
	for _, t := range w.liveTeams() {
		teams = append(teams, t.describe())
	}
	// A report has no room for thousands of teams. The idle ones matter least, the longest idle least of all.
	idleness := func(t status.Team) int64 {
		if t.InCall || t.ID == job.RootTeam {
			return -1
		}
		return t.Age
	}
	slices.SortFunc(teams, func(a, b status.Team) int {
		return cmp.Or(cmp.Compare(idleness(a), idleness(b)), cmp.Compare(a.ID, b.ID))
	})
	for _, t := range teams {
		r.AddTeam(t)
	}
}

func (w *world) state() status.State {
	root := w.team(job.RootTeam)
	w.mu.Lock()
	cause := w.rootCause
	w.mu.Unlock()
	if root != nil {
		cause = root.cause.Load()
	}
	switch cause {
	case nil:
		return status.Running
	case closed:
		return status.Finished
	}
	return status.Failed
}

func (t *Team) describe() status.Team {
	t.world.mu.Lock()
	seen := t.sample()
	t.world.mu.Unlock()
	d := status.Team{ID: t.id, Calls: seen.state / oneCall, InCall: seen.state&inCall != 0, Age: time.Since(seen.since).Milliseconds()}
	if d.Calls > 0 {
		d.Name = kindIn(seen.state).String()
	}
	if wait := t.call.peers.Meter.Read(); wait.Waiting && d.InCall {
		wait.Peer = t.members[wait.Peer]
		d.Wait, d.Members = waitOf(wait), status.SetOf(t.members)
		d.Age = max(d.Age, d.Waited)
	}
	if cause := t.cause.Load(); cause != nil && cause != closed {
		d.Failure = cause.err.Error()
	}
	return d
}

func waitOf(r lane.Reading) status.Wait {
	return status.Wait{Waiting: r.Waiting, Peer: r.Peer, Waited: r.Current.Milliseconds()}
}
