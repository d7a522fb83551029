package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"syscall"
	"time"

	"github.com/rankfold/rankfold/internal/control/flatmap"
)

// nodes keeps the launchers of one job in step, so that they start together, stop when any rank
// fails, and exit alike, and so that node 0's server outlives every rank.
//
// Each node tells node 0 its state, and node 0 tells all the job's: on every change and, as
// messages may be lost, on every heartbeat. That is O(nodes) messages a heartbeat.
//
// In an elastic job a node may also be lost or leave, and the others go on. They share what decides
// the outcome: whether the group has finished, whether any rank has succeeded, and the last loss.
//
// Launchers do not join as ranks do, because they need the opposite rules. A conflict before all have
// shown up must fail every node, where a job refuses the one rank and waits on. And after a loss they
// must go on agreeing, on who is done and on the exit status, where a job's rounds end.
type nodes struct {
	*launcher
	subject     string // on which this node publishes
	unsubscribe func()
	inbox       chan nodeState
	beats       *time.Ticker
	began       time.Time

	own   nodeState     // as last sent
	peers map[int]*peer // node 0 hears all others, and they hear node 0
	busy  int           // peers that are not done

	met     bool   // every node has shown up
	verdict *Error // the job's first failure, as node 0 last gave it
}

// A nodeState is the one message between launchers. Node 0's speaks for the whole job.
type nodeState struct {
	Node  int    `msgpack:"node"`
	Nodes int    `msgpack:"nodes"`
	Ranks int    `msgpack:"ranks"`
	ID    string `msgpack:"id"` // tells two launchers with one number apart
	To    string `msgpack:"to"` // the ID of a launcher that node 0 refuses; others ignore the message
	Met   bool   `msgpack:"met"`
	Done  bool   `msgpack:"done"`

	Restarts  int  `msgpack:"restarts"`
	Elastic   bool `msgpack:"elastic"`
	Finished  bool `msgpack:"finished"`  // as group.finished
	Succeeded bool `msgpack:"succeeded"` // as group.succeeded
	Loss      bool `msgpack:"loss"`      // the failure is the sender's last loss, which does not end the job

	// The first failure, if Status is not 0.
	Message string         `msgpack:"message"`
	Rank    int            `msgpack:"rank"`
	Status  int            `msgpack:"status"`
	Signal  syscall.Signal `msgpack:"signal"`
}

func (s *nodeState) setFailure(e *Error) {
	s.Message, s.Rank, s.Status, s.Signal = e.Message, e.Rank, e.Status, e.Signal
}

func (s *nodeState) failure() *Error {
	if s.Status == 0 {
		return nil
	}
	return &Error{Message: s.Message, Rank: s.Rank, Status: s.Status, Signal: s.Signal}
}

// A peer is what this node knows of another.
type peer struct {
	id        string
	lastHeard time.Time
	done      bool
}

// maxNodeState bounds what a malformed message can cost.
const maxNodeState = 16 << 10

func joinNodes(l *launcher) (*nodes, error) {
	prefix := fmt.Sprintf("rankfold.%s.%s.launchers.", l.job.Name, l.job.Attempt)
	incoming, outgoing := prefix+"job", prefix+"node"
	if l.Node == 0 {
		incoming, outgoing = outgoing, incoming
	}
	n := &nodes{
		launcher: l, subject: outgoing, began: time.Now(),
		inbox: make(chan nodeState, l.Nodes+16), beats: time.NewTicker(min(l.job.Silence/10, time.Second)),
		own:   nodeState{Node: l.Node, Nodes: l.Nodes, Ranks: l.job.Size, ID: rand.Text(), Restarts: l.Restarts, Elastic: l.Elastic},
		peers: map[int]*peer{},
	}
	var err error
	n.unsubscribe, err = l.bus.Subscribe(incoming, n.receive)
	if err != nil {
		return nil, err
	}
	n.send(n.own)
	return n, nil
}

// receive puts a well-formed message in the inbox.
func (n *nodes) receive(data []byte) {
	var s nodeState
	if len(data) > maxNodeState || flatmap.Decode(data, &s) != nil {
		return
	}
	inRange := 0 <= s.Node && s.Node < s.Nodes && 0 <= s.Status && s.Status <= 255
	fromPeer := (s.Node == 0) != (n.Node == 0)
	if !inRange || !fromPeer {
		return
	}
	select {
	case n.inbox <- s:
	default: // it will be repeated
	}
}

