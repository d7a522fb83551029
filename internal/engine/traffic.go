package engine

// Traffic counts what a rank has sent in a team's calls.
type Traffic struct {
	Rounds              int // turns from sending to receiving
	Frames, Bytes       int
	FarFrames, FarBytes int // those of them that went to ranks with which it shares no memory
}

// Traffic returns the counts so far. No call may be running.
func (t *Team) Traffic() Traffic {
	c, hosts := &t.call, t.topology.hosts
	traffic := Traffic{Rounds: c.peers.Rounds}
	for peer := range c.size {
		frames, bytes := c.peers.Sent(peer)
		if hosts.Of[peer] != hosts.Of[c.rank] {
			traffic.FarFrames += frames
			traffic.FarBytes += bytes
		} else if hosts.GoFirst() {
			relayedFrames, relayedBytes := c.relay.near.Sent(peer)
			frames += relayedFrames
			bytes += relayedBytes
		}
		traffic.Frames += frames
		traffic.Bytes += bytes
	}
	return traffic
}
