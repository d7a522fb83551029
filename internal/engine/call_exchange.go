package engine

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
)

// exchange merges f and p, which may be nil, among all ranks. A call's first also checks
// the signature, and completes the puts that came before the call.
func (c *call) exchange(f exchange.Flags, p exchange.Payload) (_ exchange.Flags, err error) {
	opening := !c.opened
	if opening {
		c.opened = true
		if f, err = c.prepare(f); err != nil {
			return f, err
		}
	}
	f, err = c.exchanger.Run(c.digest, f, p)
	switch {
	case err != nil:
		return f, err
	case f.Has(exchange.Mismatch) && opening:
		return f, c.diagnose()
	case f.Has(exchange.Mismatch):
		return f, exchange.ErrProtocol
	case opening && f.Has(exchange.Traced):
		return f, c.traceInputs()
	}
	return f, nil
}

// prepare adds to the flags of the opening exchange.
func (c *call) prepare(f exchange.Flags) (exchange.Flags, error) {
	c.traced = false
	if c.recorder != nil {
		f |= exchange.Traced
	}
	if t := c.team; t.wrote.Load() && !c.sig.Options.Has(signature.InMySync) {
		t.wrote.Store(false)
		return f | exchange.Wrote, t.world.rma.Fence(c.context(), t.halt)
	}
	return f, nil
}

// merge is an exchange in which no rank may defer.
func (c *call) merge(p exchange.Payload) error {
	f, err := c.exchange(0, p)
	if err == nil && f.Has(exchange.Deferred) {
		return exchange.ErrProtocol
	}
	return err
}

// sync is an exchange of nothing: a barrier.
func (c *call) sync() error {
	_, err := c.exchange(0, nil)
	return err
}

// open is sync, unless the call has had its opening exchange.
func (c *call) open() error {
	if c.opened {
		return nil
	}
	return c.sync()
}

// closingBarrier ends a call that writes to an array, so that any rank may then read it.
func (c *call) closingBarrier() error {
	if c.sig.Options.Has(signature.OutMySync) {
		return nil
	}
	return c.sync()
}

// concat returns the ranks' bytes end to end, which all know to come to total, unless some rank
// defers. Whole words are aligned, and all is valid until the next concat.
func (c *call) concat(f exchange.Flags, mine []byte, total int) ([]byte, exchange.Flags, error) {
	c.gathered.Reset(mine, total)
	f, err := c.exchange(f, &c.gathered)
	if err == nil && !f.Has(exchange.Deferred) && len(c.gathered.Bytes()) != total {
		err = exchange.ErrProtocol
	}
	return c.gathered.Bytes(), f, err
}

// gather is concat for records of one size, which no rank defers.
func (c *call) gather(f exchange.Flags, record []byte) ([]byte, exchange.Flags, error) {
	all, f, err := c.concat(f, record, c.size*len(record))
	if err == nil && f.Has(exchange.Deferred) {
		err = exchange.ErrProtocol
	}
	return all, f, err
}

// maxCount bounds every count and length, so that sums and products of them cannot overflow.
const maxCount = 1 << 46

// gatherCounts returns each rank's count, valid until the next concat.
func (c *call) gatherCounts(mine int) ([]int, error) {
	all, _, err := c.gather(0, view.Of(&mine))
	if err != nil {
		return nil, err
	}
	return asCounts(all)
}

func asCounts(received []byte) ([]int, error) {
	counts := view.As[int](received)
	for _, count := range counts {
		if count < 0 || count > maxCount {
			return nil, exchange.ErrProtocol
		}
	}
	return counts, nil
}

// diagnose gathers the signatures, once every rank knows that they differ.
func (c *call) diagnose() error {
	c.digest = 0
	all, _, err := c.gather(0, view.Of(c.sig.Claim()))
	if err != nil {
		return err
	}
	if mismatch := signature.Compare(view.As[signature.Claim](all)); mismatch != nil {
		return mismatch
	}
	return exchange.ErrProtocol
}

// traceInputs runs after the opening exchange. No rank goes on to write before all have read.
func (c *call) traceInputs() error {
	c.traced = true
	if !c.sig.Kind.Has(signature.ReadsArray) {
		return nil
	}
	if c.recorder != nil {
		c.recorder.DigestArrays()
	}
	return c.sync()
}

// traceResult runs at a call's end. No rank goes on to write before all have read.
func (c *call) traceResult() error {
	if c.recorder != nil {
		c.recorder.DigestResult()
	}
	if !c.sig.Kind.Has(signature.WritesArray) {
		return nil
	}
	return c.sync()
}

// A sharedCall is a call as package gpushare sees it.
type sharedCall struct{ *call }

func (c sharedCall) Agree(f exchange.Flags) (exchange.Flags, error) { return c.exchange(f, nil) }

func (c sharedCall) Gather(f exchange.Flags, record []byte) ([]byte, exchange.Flags, error) {
	return c.gather(f, record)
}

func (c sharedCall) Device(gpu device.GPU) (device.Device, error) { return c.devices.on(gpu, nil) }
