// Package transport chooses how the ranks of a job reach each other. Pass a [Choice] to
// collective.WithTransport. No choice changes a result's bits, and ranks that choose differently
// use what both allow. Whatever is chosen, the ranks meet and watch each other through NATS.
//
// The transports themselves lie below this folder, and are not for programs to import.
package transport

import "cmp"

// A Choice says which transports a rank may use. The zero value is [Auto].
type Choice struct{ name string }

// Auto uses shared memory within a host, direct links between hosts, and NATS for any pair of
// ranks that has neither.
func Auto() Choice { return Choice{} }

// TCP is [Auto] without shared memory: the ranks of a host use direct links too, and do not map
// each other's GPU memory. So one machine can exercise the path between hosts.
func TCP() Choice { return Choice{"tcp"} }

// NATS sends everything through the NATS server. Ranks do not map each other's GPU memory.
func NATS() Choice { return Choice{"nats"} }

// String returns the choice as RANKFOLD_TRANSPORT spells it.
func (c Choice) String() string { return cmp.Or(c.name, "auto") }
