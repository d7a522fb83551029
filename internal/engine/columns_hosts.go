package engine

import "github.com/rankfold/rankfold/internal/device"

// Where hosts go first, the stripes and their owners stay those of columns_striped.go, and proxies
// (see relay.go) cut down what crosses the network.
//
// On the way to an owner elsewhere, a run of ranks sends the cover of its rows, unless that is longer
// than the rows. On the way back, results that all ranks get reach each host once. So H hosts that
// each hold the same power-of-two run send 2B(H-1)/H each, for a row of B bytes.
//
// The results of a prefix differ from rank to rank. A run gets the cover of all before it, and its
// proxy works out each rank's result from that and the run's rows. The tree needs each block of that
// cover apart, so on average log2(H)/2 rows come back.

// combines reports whether a run speaks through a proxy.
func (r *columns) combines(run extent) bool {
	together, apart := r.columnBytes(run), 0
	for rank := run.at; rank < run.end(); rank++ {
		apart += r.columnBytes(extent{rank, 1})
	}
	if r.prefix {
		together, apart = together+r.prefixBytes(run), 2*apart
	}
	return run.size > 1 && together <= apart && together <= r.peers.Frame
}

// prefixBytes returns the bytes in which one column of a prefix travels back to some ranks.
func (r *columns) prefixBytes(ranks extent) int {
	if ranks.size == 1 {
		return r.op.ElemSize
	}
	return r.op.Rule(1).Count(0, ranks.at) * r.op.PartialSize
}

// planByHost lists this rank's senders and receivers, and returns the most bytes that a proxy
// sends or gets for one column.
func (r *columns) planByHost() (columnBytes int) {
	hosts := r.team.topology.hosts
	r.senders, r.receivers = r.senders[:0], r.receivers[:0]
	for _, run := range r.team.topology.runs {
		combines := r.combines(run)
		if combines {
			columnBytes = max(columnBytes, r.columnBytes(run))
		}
		if combines && r.prefix {
			columnBytes = max(columnBytes, r.prefixBytes(run))
		}
		if host := hosts.Of[run.at]; combines && host != hosts.Of[r.rank] {
			r.senders = append(r.senders, sender{run.at + turnOf(r.rank, hosts.Ranks[host])%run.size, run})
			continue
		}
		for rank := run.at; rank < run.end(); rank++ {
			r.senders = append(r.senders, sender{rank, extent{rank, 1}})
		}
	}

	switch {
	case r.prefix:
		for _, s := range r.senders {
			r.receivers = append(r.receivers, s.rank)
		}
	case r.receiver == everyone:
		for rank := range r.size {
			if r.relay.hearsDirectly(hosts, rank) {
				r.receivers = append(r.receivers, rank)
			}
		}
	case r.receiver == owners:
		r.receivers = append(r.receivers, r.rank)
	default:
		r.receivers = append(r.receivers, r.receiver)
	}
	return columnBytes
}

func (r *columns) stripedByHost(columnBytes int) error {
	columnBytes = max(columnBytes, r.planByHost())
	hosts, run := r.team.topology.hosts, r.relay.run
	combines := r.combines(extent{run[0], len(run)})
	// eachDirect calls f for the owners with which this rank deals without a proxy of its run.
	eachDirect := func(f func(owner int) error) error {
		return r.peers.Each(func(owner int) error {
			if combines && hosts.Of[owner] != hosts.Of[r.rank] {
				return nil
			}
			return f(owner)
		})
	}

	return r.stream(columnBytes, func(chunk int) error {
		err := eachDirect(func(owner int) error { return r.contribute(r.peers, owner, r.tileOf(owner, chunk)) })
		if err != nil || !combines {
			return err
		}
		return r.relay.eachTurn(run, func(served []int) error { return r.sendCovers(served, chunk) })
	}, func(chunk int) error {
		dstOf := func(owner int) device.Span { return r.tileOf(owner, chunk).dst }
		receive := func(owner int) error { return r.peers.Receive(r.dev, owner, dstOf(owner)) }
		switch {
		case r.receiver == r.rank:
			return r.peers.Each(receive)
		case r.receiver != everyone:
			return nil
		case !r.prefix:
			return r.relay.receiveFromAll(r.dev, dstOf)
		}
		if err := eachDirect(receive); err != nil || !combines {
			return err
		}
		return r.relay.eachTurn(run, func(served []int) error {
			if err := r.finishPrefixes(served, chunk); err != nil {
				return err
			}
			return r.relay.receiveFromProxies(r.dev, run, served, dstOf)
		})
	})
}

