package shm

import "context"

// Local returns the transports of ranks that share this process, one for each config.
func Local(configs []Config) []*Transport {
	all := make([]*Transport, len(configs))
	for rank, config := range configs {
		config.Load.InProcess = true
		all[rank] = newTransport(config)
		all[rank].fabric = localFabric{rank, all}
	}
	return all
}

// A localFabric calls its peers directly, and leaves memory to the collector.
type localFabric struct {
	rank int
	all  []*Transport
}

func (f localFabric) offer(to laneKey) error {
	t := f.all[f.rank]
	memory := make([]byte, ringSize(t.config.Frame))
	f.all[to.peer].accept(laneKey{f.rank, to.channel}, memory, func() {})
	t.attach(to, memory, func() {})
	return nil
}

func (f localFabric) wake(to laneKey) { f.all[to.peer].woken(laneKey{f.rank, to.channel}) }

func (f localFabric) fetch(_ context.Context, peer int, id uint64) ([]byte, func(), error) {
	owner := f.all[peer]
	owner.mu.Lock()
	defer owner.mu.Unlock()
	if m := owner.exports[id]; m != nil {
		m.Hold()
		return m.Bytes(), m.Retire, nil
	}
	return nil, nil, errNotExported
}

func (f localFabric) close() {}
