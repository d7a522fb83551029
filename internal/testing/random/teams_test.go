package random

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankfold/rankfold/collective"
)

func barrier(d *draft) *step {
	return d.call("", func(c *caller) error { return c.team.Barrier(c.ctx) })
}

// notifyAndWait mostly has one-sided access between the two.
func notifyAndWait(d *draft) *step {
	var between *step
	if !d.oneIn(3) {
		between = d.drawFrom(filter(d.rows, func(r row) bool { return r.kind == oneSided }))
	}
	if between == nil {
		return d.call("", func(c *caller) error {
			if err := c.team.Notify(c.ctx); err != nil {
				return err
			}
			return c.team.Wait(c.ctx)
		})
	}
	busy := d.team.arrays[len(d.team.arrays)-1]
	claims := busy.claims
	s := d.call(fmt.Sprintf("around %s(%s)", between.name, between.arguments), func(c *caller) error {
		if err := c.team.Notify(c.ctx); err != nil {
			return err
		}
		other := c.program.newCaller(between, c.rank) // with a context that no fault ends
		err := other.finish(between, between.run(other))
		return errors.Join(err, c.team.Wait(c.ctx))
	})
	busy.claims = claims
	return s
}

func dup(d *draft) *step {
	same := make([]int, d.team.size())
	return d.divide(same, same, func(c *caller) (*collective.Team, error) { return c.team.Dup(c.ctx) })
}

func split(d *draft) *step {
	colors, keys := make([]int, d.team.size()), make([]int, d.team.size())
	for rank := range colors {
		colors[rank], keys[rank] = pick(d.dice, 0, 0, 0, 0, 7, 7, -1), d.between(-1, 2)
	}
	return d.divide(colors, keys, func(c *caller) (*collective.Team, error) {
		return c.team.Split(c.ctx, colors[c.rank], keys[c.rank])
	})
}

func splitByHost(d *draft) *step {
	hosts := make([]int, d.team.size())
	for rank, member := range d.team.members {
		hosts[rank] = d.hostOf(member)
	}
	return d.divide(hosts, make([]int, len(hosts)), func(c *caller) (*collective.Team, error) { return c.team.SplitByHost(c.ctx) })
}

// divide returns the step of a call that must make the teams that Split would.
func (d *draft) divide(colors, keys []int, call func(*caller) (*collective.Team, error)) *step {
	parent, parts := d.team, make(map[int]*team)
	hostOf := d.hostOf
	s := d.call("", func(c *caller) error {
		got, err := call(c)
		part := parts[colors[c.rank]]
		switch {
		case err != nil:
			return err
		case (got == nil) != (part == nil):
			return wrong("the team is %p for the color %d", got, colors[c.rank])
		case got == nil:
			return nil
		}
		me := parent.members[c.rank]
		rank := slices.Index(part.members, me)
		part.handles[rank] = got
		neighbors := filter(part.members[:rank], func(member int) bool { return hostOf(member) == hostOf(me) })
		return expect(nil, []int{got.Rank(), got.Size(), got.HostRank()}, []int{rank, part.size(), len(neighbors)})
	})
	s.delicate = true

	var made []string
	for _, color := range colors {
		if color < 0 || parts[color] != nil {
			continue
		}
		members := filter(parent.members, func(member int) bool { return colors[slices.Index(parent.members, member)] == color })
		key := func(member int) int { return keys[slices.Index(parent.members, member)] }
		slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
		parts[color] = d.newTeam(members, s)
		made = append(made, fmt.Sprint(parts[color].name, " = ", members))
	}
	s.arguments = strings.Join(made, ", ")
	return s
}

func closeTeam(d *draft) *step {
	t := d.team
	if t.maker == nil {
		return nil
	}
	d.teams = filter(d.teams, func(other *team) bool { return other != t })
	arrays := t.arrays
	return d.call("", func(c *caller) error {
		err := c.team.Close(c.ctx)
		for _, a := range arrays {
			a.takeBack(c)
		}
		if err != nil {
			return err
		}
		return refused(c, c.team.Err(), collective.ErrClosed)
	})
}
