// Package control is what a rank needs to join a job, and what it then has. The packages below it
// are the control plane, which moves no data: env reads the settings, bus carries messages over
// NATS, flatmap encodes them, membership is the protocol by which ranks join, watch each other and
// report failures, and job runs that protocol for one rank.
package control

import (
	"github.com/rankfold/rankfold/internal/control/bus"
	"github.com/rankfold/rankfold/internal/control/env"
	"github.com/rankfold/rankfold/internal/control/job"
	"github.com/rankfold/rankfold/internal/lane"
)

// Config says how to reach a job.
type Config struct {
	job.Config
	// Heartbeats must not queue behind bulk data, so they get a connection of their own
	// where there can be two. Joining takes both over, and closes them in the end.
	Control, Data bus.Bus
	Transport     string // the name of a transport.Choice
	Links         env.Links
	InProcess     bool   // its peers are goroutines of this process, to which a waiting rank should yield
	Host          string // if not empty, stands for this host's identity
}

// A Member is a rank that has joined. Closing its network takes it out of the job.
type Member struct {
	Job     *job.Job
	Network lane.Network
}
