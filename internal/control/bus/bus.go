// Package bus is the publish and subscribe service under a job: a NATS connection,
// or its stand-in for ranks of one process.
package bus

import "context"

// A Bus delivers each message at most once to those who subscribe to its subject,
// the sender included. It may lose messages silently. It is safe for concurrent use.
type Bus interface {
	// Publish copies data. It may block while the connection is congested. An error
	// means that this message is lost, and says nothing of later ones.
	Publish(subject string, data []byte) error

	// Subscribe calls handle for each message on subject, which has no wildcards, one
	// message at a time. handle may keep data, which is aligned to 8 bytes. It does not wait
	// for a congested connection; a refusal shows in Usable.
	Subscribe(subject string, handle func(data []byte)) (cancel func(), err error)

	// Flush returns once the server has read everything sent so far.
	Flush(ctx context.Context) error

	// MaxPayload returns the size of the largest message, as of the last Flush.
	MaxPayload() int

	// Trouble returns what currently keeps messages from the server, such as a lost
	// connection or a refused permission, or nil. Its text holds no secret.
	Trouble() error

	// Usable returns a context that ends when waiting cannot help any more: the connection is closed
	// for good, or the server has refused a subscription or a message. Its cause says which.
	Usable() context.Context

	// Close ends the subscriptions, unblocks Publish, and closes the connection
	// unless it is borrowed.
	Close()
}

// An Overhearer is a [Bus] that can listen to many subjects at once, as one over NATS can.
type Overhearer interface {
	Bus
	// Overhear is Subscribe for a pattern with wildcards. It gives only the subject of each message.
	Overhear(pattern string, hear func(subject string)) (cancel func(), err error)
}
