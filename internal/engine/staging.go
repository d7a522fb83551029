package engine

import (
	"fmt"
	"log/slog"
	"runtime"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// Log returns where this rank tells of its choice of device, and of other fallbacks.
func (t *Team) Log() *slog.Logger {
	if t.isNone() {
		return slog.New(slog.DiscardHandler)
	}
	return t.world.job.Log
}

// deviceFor returns the device for memory on the given GPUs, of which nil is the host,
// once the program's own work there is done.
func (c *call) deviceFor(a, b device.GPU) (dev device.Device, err error) {
	if a == nil {
		a = b
	}
	if a == nil {
		return c.host, nil
	}
	if b != nil && a != b {
		return nil, fmt.Errorf("%w: one rank's operands are on two different GPUs", fault.ErrUnsupported)
	}
	if dev = c.gpus[a]; dev == nil {
		if dev, err = a.NewDevice(cpu.New(c.team.world.topology.Threads)); err != nil {
			return nil, err
		}
		c.gpus[a] = dev
	}
	return dev, dev.Wait()
}

// borrowCores returns a CPU device that also uses the cores of this host's ranks that have no work.
func (c *call) borrowCores(works func(rank int) bool) device.Device {
	m, here, working := c.team.world.topology, 0, 0
	for rank, member := range c.team.members {
		if m.Places[member].Host == m.Places[c.team.world.job.Rank].Host {
			if here++; works(rank) {
				working++
			}
		}
	}
	threads := min(m.Threads*here/max(working, 1), runtime.GOMAXPROCS(0))
	if threads <= m.Threads {
		return c.host
	}
	if c.borrowedThreads != threads {
		c.borrowed, c.borrowedThreads = cpu.New(threads), threads
	}
	return c.borrowed
}

// onHost returns the bytes of s: its own, or a copy in a scratch buffer.
func (c *call) onHost(dev device.Device, s device.Span, scratch int) ([]byte, error) {
	if s.OnHost() {
		return s.Bytes(), nil
	}
	staged := c.scratch(scratch, s.Size())
	return staged, copyNow(dev, device.HostSpan(staged), s)
}

// writeVia lets write fill s: in place, or by way of a scratch buffer.
func (c *call) writeVia(dev device.Device, s device.Span, scratch int, write func([]byte)) error {
	if s.OnHost() {
		write(s.Bytes())
		return nil
	}
	staged := c.scratch(scratch, s.Size())
	write(staged)
	return copyNow(dev, s, device.HostSpan(staged))
}

func copyNow(dev device.Device, dst, src device.Span) error {
	if err := dev.Copy(dst, src); err != nil {
		return err
	}
	return dev.Wait()
}