// sendToProxies begins a turn. It gives each other proxy of the run this rank's rows, in the columns
// of the owner that it serves, and returns the owner that this rank serves. Its tile may be empty.
func (r *columns) sendToProxies(served []int, chunk int) (owner int, t tile, err error) {
	for i, proxy := range r.relay.run[:len(served)] {
		if proxy == r.rank {
			owner, t = served[i], r.tileOf(served[i], chunk)
		} else if err := r.contribute(r.relay.near, proxy, r.tileOf(served[i], chunk)); err != nil {
			return 0, tile{}, err
		}
	}
	return owner, t, nil
}

// sendCovers is a turn in which each proxy sends an owner the cover of the run's rows.
func (r *columns) sendCovers(served []int, chunk int) error {
	owner, t, err := r.sendToProxies(served, chunk)
	if err != nil || t.size == 0 {
		return err
	}
	r.cover.Reset(r.op.Rule(t.size), r.rowsOf(extent{r.relay.run[0], 1}).at)
	for _, rank := range r.relay.run {
		s := sender{rank, extent{rank, 1}}
		src, err := r.await(r.relay.near, s, t)
		if err != nil {
			return err
		}
		if err := r.addToCover(s, t, src); err != nil {
			return err
		}
		r.release(r.relay.near, rank, src)
	}
	return r.peers.Send(r.devices.host, owner, device.HostSpan(r.cover.Totals()))
}

// foldPrefixes is an owner's work on a prefix for which some runs have sent covers.
func (r *columns) foldPrefixes(t tile) (err error) {
	for i, s := range r.senders {
		if s.ranks.size == 1 {
			err = r.addAndFinish(s, t, r.dsts[i], r.srcs[i])
		} else {
			copy(r.dsts[i].Bytes(), r.cover.Totals())
			err = r.addToCover(s, t, r.srcs[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finishPrefixes is a turn in which each proxy gets from an owner the cover of all before the run,
// and sends each rank of the run its result. The ranks give their rows again, which is cheaper than
// keeping them for the two steps since sendCovers.
func (r *columns) finishPrefixes(served []int, chunk int) error {
	owner, t, err := r.sendToProxies(served, chunk)
	if err != nil || t.size == 0 {
		return err
	}
	run, near := r.relay.run, r.relay.near
	r.cover.Reset(r.op.Rule(t.size), 0)
	if run[0] > 0 {
		before, err := r.peers.Expect(owner, t.size*r.prefixBytes(extent{run[0], len(run)}))
		if err != nil {
			return err
		}
		r.cover.Extend(0, run[0], before)
		r.peers.Release(owner)
	}
	for _, rank := range run {
		s := sender{rank, extent{rank, 1}}
		src, err := r.await(near, s, t)
		if err != nil {
			return err
		}
		dst, err := r.room(near, rank, t, r.op.ElemSize)
		if err != nil {
			return err
		}
		if err := r.addAndFinish(s, t, dst, src); err != nil {
			return err
		}
		r.commit(near, rank, dst)
		r.release(near, rank, src)
	}
	return nil
}

// addAndFinish adds one rank's row to the cover, and writes that rank's prefix to dst, which may be src.
func (r *columns) addAndFinish(s sender, t tile, dst, src device.Span) error {
	if !r.isExclusive() {
		if err := r.addToCover(s, t, src); err != nil {
			return err
		}
	}
	results := r.results.Sized(dst.Size())
	if err := finishCover(r.op, &r.cover, results, r.cover.End(), &r.partials); err != nil {
		return err
	}
	if r.isExclusive() {
		if err := r.addToCover(s, t, src); err != nil {
			return err
		}
	}
	return device.CopyNow(r.dev, dst, device.HostSpan(results))
}
