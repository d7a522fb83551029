package launch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"
)

// nodes keeps the launchers of one job in step, so that they start together, stop when any rank
// fails, and exit alike, and so that node 0's server outlives every rank.
//
// Each node tells node 0 its state, and node 0 tells all the job's: on every change and, as
// messages may be lost, on every beat. That is O(nodes) messages a beat.
type nodes struct {
	*launcher
	subject     string // where we publish
	unsubscribe func()
	inbox       chan note
	beats       *time.Ticker
	born        time.Time

	own   note          // as last sent
	peers map[int]*peer // node 0 hears all others, and they hear node 0
	busy  int           // peers that are not done

	met     bool   // every node has shown up
	verdict *Error // node 0's last word on the job's first failure
}

// A note is a node's state. Node 0's speaks for the job.
type note struct {
	Node, Nodes, Ranks int
	ID                 string // tells two launchers with one number apart
	To                 string // the ID of a launcher that node 0 turns away; others ignore the note
	Met, Done          bool
	Failure            *Error
}

type peer struct {
	id    string
	heard time.Time
	done  bool
}

// maxNote bounds what a malformed note can cost.
const maxNote = 16 << 10

func joinNodes(l *launcher) (*nodes, error) {
	prefix := fmt.Sprintf("rankfold.%s.%s.launchers.", l.job.Name, l.job.Attempt)
	listen, speak := prefix+"job", prefix+"node"
	if l.Node == 0 {
		listen, speak = speak, listen
	}
	n := &nodes{
		launcher: l, subject: speak, born: time.Now(),
		inbox: make(chan note, l.Nodes+16), beats: time.NewTicker(min(l.job.Silence/10, time.Second)),
		own:   note{Node: l.Node, Nodes: l.Nodes, Ranks: l.job.Size, ID: rand.Text()},
		peers: map[int]*peer{},
	}
	var err error
	if n.unsubscribe, err = l.bus.Subscribe(listen, n.receive); err != nil {
		return nil, err
	}
	n.send(n.own)
	return n, nil
}

func (n *nodes) receive(data []byte) {
	var m note
	if len(data) > maxNote || json.Unmarshal(data, &m) != nil || m.Node < 0 || m.Node >= m.Nodes || (m.Node == 0) == (n.Node == 0) {
		return
	}
	if m.Failure != nil && (m.Failure.Status < 1 || m.Failure.Status > 255) {
		return
	}
	select {
	case n.inbox <- m:
	default: // it will be repeated
	}
}

func (n *nodes) send(m note) {
	if data, err := json.Marshal(m); err == nil {
		_ = n.bus.Publish(n.subject, data) // the next beat repeats it
	}
}

// hear takes in a note, and returns the failure that it brings, if any.
func (n *nodes) hear(m note) *Error {
	if m.To != "" && m.To != n.own.ID {
		return nil
	}
	if conflict := n.conflict(m); conflict != nil && m.To == "" {
		if n.Node != 0 {
			return nil // node 0 judges
		}
		refusal := n.own
		refusal.To, refusal.Done, refusal.Failure = m.ID, true, conflict
		n.send(refusal)
		if n.met {
			return nil // a stray does not end a job that is under way
		}
		return conflict
	}
	p := n.peers[m.Node]
	if p == nil {
		p = &peer{id: m.ID}
		n.peers[m.Node] = p
		n.busy++
		if n.Node != 0 {
			n.send(n.own) // our first note may have come before node 0 listened
		}
	}
	p.heard = time.Now()
	if m.Done {
		n.finish(p)
	}
	if n.Node == 0 {
		n.met = len(n.peers) == n.Nodes-1
	} else {
		n.met, n.verdict = n.met || m.Met, m.Failure
	}
	return m.Failure
}

func (n *nodes) conflict(m note) *Error {
	if m.Nodes != n.Nodes || m.Ranks != n.job.Size {
		return failf("node %d expects %d ranks on %d nodes, but node %d expects %d on %d",
			m.Node, m.Ranks, m.Nodes, n.Node, n.job.Size, n.Nodes)
	}
	if p := n.peers[m.Node]; p != nil && p.id != m.ID {
		return failf("two launchers claim to be node %d", m.Node)
	}
	return nil
}

func (n *nodes) finish(p *peer) {
	if !p.done {
		p.done = true
		n.busy--
	}
}

// beat repeats our state, and returns a failure if a node is late or has fallen silent.
func (n *nodes) beat() *Error {
	n.send(n.own)
	for node, p := range n.peers {
		if !p.done && time.Since(p.heard) > n.job.Silence {
			n.finish(p)
			if n.own.Done {
				return nil // we may just have missed node 0's farewell
			}
			return failf("the launcher of node %d has been silent for %v", node, n.job.Silence)
		}
	}
	if n.met || time.Since(n.born) < n.meetingTime() || n.Node != 0 && n.busy > 0 {
		return nil
	}
	missing := 0
	for missing == n.Node || n.peers[missing] != nil {
		missing++
	}
	failure := failf("node %d did not show up at %v within %v", missing, n.nats, n.meetingTime())
	if trouble := n.bus.Trouble(); trouble != nil {
		failure.Message += ": " + trouble.Error()
	}
	return failure
}

// update publishes this node's state if it has changed, and reports whether the whole job is over.
func (n *nodes) update(failure *Error, done bool) (over bool) {
	over = done && n.busy == 0
	next := n.own
	next.Failure, next.Met, next.Done = failure, n.met, done
	if n.Node == 0 {
		next.Done = over
	}
	if next != n.own {
		n.own = next
		n.send(next)
	}
	return over
}

// leave sees our last note out.
func (n *nodes) leave() {
	n.beats.Stop()
	n.unsubscribe()
	if n.Node == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = n.bus.Flush(ctx) // at worst the others wait out the silence limit
	}
}
