package engine

import (
	"errors"
	"fmt"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/fault"
	"github.com/rankfold/rankfold/kernels/cpu"
)

// devices are those that a team's calls have used on this rank.
type devices struct {
	host    device.Device
	threads int
	gpus    map[device.GPU]device.Device
	arenas  []*arena
}

func devicesOf(threads int) devices {
	return devices{host: cpu.New(threads), threads: threads, gpus: make(map[device.GPU]device.Device)}
}

var errTwoGPUs = fmt.Errorf("%w: one rank's operands are on two different GPUs", fault.ErrUnsupported)

// on returns the device for memory on the given GPUs, of which nil is the host,
// once the program's own work there is done.
func (d *devices) on(a, b device.GPU) (dev device.Device, err error) {
	if a == nil {
		a = b
	}
	if a == nil {
		return d.host, nil
	}
	if b != nil && a != b {
		return nil, errTwoGPUs
	}
	if dev = d.gpus[a]; dev == nil {
		if dev, err = a.NewDevice(cpu.New(d.threads)); err != nil {
			return nil, err
		}
		d.gpus[a] = dev
	}
	return dev, dev.Wait()
}

// arenaOn returns the scratch on a GPU, or for nil on the host.
func (d *devices) arenaOn(gpu device.GPU) *arena {
	for _, a := range d.arenas {
		if a.gpu == gpu {
			return a
		}
	}
	d.arenas = append(d.arenas, &arena{gpu: gpu})
	return d.arenas[len(d.arenas)-1]
}

// giveBackScratch waits for all devices, and empties the arenas.
func (d *devices) giveBackScratch() (err error) {
	for _, dev := range d.gpus {
		err = errors.Join(err, dev.Wait())
	}
	for _, a := range d.arenas {
		err = errors.Join(err, a.giveBack(0))
	}
	return err
}

// quiesce makes sure that no device touches the caller's memory after a failed call.
func (d *devices) quiesce() {
	for _, dev := range d.gpus {
		_ = dev.Wait() // the call has its error already
	}
}

func (d *devices) close() error {
	err := d.host.Close()
	for _, dev := range d.gpus {
		err = errors.Join(err, dev.Close())
	}
	for _, a := range d.arenas {
		err = errors.Join(err, a.close())
	}
	return err
}

// gpuToShare returns the GPU on which a rank with these operands would have a leader work, or nil.
func (c *call) gpuToShare(dst, src *Buffer) device.GPU {
	switch {
	case !c.team.topology.sharesGPUs || c.sharer.Failed():
		return nil
	case dst.GPU != nil && (src.GPU != nil || src.Size() == 0):
		return dst.GPU
	case dst.Size() == 0:
		return src.GPU
	}
	return nil
}
