package engine

import (
	"slices"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/exchange"
)

// Where hosts go first, what a host has to do with a rank elsewhere goes through one of its own
// ranks, that rank's proxy. The ranks elsewhere are dealt out in order, so in each turn every rank of
// the host is the proxy of one. The same goes for a run, which is a part of a host.
//
// Between a proxy and its neighbours, frames are received in the turn in which they are sent. Across
// the network they are received a step of the pipeline later. The two orders could not share a
// lane, so the relay has a channel of its own.

// A relay is what a rank knows of the proxies. It is empty unless hosts go first.
type relay struct {
	far, near *exchange.Peers // the team's lanes, and those of the relay
	host      []int           // the ranks of this rank's host
	run       []int           // those of them that are in its run
	elsewhere []int           // all other ranks
}

func relayOf(t *Team, far *exchange.Peers) relay {
	hosts := t.topology.hosts
	if !hosts.GoFirst() {
		return relay{}
	}
	r := relay{far: far, host: hosts.Ranks[hosts.Of[t.rank]]}
	r.near = exchange.NewPeers(t.world.network, t.channel(relayChannel), t.members, t.rank, far.Waiting)
	run := t.topology.runs[slices.IndexFunc(t.topology.runs, func(run extent) bool { return t.rank < run.end() })]
	r.run = r.host[slices.Index(r.host, run.at):][:run.size]
	for rank, host := range hosts.Of {
		if host != hosts.Of[t.rank] {
			r.elsewhere = append(r.elsewhere, rank)
		}
	}
	return r
}

// turnOf returns the place of a rank among those that are not on the given host. Its proxy there
// is that place modulo the number of proxies.
func turnOf(rank int, host []int) int {
	below, _ := slices.BinarySearch(host, rank)
	return rank - below
}

// eachTurn calls f with the ranks elsewhere, as many at a time as there are proxies.
func (r *relay) eachTurn(proxies []int, f func(served []int) error) error {
	for at := 0; at < len(r.elsewhere); at += len(proxies) {
		if err := f(r.elsewhere[at:min(at+len(proxies), len(r.elsewhere))]); err != nil {
			return err
		}
	}
	return nil
}

// hearsDirectly reports whether a peer is this rank's neighbour, or its proxy on the peer's host.
func (r *relay) hearsDirectly(hosts *exchange.Hosts, peer int) bool {
	rank, host := r.far.Rank, hosts.Ranks[hosts.Of[peer]]
	return hosts.Of[peer] == hosts.Of[rank] || host[turnOf(rank, host)%len(host)] == peer
}

// receiveFromAll fills dstOf(rank) with what each other rank has sent to those who hear it directly.
func (r *relay) receiveFromAll(dev device.Device, dstOf func(rank int) device.Span) error {
	for _, neighbour := range r.host {
		if neighbour == r.far.Rank {
			continue
		}
		if err := r.far.Receive(dev, neighbour, dstOf(neighbour)); err != nil {
			return err
		}
	}
	return r.eachTurn(r.host, func(served []int) error {
		if i := slices.Index(r.host, r.far.Rank); i < len(served) {
			if err := r.fanOut(dev, served[i], dstOf(served[i])); err != nil {
				return err
			}
		}
		return r.receiveFromProxies(dev, r.host, served, dstOf)
	})
}

// fanOut receives a frame from a rank elsewhere, and passes it on to this rank's neighbours.
func (r *relay) fanOut(dev device.Device, from int, dst device.Span) error {
	if dst.Size() == 0 {
		return nil
	}
	frame, err := r.far.Expect(from, dst.Size())
	if err != nil {
		return err
	}
	for _, neighbour := range r.host {
		if neighbour == r.far.Rank {
			continue
		}
		if err := r.near.Send(dev, neighbour, device.HostSpan(frame)); err != nil {
			return err
		}
	}
	if err := dev.Copy(dst, device.HostSpan(frame)); err != nil {
		return err
	}
	r.far.Release(from)
	return nil
}

// receiveFromProxies ends a turn, with a frame from each other proxy that has served a rank.
func (r *relay) receiveFromProxies(dev device.Device, proxies, served []int, dstOf func(rank int) device.Span) error {
	for i, rank := range served {
		if proxies[i] == r.far.Rank {
			continue
		}
		if err := r.near.Receive(dev, proxies[i], dstOf(rank)); err != nil {
			return err
		}
	}
	return nil
}