func (n *nodes) send(s nodeState) {
	_ = n.bus.Publish(n.subject, flatmap.Encode(&s)) // the next heartbeat repeats it
}

// hear takes in a peer's state, and returns the failure that it brings, if any.
func (n *nodes) hear(s nodeState) *Error {
	if s.To != "" && s.To != n.own.ID {
		return nil
	}
	if conflict := n.conflict(s); conflict != nil && s.To == "" {
		return n.refuse(s.ID, conflict)
	}
	p := n.peers[s.Node]
	if p == nil {
		p = &peer{id: s.ID}
		n.peers[s.Node] = p
		n.busy++
		if n.Node != 0 {
			n.send(n.own) // the first may have been sent before node 0 listened
		}
	}
	p.lastHeard = time.Now()
	failure := s.failure()
	if n.Elastic {
		failure = n.group.hear(s, p.done)
	}
	if s.Done {
		n.finish(p)
	}
	if n.Node == 0 {
		n.met = len(n.peers) == n.Nodes-1
	} else {
		n.met = n.met || s.Met
		n.verdict = failure
	}
	return failure
}

// conflict returns why the sender of s cannot be in one job with this node, or nil.
func (n *nodes) conflict(s nodeState) *Error {
	if s.Nodes != n.Nodes || s.Ranks != n.job.Size {
		return failf("node %d expects %d ranks on %d nodes, but node %d expects %d on %d",
			s.Node, s.Ranks, s.Nodes, n.Node, n.job.Size, n.Nodes)
	}
	if s.Elastic != n.Elastic || s.Restarts != n.Restarts && !n.Elastic {
		return failf("nodes %d and %d differ in whether the job is elastic, or in its restarts", s.Node, n.Node)
	}
	if p := n.peers[s.Node]; p != nil && p.id != s.ID {
		return failf("two launchers claim to be node %d", s.Node)
	}
	return nil
}

// refuse turns a launcher away, which only node 0 may do. It returns the conflict if that fails the job too.
func (n *nodes) refuse(id string, conflict *Error) *Error {
	if n.Node != 0 {
		return nil
	}
	refusal := n.own
	refusal.To, refusal.Done, refusal.Loss = id, true, false
	refusal.setFailure(conflict)
	n.send(refusal)
	if n.met {
		return nil // a stray launcher does not end a job that is under way
	}
	return conflict
}

func (n *nodes) finish(p *peer) {
	if !p.done {
		p.done = true
		n.busy--
	}
}

// beat repeats this node's state, and returns a failure if a node is late or has fallen silent.
func (n *nodes) beat() *Error {
	n.send(n.own)
	for node, p := range n.peers {
		if !p.done && time.Since(p.lastHeard) > n.job.Silence {
			n.finish(p)
			return n.silent(node)
		}
	}
	node0Decides := n.Node != 0 && n.busy > 0
	if n.met || node0Decides || time.Since(n.began) < n.meetingTime() {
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

// silent returns the failure that another node's silence is, if any.
func (n *nodes) silent(node int) *Error {
	failure := failf("the launcher of node %d has been silent for %v", node, n.job.Silence)
	tookTheServer := node == 0 && n.job.NATS.Empty()
	switch {
	case n.Elastic && n.met && !tookTheServer:
		fmt.Fprintf(n.output, "%v; the job goes on without it\n", failure)
		n.group.lastLoss = failure
		return nil
	case n.own.Done:
		return nil // node 0's last message may just have been lost
	}
	return failure
}

// update publishes this node's state if it has changed, and reports whether the whole job is over.
func (n *nodes) update(failure *Error, done bool) (over bool) {
	over = done && n.busy == 0
	next := n.own
	next.Done = done
	if n.Node == 0 {
		next.Done = over
	}
	if failure != nil {
		next.setFailure(failure)
	}
	n.become(next)
	return over
}

func (n *nodes) become(next nodeState) {
	next.Met = n.met
	if next != n.own {
		n.own = next
		n.send(next)
	}
}

// leave stops listening. Node 0 first waits for the server to take its last message.
func (n *nodes) leave() {
	n.beats.Stop()
	n.unsubscribe()
	if n.Node == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = n.bus.Flush(ctx) // at worst the others wait out the silence limit
	}
}
