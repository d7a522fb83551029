package lane

// A Path is what carries the frames between two ranks, as reports name it.
type Path string

// The paths.
const (
	Unused       Path = ""
	SharedMemory Path = "shared memory"
	TLS          Path = "tls" // a direct link
	TCP          Path = "tcp" // a direct link that is not encrypted
	NATS         Path = "nats"
)

// A PathReporter is a [Network] that knows which way its frames go.
type PathReporter interface {
	// Path returns what carries the frames to and from a peer now, or did when the peer left.
	Path(peer int) Path
	// Sent returns what this rank has sent so far, on all lanes.
	Sent() Sent
}

// Sent counts what a rank has sent.
type Sent struct {
	Bytes   map[Path]int64 // of frames, each time that one was sent
	Resends int64          // the packets that were sent again
}
