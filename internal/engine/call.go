package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rankfold/rankfold/internal/arith/tree"
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/tuning"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// Team.state has two flags, and above them the count of calls begun, so that one atomic
// operation begins a call. Whoever clears inCall or sets ended last frees the team.
const (
	inCall = 1 << iota
	ended
	oneCall
)

func (t *Team) calls() uint64 { return t.state.Load() / oneCall }

// A call is a team's current collective call, and all that calls reuse. It belongs to
// the goroutine that set inCall.
type call struct {
	team       *Team
	rank, size int

	ctx    context.Context
	sig    signature
	digest uint64
	opened bool // the opening exchange has begun
	making making

	wires
	steps     []step
	rideLimit int // the most bytes that ride on an exchange
	covers    coverLoad
	list      listLoad
	message   []byte // a received message of several frames

	host            device.Device
	borrowed        device.Device // the last result of borrowCores
	borrowedThreads int
	gpus            map[device.GPU]device.Device
	arrays          map[*store]bool
	pooling
	tracing

	local, carry, past tree.Cover
	dsts, srcs         []device.Span
	shares             [][]byte
	plan               plan
	scratches          [scratchCount][]byte

	slow    *time.Timer
	slowSet bool
}

// The scratch buffers. Each has one use at a time.
const (
	scratchPartials = iota
	scratchResults
	scratchValue
	scratchStaged
	scratchStarts
	scratchTraced
	scratchWindow
	scratchOtherWindow
	scratchCount
)

func (c *call) init(t *Team) {
	c.team, c.rank, c.size = t, t.rank, len(t.members)
	c.frame, c.lanes = t.world.topology.Frame, make([]lane.Lane, c.size)
	c.waiter = lane.Waiter{Bell: lane.NewBell(), Halt: t.halt}
	c.steps, c.rideLimit = stepsOf(c.rank, c.size), max(t.world.topology.Eager, min(c.size*tuning.EagerPerRank, tuning.EagerMost))
	c.host, c.gpus, c.arrays = cpu.New(t.world.topology.Threads), make(map[device.GPU]device.Device), make(map[*store]bool)
	c.tracer = t.world.trace
	c.watchSlowCalls()
}

// scratch returns n bytes, aligned for any element, with whatever was there before.
func (c *call) scratch(which, n int) []byte {
	if cap(c.scratches[which]) < n {
		c.scratches[which] = make([]byte, max(n, 64))
	}
	return c.scratches[which][:n]
}

var (
	errNoTeam   = fault.Invalid("the team is nil or was not made by this package")
	errPanicked = errors.New("a function of the program panicked or ended its goroutine")
)

// run is the life of a collective call. invalid is what is wrong with this rank's
// arguments, or nil. Any error breaks the team on all ranks.
func (t *Team) run(ctx context.Context, sig *signature, invalid error, body func(*call) error) error {
	c, err := t.begin(ctx, sig, invalid)
	if err != nil {
		return err
	}
	return c.complete(body)
}

func (t *Team) begin(ctx context.Context, sig *signature, invalid error) (*call, error) {
	if t.isNone() {
		return nil, errNoTeam
	}
	idle := t.state.Load()
	if t.split.Load() != nil || !t.claim(idle) {
		err := fault.Invalid("%v began during another call on the same team, or between Notify and Wait; to overlap calls, use Dup", sig.kind)
		t.breakWith(t.abortion(err, err.Error(), t.calls()))
		return nil, t.Err()
	}
	return t.start(ctx, sig, idle, invalid)
}

// claim takes the team for one call, if it is still in that state and the state is idle.
func (t *Team) claim(state uint64) bool {
	return state&(inCall|ended) == 0 && t.state.CompareAndSwap(state, state+oneCall+inCall)
}

// start begins a call for the goroutine that has claimed the team.
func (t *Team) start(ctx context.Context, sig *signature, idle uint64, invalid error) (*call, error) {
	c := &t.call
	c.sig, c.making = *sig, making{}
	c.sig.call = idle/oneCall + 1
	c.ctx, c.digest, c.opened = ctx, c.sig.digest(), false
	if invalid == nil {
		invalid = ctx.Err()
	}
	var err error
	switch cause := t.cause.Load(); {
	// A rank hears of its own bad argument, even if another's in this call came first.
	case invalid != nil && (cause == nil || cause.notice.Call == c.sig.call):
		err = c.fail(invalid)
		if c.tracer != nil && cause == nil {
			c.traceBegin()
			c.traceEnd(err)
		}
	case cause != nil:
		err = cause.err
	default:
		if c.tracer != nil {
			c.traceBegin()
		}
		return c, nil
	}
	c.finish()
	return nil, err
}

func (c *call) complete(body func(*call) error) (err error) {
	err = errPanicked
	defer func() {
		if err != nil {
			c.quiesce()
			err = c.fail(err)
			c.unmake(err)
		}
		if c.tracer != nil {
			c.traceEnd(err)
		}
		c.finish()
	}()
	if err = body(c); err == nil && c.traced {
		err = c.traceResults()
	}
	return err
}

// quiesce makes sure that no device touches the caller's memory after a failed call.
func (c *call) quiesce() {
	for _, dev := range c.gpus {
		_ = dev.Wait() // the call has its error already
	}
}

func (c *call) finish() {
	if c.slowSet {
		c.slow.Stop()
		c.slowSet = false
	}
	if len(c.srcs) > 0 { // they would keep the caller's slices alive
		clear(c.srcs[:cap(c.srcs)])
		clear(c.dsts[:cap(c.dsts)])
		c.srcs = c.srcs[:0]
	}
	c.ctx = nil
	if c.team.state.Add(^uint64(inCall-1))&ended != 0 {
		c.team.release()
	}
}
