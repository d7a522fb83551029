package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	// A network that passes a handshake and drops the data, as one with a wrong MTU does, would stall
	// each new stream in turn. So from the second stall on, the pair stays on NATS for a time that
	// doubles between these. A stream that lasts for the longer one clears the record.
	firstRest = time.Second
	lastRest  = 5 * time.Minute
)

// stalls is the record of a pair's streams that broke by delivering nothing.
type stalls struct {
	mu        sync.Mutex
	rest      time.Duration // after the next one
	restUntil time.Time
}

func (s *stalls) note(began, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(began) > lastRest {
		s.rest = 0
	}
	s.restUntil = now.Add(s.rest)
	s.rest = min(max(2*s.rest, firstRest), lastRest)
}

// isResting reports whether the pair is to take no connection for now.
func (s *stalls) isResting(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.Before(s.restUntil)
}

// failures holds the last error of each address in a search.
type failures struct {
	mu        sync.Mutex
	byAddress map[netip.AddrPort]error
}

func (f *failures) note(address netip.AddrPort, err error) {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the addresses
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byAddress[address] = err
}

// summary says why there is no link yet.
func (f *failures) summary(mine endpoint, theirs []netip.AddrPort) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var causes []string
	if mine.err != nil {
		causes = append(causes, mine.err.Error())
	}
	if len(theirs) == 0 {
		causes = append(causes, "that rank listens on no address")
	}
	for _, address := range theirs {
		causes = append(causes, fmt.Sprintf("%v: %v", address, cmp.Or(f.byAddress[address], errors.New("no answer yet"))))
	}
	return errors.New(strings.Join(causes, "; "))
}
