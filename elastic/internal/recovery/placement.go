package recovery

import (
	"cmp"
	"slices"
)

// A Site is a rank, as far as the placing of copies goes.
type Site struct {
	Host  int  // a number below the count of ranks, which the ranks of one host share
	Owns  bool // it has a piece
	Stays bool // it may be given copies
}

// A Placement says, for each copy and then for each owner, which rank holds that copy of its piece, or
// -1 for none. Copy 0 is the owner's own.
type Placement [][]int

// Place gives each piece that many copies, or one on each rank that stays if those are fewer. It spreads
// them over as many hosts as it can, and then evenly over the ranks.
func Place(sites []Site, copies int) Placement {
	p := make(Placement, min(copies, len(sites)))
	load := make([]int, len(sites))
	for c := range p {
		p[c] = slices.Repeat([]int{-1}, len(sites))
		for owner, site := range sites {
			holder := owner
			if site.Owns && c > 0 {
				holder = p[:c].nextHolder(sites, load, owner)
			}
			if site.Owns && holder >= 0 {
				p[c][owner] = holder
				load[holder]++
			}
		}
	}
	return p
}

// nextHolder returns the best rank for one more copy, or -1. Of equals it takes the next after the owner.
func (p Placement) nextHolder(sites []Site, load []int, owner int) int {
	holds, onHost := make([]bool, len(sites)), make([]int, len(sites))
	for _, holders := range p {
		if holder := holders[owner]; holder >= 0 {
			holds[holder] = true
			onHost[sites[holder].Host]++
		}
	}
	best := -1
	for distance := 1; distance < len(sites); distance++ {
		rank := (owner + distance) % len(sites)
		if holds[rank] || !sites[rank].Stays {
			continue
		}
		if best < 0 || cmp.Or(onHost[sites[rank].Host]-onHost[sites[best].Host], load[rank]-load[best]) < 0 {
			best = rank
		}
	}
	return best
}

// Wards returns, in ascending order, the owners for which a rank holds copy c.
func (p Placement) Wards(c, rank int) (owners []int) {
	for owner, holder := range p[c] {
		if holder == rank {
			owners = append(owners, owner)
		}
	}
	return owners
}

// Holding returns what a rank has once it has staged a snapshot. Its pieces are in the order of the copies.
func (p Placement) Holding(rank int) Holding {
	var h Holding
	for c := range p {
		h.Pieces = append(h.Pieces, p.Wards(c, rank)...)
	}
	for _, holder := range p[0] {
		if holder >= 0 {
			h.Total++
		}
	}
	return h
}
