// Package roll is what a launcher and the members of an elastic group tell each other. The launcher
// says whose processes have ended, so that the group need not wait out their silence. Members say
// whether they have finished, which an exit status does not show.
//
// Both name a member by the token that the launcher gave its process, since ranks change.
package roll

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/flatmap"
	"github.com/rankfold/rankfold/internal/control/membership"
)

const (
	// period is how often exits are repeated, for members that come later or have missed them.
	period = 100 * time.Millisecond

	// patience bounds a wait for the server, without which a launcher goes by exit statuses alone.
	patience = time.Second

	// mostExits keeps a message well within the least payload that a server may have.
	mostExits = 1024
)

func exitsSubject(job string) string    { return string(membership.SubjectsOf(job)) + "exits" }
func progressSubject(job string) string { return string(membership.SubjectsOf(job)) + "progress" }

type exits struct {
	Members string `msgpack:"members"` // separated by spaces
}

// Progress is a member's word that it has begun its part in a group, or finished it.
type Progress struct {
	Member   string `msgpack:"member"`
	Finished bool   `msgpack:"finished"`
	MinSize  int    `msgpack:"min_size"` // below which its group waits
	Echo     bool   `msgpack:"echo"`     // it is the launcher's own message, which ends the member's
}

// WatchExits calls gone once for each member that a launcher has lost, earlier ones too. That is no
// proof of its death: the launcher may only have lost its host, or a script that started it.
func WatchExits(b bus.Bus, job string, gone func(member string)) (cancel func(), err error) {
	known := map[string]bool{}
	return b.Subscribe(exitsSubject(job), func(data []byte) {
		var m exits
		if flatmap.Decode(data, &m) != nil {
			return
		}
		for member := range strings.FieldsSeq(m.Members) {
			if !known[member] && env.CheckName(member) == nil {
				known[member] = true
				gone(member)
			}
		}
	})
}

// Report tells a member's launcher, if it has one. It waits a moment for the server to take the
// message, as the process may be about to exit.
func Report(ctx context.Context, b bus.Bus, job string, p Progress) {
	if p.Member == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = b.Publish(progressSubject(job), flatmap.Encode(&p))
	_ = b.Flush(ctx)
}

// A State is what a member has last reported.
type State int

// A process that runs no elastic group stays Silent.
const (
	Silent State = iota
	Unfinished
	Finished
)

// A Keeper is the launcher's side. One goroutine may call its methods.
type Keeper struct {
	bus         bus.Bus
	job         string
	unsubscribe func()
	news        chan struct{} // an exit awaits its first announcement
	echoes      chan string
	finishes    chan struct{}
	closed      chan struct{}

	mu       sync.Mutex
	states   map[string]State // of this launcher's members only
	minSize  int
	hasBegun bool     // any member has reported, of another launcher too
	exited   []string // the latest mostExits
}

// Keep starts to keep the roll of a job on b.
func Keep(b bus.Bus, job string) (*Keeper, error) {
	k := &Keeper{
		bus: b, job: job, states: map[string]State{},
		news: make(chan struct{}, 1), echoes: make(chan string, 16), finishes: make(chan struct{}, 1),
		closed: make(chan struct{}),
	}
	var err error
	k.unsubscribe, err = b.Subscribe(progressSubject(job), k.hear)
	if err != nil {
		return nil, err
	}
	go k.announce()
	return k, nil
}

// Enrol returns the token for a new process.
func (k *Keeper) Enrol() string {
	member := rand.Text()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.states[member] = Silent
	return member
}

func (k *Keeper) hear(data []byte) {
	var m Progress
	if flatmap.Decode(data, &m) != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hasBegun = k.hasBegun || !m.Echo
	if _, ours := k.states[m.Member]; !ours {
		return
	}
	switch {
	case m.Echo:
		select {
		case k.echoes <- m.Member:
		default:
		}
	case m.Finished:
		k.states[m.Member] = Finished
		select {
		case k.finishes <- struct{}{}:
		default:
		}
	default:
		k.states[m.Member], k.minSize = Unfinished, m.MinSize
	}
}

// State returns what a member has last reported.
func (k *Keeper) State(member string) State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.states[member]
}

// Finishes has a value after a member has reported its finish.
func (k *Keeper) Finishes() <-chan struct{} { return k.finishes }

// HasBegun reports whether any process of the job has begun an elastic group.
func (k *Keeper) HasBegun() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.hasBegun
}

// MinSize returns the size below which the group waits, as last reported.
func (k *Keeper) MinSize() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.minSize
}

// Exited tells the group, at once and then again and again, that a member is gone.
func (k *Keeper) Exited(member string) {
	k.mu.Lock()
	k.exited = append(k.exited, member)
	k.exited = k.exited[max(len(k.exited)-mostExits, 0):]
	k.mu.Unlock()
	select {
	case k.news <- struct{}{}:
	default:
	}
}

// FinalState is [Keeper.State] for a member whose process has ended. News of that may overtake its last
// report, so this sends a message the same way, and waits a moment for that to come back.
func (k *Keeper) FinalState(member string) State {
	if k.bus.Trouble() != nil {
		return k.State(member)
	}
	go func() {
		_ = k.bus.Publish(progressSubject(k.job), flatmap.Encode(&Progress{Member: member, Echo: true}))
	}()
	timeout := time.After(patience)
	for {
		select {
		case echoed := <-k.echoes:
			if echoed == member {
				return k.State(member)
			}
		case <-timeout:
			return k.State(member)
		}
	}
}

func (k *Keeper) announce() {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-k.closed:
			return
		case <-k.news:
		case <-ticker.C:
		}
		k.mu.Lock()
		m := exits{Members: strings.Join(k.exited, " ")}
		k.mu.Unlock()
		if m.Members != "" {
			_ = k.bus.Publish(exitsSubject(k.job), flatmap.Encode(&m)) // the next period repeats it
		}
	}
}

// Close stops listening and announcing. It leaves the bus open.
func (k *Keeper) Close() {
	close(k.closed)
	k.unsubscribe()
}
