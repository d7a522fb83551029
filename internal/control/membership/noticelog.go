package membership

import "time"

// A program may break thousands of teams a second, so the notices of broken teams are not repeated.
// A rank numbers those that it announces and keeps them a while. With each heartbeat it publishes a
// tally of them, and a rank that has missed some asks it to resend.

const (
	maxKept     = 1 << 16
	resendBatch = 64
)

// A noticeLog is the notices of broken teams that this rank has lately announced. Their numbers count from 1.
type noticeLog struct {
	last  uint64 // the number of the newest
	kept  []loggedNotice
	clock time.Duration // the sum of the times given to expire
}

type loggedNotice struct {
	Notice
	at time.Duration
}

// add numbers and keeps n, and returns the message that announces it.
func (l *noticeLog) add(n Notice) Message {
	l.last++
	l.kept = append(l.kept, loggedNotice{n, l.clock})
	if len(l.kept) > maxKept {
		l.kept = l.kept[1:]
	}
	return l.message(l.last)
}

// first returns the number of the oldest notice that is kept.
func (l *noticeLog) first() uint64 { return l.last + 1 - uint64(len(l.kept)) }

func (l *noticeLog) message(number uint64) Message {
	msg := l.kept[number-l.first()].Message()
	msg.Number = number
	return msg
}

func (l *noticeLog) tally() Message {
	return Message{Kind: KindTally, Number: l.last, First: int(l.first())}
}

// expire lets time pass, and forgets the notices that are older than limit.
func (l *noticeLog) expire(elapsed, limit time.Duration) {
	l.clock += elapsed
	for len(l.kept) > 0 && l.clock-l.kept[0].at > limit {
		l.kept = l.kept[1:]
	}
	if len(l.kept) == 0 {
		l.kept = nil // frees the array
	}
}

// receiveTally asks for the notices that this rank has missed, and that the sender still has.
func (m *Machine) receiveTally(tally *Message) {
	if tally.First == 0 {
		return
	}
	received := max(m.received[tally.Rank], uint64(tally.First-1))
	m.received[tally.Rank] = received
	if received < tally.Number {
		m.sendTo(tally.Rank, Message{Kind: KindResend, Number: received + 1})
	}
}

// receiveResend sends a batch of notices again. If there are more, a tally has the asker go on.
func (m *Machine) receiveResend(request *Message) {
	log := &m.announced
	number := max(request.Number, log.first())
	for sent := 0; number <= log.last && sent < resendBatch; sent++ {
		m.sendTo(request.Rank, log.message(number))
		number++
	}
	if number <= log.last {
		m.sendTo(request.Rank, log.tally())
	}
}
