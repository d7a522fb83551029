// Package elastic runs a job whose members may die, join and leave. If the program's steps do not
// depend on the rank count, it ends with the bits of an undisturbed run.
//
// The program is one function. It makes its state, names it in [Group.Keep], and calls [Group.Commit]
// after each step. Whenever the members change, [Run] forms a new team and calls the function again,
// and Keep then overwrites the state with the last commit.
//
// Members find each other by a job's name, through a NATS server with JetStream. With no name the group
// has one member, and needs no server. Package elastictest runs a group inside a test.
package elastic

import (
	"context"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/elastic/internal/member"
	"github.com/rankfold/rankfold/internal/fault"
)

// The errors that are particular to groups, for [errors.Is].
var (
	// ErrRegroup comes from a [Group.Commit] that has succeeded, when members wait to join or to leave.
	// The function must return, and is then called again.
	ErrRegroup = member.ErrRegroup
	// ErrFinished says that the group finished while this member was waiting to join it.
	ErrFinished = member.ErrFinished
	// ErrStateLost says that no member has some part of the last commit, and no folder has a commit.
	// It ends the group.
	ErrStateLost = member.ErrStateLost
)

// Run makes the caller a member of a group, and calls f once for each team that it is in. It returns
// nil once f has returned nil on all members of one team.
//
// When a member is lost, f gets an error from its calls, and soon its context ends. After that, or after
// [ErrRegroup], f is called again whatever it returns. So it may repeat the work since the last commit,
// side effects included. The team and its arrays end when f returns.
//
// The end of ctx makes the member leave gracefully. The context of f lives on until the next [Group.Commit]. Run then
// hands this member's data to the others, or if none remain to the [Folder], and returns ctx.Err().
// A member whose f is the first to fail leaves in the same way with that error, and the rest go on. If
// the members make different calls, Run returns [collective.ErrMismatch] on all.
func Run(ctx context.Context, f func(ctx context.Context, g *Group) error, opts ...Option) error {
	if f == nil {
		return fault.Invalid("the function is nil")
	}
	options := make([]member.Option, len(opts))
	for i, opt := range opts {
		options[i] = member.Option(opt)
	}
	return member.Run(ctx, func(ctx context.Context, g *member.Group) error { return f(ctx, (*Group)(g)) }, options)
}

// A Group is a member's handle on its group, for one call of its function. Keep and Commit are collective
// calls on its team, and like any other they break the team if they fail.
type Group member.Group

// Team returns the team of all members. Those that have been members longest have the lowest ranks.
// [Run] closes the team, and the program must not.
func (g *Group) Team() *collective.Team { return (*member.Group)(g).Team() }

// Keep names the state that commits cover, and overwrites it with the last commit. If there has been
// none, it commits the state as it is, taking values and slices from rank 0. It is called once, before
// any [Group.Commit].
//
// A name, type or length that differs from the commit's is [collective.ErrMismatch], with which the
// member that brings it leaves. The order of the arguments does not matter.
func (g *Group) Keep(ctx context.Context, state ...State) error {
	states := make([]member.State, len(state))
	for i, s := range state {
		states[i] = member.State(s)
	}
	return (*member.Group)(g).Keep(ctx, states)
}

// Commit copies the kept state to several members. Once it has returned nil or [ErrRegroup] on any of
// them, only the loss of every copy undoes it. After another error it has taken effect wholly or not at all.
func (g *Group) Commit(ctx context.Context) error { return (*member.Group)(g).Commit(ctx) }
