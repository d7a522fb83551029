package rma

import "testing"

// Only the first closing note counts, and the answer to a watch may overtake the one that Close sends.
//
// Rules: MSG-5, WAIT-1.
func TestTheAnswerToAWatchCountsMessagesToo(t *testing.T) {
	const self, id = 0, 7 // a service hears its notes to itself at once
	service := &Service{rank: self, teams: make(map[uint64]*Team)}
	team := service.Team(id)
	team.Close(map[int]int{self: 3})
	delete(team.peers, self) // as if that note were still on its way

	team.Watch(self, nil)
	if !isClosed(team.Closing(self)) || team.Sent(self) != 3 {
		t.Errorf("closing is %v, after %d messages; want true, after 3", isClosed(team.Closing(self)), team.Sent(self))
	}
}
