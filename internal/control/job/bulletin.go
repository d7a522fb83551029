package job

import (
	"slices"
	"time"
)

// A program may break thousands of teams a second, so the notices of broken teams are not repeated.
// A rank numbers those that it announces and keeps them a while. With each heartbeat it says how
// many there are, and a rank that has missed some asks for them.

const (
	maxKept   = 1 << 16
	perResend = 64
)

// A bulletin is the notices of broken teams that this rank has lately announced.
type bulletin struct {
	count uint64 // of all so far
	kept  []keptNotice
	clock time.Duration
}

type keptNotice struct {
	Notice
	at time.Duration
}

// add returns the message that announces n.
func (b *bulletin) add(n Notice) message {
	b.count++
	b.kept = append(b.kept, keptNotice{n, b.clock})
	if len(b.kept) > maxKept {
		b.kept = b.kept[1:]
	}
	return b.message(b.count)
}

// first returns the number of the oldest notice that is kept. Numbers count from 1.
func (b *bulletin) first() uint64 { return b.count + 1 - uint64(len(b.kept)) }

func (b *bulletin) message(number uint64) message {
	m := b.kept[number-b.first()].message()
	m.Number = number
	return m
}

func (b *bulletin) tally() message {
	return message{Kind: kindTally, Number: b.count, First: int(b.first())}
}

// age lets time pass, and forgets the notices that are older than limit.
func (b *bulletin) age(elapsed, limit time.Duration) {
	b.clock += elapsed
	young := slices.IndexFunc(b.kept, func(n keptNotice) bool { return b.clock-n.at <= limit })
	if young < 0 {
		b.kept = nil
		return
	}
	b.kept = b.kept[young:]
}

// noteNumber records that a numbered notice has arrived.
func (j *Job) noteNumber(notice *message) {
	if notice.Number == j.heardUpTo[notice.Rank]+1 {
		j.heardUpTo[notice.Rank]++
	}
}

// checkTally asks for the notices that this rank has missed.
func (j *Job) checkTally(tally *message) {
	if tally.Rank == j.Rank || tally.First == 0 {
		return
	}
	heard := max(j.heardUpTo[tally.Rank], uint64(tally.First-1))
	j.heardUpTo[tally.Rank] = heard
	if heard < tally.Number {
		j.sendTo(tally.Rank, message{Kind: kindResend, Number: heard + 1})
	}
}

// resend sends a batch of notices again. The tally after it has the asker go on.
func (j *Job) resend(request *message) {
	b := &j.bulletin
	first := max(request.Number, b.first())
	for number := first; number <= b.count && number-first < perResend; number++ {
		j.sendTo(request.Rank, b.message(number))
	}
	if first <= b.count && b.count-first >= perResend {
		j.sendTo(request.Rank, b.tally())
	}
}
