package membership

import "log/slog"

// An Output is something that a Machine needs its caller to do. It is one of the types in this file.
type Output interface{ isOutput() }

// Publish sends a message, which may be lost.
type Publish struct {
	Subject string
	Message Message
}

// Subscribe has the messages on a subject passed to [Machine.Receive] from now on.
type Subscribe struct{ Subject string }

// CheckBus asks what keeps messages from the server, if anything. [Machine.ReportTrouble] answers.
type CheckBus struct{}

// Warn is a line for the log.
type Warn struct {
	Text  string
	Attrs []slog.Attr
}

// Deliver tells this rank's teams of a failure. They must hear failures in the order of the outputs.
type Deliver struct{ Notice Notice }

// AllClosing tells this rank's teams that every rank has begun to close the job, since one has finished.
type AllClosing struct{}

// Met ends the round that [Machine.Meet] began, with the cards of all ranks or with an error.
type Met struct {
	Roster []Card
	Err    error
}

// FindMembers asks which ranks are in the team of a call. If this rank has that team,
// [Machine.Coordinate] answers.
type FindMembers struct {
	Call     Call
	Asker    int  // the rank that wants a roll call
	GivingUp bool // the asker is about to abort the call
}

// CheckArrival asks whether this rank has begun a call. [Machine.ReportArrival] answers.
type CheckArrival struct {
	Call        Call
	Coordinator int // the rank that wants to know
}

// RollTaken ends the inquiry that [Machine.Inquire] began with this ID.
type RollTaken struct {
	ID   uint64
	Roll Roll
}

func (Publish) isOutput()      {}
func (Subscribe) isOutput()    {}
func (CheckBus) isOutput()     {}
func (Warn) isOutput()         {}
func (Deliver) isOutput()      {}
func (AllClosing) isOutput()   {}
func (Met) isOutput()          {}
func (FindMembers) isOutput()  {}
func (CheckArrival) isOutput() {}
func (RollTaken) isOutput()    {}
