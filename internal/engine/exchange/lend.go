package exchange

import (
	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/tuning"
)

// Lend says that nothing writes some memory until Reclaim. Send then need not copy what lies in it.
func (p *Peers) Lend(steady device.Span) { p.steady = steady }

// Reclaim ends the lanes' use of what was lent. It does not wait for any peer.
func (p *Peers) Reclaim() {
	p.steady = device.Span{}
	for i := range p.links {
		if l := &p.links[i]; l.borrows {
			l.borrower.GiveBack()
			l.borrows = false
		}
	}
}

func (l *link) canBorrow(s device.Span) bool {
	return l.borrower != nil && s.OnHost() && s.Size() >= tuning.LeastLent
}

// expectIn is Expect for a frame that belongs in dst. It returns dst itself if it has arrived there.
func (p *Peers) expectIn(peer int, dst device.Span) (device.Span, error) {
	l := &p.links[peer]
	aims := l.canBorrow(dst)
	if aims {
		l.borrower.Aim(dst.Bytes())
	}
	bytes, err := p.Expect(peer, dst.Size())
	frame := device.HostSpan(bytes)
	if aims && !frame.Same(dst) {
		l.borrower.Withdraw()
	}
	return frame, err
}
