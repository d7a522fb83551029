package engine

import (
	"context"
	"errors"

	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/gpushare"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/engine/trace"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
)

// Team.state has two flags, above them the kind of the latest call, and then the count of calls begun,
// so that one atomic operation begins a call. Whoever clears inCall or sets ended last frees the team.
const (
	inCall = 1 << iota
	ended
	oneKind
	oneCall = oneKind << 8
)

func kindIn(state uint64) signature.Kind { return signature.Kind(state / oneKind) }

func (t *Team) calls() uint64 { return t.state.Load() / oneCall }

// currentCall returns the number of the call that this rank is in, or else of its next.
func (t *Team) currentCall() uint64 {
	state := t.state.Load()
	if state&inCall == 0 {
		return state/oneCall + 1
	}
	return state / oneCall
}

// A call is a team's current collective call, and the means that every algorithm has. It belongs
// to the goroutine that set inCall.
type call struct {
	team       *Team
	rank, size int

	sig    signature.Signature
	digest uint64
	opened bool // the opening exchange has begun
	traced bool // on some rank, so all add the barriers that keep digests free of races
	making making

	peers      *exchange.Peers
	relay      relay
	exchanger  *exchange.Exchange
	gathered   exchange.List
	devices    devices
	sharer     *gpushare.Sharer
	recorder   *trace.Recorder // nil unless this rank is tracing
	slow       slowWatch
	stray      strayWatch
	workspaces []any // see workspaceOf
}

func (c *call) init(t *Team) {
	w := t.world
	c.team, c.rank, c.size = t, t.rank, len(t.members)
	waiting := &exchange.Waiting{Waiter: lane.Waiter{Bell: lane.NewBell(), Halt: t.halt}}
	if t.topology.sharesMemory() {
		waiting.Spins = w.topology.Spins
	}
	c.peers = exchange.NewPeers(w.network, lane.Channel(t.id), t.members, t.rank, waiting)
	c.relay = relayOf(t, c.peers)
	c.exchanger = exchange.New(c.peers, t.topology.hosts)
	c.devices = devicesOf(w.topology.Threads)
	c.sharer = gpushare.New(gpushare.Config{Call: sharedCall{c}, Team: t.id, Rank: c.rank, Size: c.size, Ledger: &w.ledger, Log: w.job.Log})
	c.recorder = trace.NewRecorder(w.trace, t.id, c.rank, c.size)
	if c.recorder != nil {
		waiting.Waited = c.recorder.Waited()
	}
	watchSlow := c.slow.watch(t)
	waiting.Sleeping = func() {
		watchSlow()
		c.stray.start(t)
	}
}

// workspaceOf returns the team's one W. An algorithm keeps its scratch in a type of its own, so that
// a warm call allocates nothing, and no two algorithms can tread on each other.
func workspaceOf[W any](c *call) *W {
	for _, workspace := range c.workspaces {
		if w, ok := workspace.(*W); ok {
			return w
		}
	}
	w := new(W)
	c.workspaces = append(c.workspaces, w)
	return w
}

var (
	errNoTeam   = fault.Invalid("the team is nil or was not made by this package")
	errPanicked = errors.New("a function of the program panicked or ended its goroutine")
)

// run is the life of a collective call. invalid is what is wrong with this rank's
// arguments, or nil. Any error breaks the team on all ranks.
func (t *Team) run(ctx context.Context, sig *signature.Signature, invalid error, body func(*call) error) error {
	c, err := t.begin(ctx, sig, invalid)
	if err != nil {
		return err
	}
	return c.complete(body)
}

func (t *Team) begin(ctx context.Context, sig *signature.Signature, invalid error) (*call, error) {
	if t.isNone() {
		return nil, errNoTeam
	}
	idle := t.state.Load()
	if t.split.Load() != nil || !t.claim(idle, sig.Kind) {
		err := fault.Invalid("%v began during another call on the same team, or between Notify and Wait; to overlap calls, use Dup", sig.Kind)
		t.breakWith(t.abortion(err, err.Error(), t.calls()))
		return nil, t.Err()
	}
	return t.start(ctx, sig, idle, invalid)
}

// claim takes the team for one call, if it is still in that state and the state is idle.
func (t *Team) claim(state uint64, kind signature.Kind) bool {
	begun := (state/oneCall+1)*oneCall + uint64(kind)*oneKind + inCall
	return state&(inCall|ended) == 0 && t.state.CompareAndSwap(state, begun)
}

// start begins a call for the goroutine that has claimed the team.
func (t *Team) start(ctx context.Context, sig *signature.Signature, idle uint64, invalid error) (*call, error) {
	c := &t.call
	c.sig = *sig
	c.sig.Call = idle/oneCall + 1
	c.digest, c.opened, c.making = c.sig.Digest(), false, making{}
	c.peers.Context = ctx
	if invalid == nil {
		invalid = ctx.Err()
	}
	if cause := t.failed(); invalid != nil || cause != nil {
		return nil, c.refuse(invalid, cause)
	}
	if c.recorder != nil {
		c.recorder.Begin(&c.sig)
	}
	return c, nil
}

// refuse ends a call that cannot begin, for a bad argument or because the team is broken.
func (c *call) refuse(invalid error, cause *failure) error {
	defer c.finish()
	// A rank hears of its own bad argument, even if another's in this call came first.
	if cause != nil && (invalid == nil || cause.notice.Call != c.sig.Call) {
		return cause.err
	}
	err := c.fail(invalid)
	if c.recorder != nil && cause == nil {
		c.recorder.Begin(&c.sig)
		c.recorder.End(err)
	}
	return err
}

func (c *call) complete(body func(*call) error) (err error) {
	err = errPanicked
	defer func() {
		if err != nil {
			c.devices.quiesce()
			err = c.fail(err)
			c.unmake(err)
		}
		if c.recorder != nil {
			c.recorder.End(err)
		}
		c.finish()
	}()
	if err = body(c); err == nil && c.traced {
		err = c.traceResult()
	}
	return err
}

func (c *call) finish() {
	c.slow.stop()
	c.peers.Context = nil
	if c.team.state.Add(^uint64(inCall-1))&ended != 0 {
		c.team.release()
	}
}

func (c *call) context() context.Context { return c.peers.Context }
