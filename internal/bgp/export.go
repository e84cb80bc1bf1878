package bgp

import (
	"context"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// earlyWithdrawalsPerRoute is how many times as fast as GoBGP the relay sends a node's withdrawals. A router
// reads in order, so with no limit a Service's own withdrawal would wait there for all of them.
const earlyWithdrawalsPerRoute = 3

// routeSink is the part of a server that takes routes. It ignores what changes nothing.
type routeSink interface {
	advertise(context.Context, netip.Prefix, announcement) error
	withdraw(context.Context, netip.Prefix) error
	withdrawEarly(netip.Prefix)
}

// queueFullTable has every route looked at again, first those that the peer is not to have.
func (s *session) queueFullTable(peer model.Peer) {
	var unwanted, wanted []netip.Prefix
	for _, prefix := range s.speaker.listPrefixes() {
		offer, _ := s.speaker.route(prefix)
		if peer.Carries(prefix, offer) {
			wanted = append(wanted, prefix)
		} else {
			unwanted = append(unwanted, prefix)
		}
	}
	s.fullTable = slices.Concat(unwanted, wanted)
}

// export hands the sink up to limit of the queued routes, and reports whether none is left. Each
// is chosen and read just before it is sent, so a withdrawal waits only for the server's [backlog].
func (s *session) export(ctx context.Context, peer model.Peer, sink routeSink, limit int) (done bool, err error) {
	for range limit {
		s.exportEarlyWithdrawals(sink)
		prefix, isWithdrawal, ok := s.nextPrefix()
		if !ok {
			return true, nil
		}
		offer, advertised := s.speaker.route(prefix)
		switch {
		case !advertised || !peer.Carries(prefix, offer):
			err = sink.withdraw(ctx, prefix)
		case isWithdrawal:
			// It has been advertised again since, and waits its turn among the advertisements.
		default:
			err = sink.advertise(ctx, prefix, announcementFor(peer, prefix, offer))
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// exportEarlyWithdrawals takes the next few. Each is still queued for GoBGP, as is a return of its route.
func (s *session) exportEarlyWithdrawals(sink routeSink) {
	for range earlyWithdrawalsPerRoute {
		s.speaker.mu.Lock()
		prefix, ok := s.toWithdrawEarly.pop()
		_, advertised := s.speaker.routes[prefix]
		s.speaker.mu.Unlock()
		if !ok {
			return
		}
		if !advertised {
			sink.withdrawEarly(prefix)
		}
	}
}

// nextPrefix takes withdrawals first, then advertisements, and then the full table.
func (s *session) nextPrefix() (prefix netip.Prefix, isWithdrawal, ok bool) {
	s.speaker.mu.Lock()
	defer s.speaker.mu.Unlock()
	if prefix, ok := s.serviceWithdrawals.pop(); ok {
		return prefix, true, true
	}
	if prefix, ok := s.nodeWithdrawals.pop(); ok {
		return prefix, true, true
	}
	if prefix, ok := s.advertisements.pop(); ok {
		return prefix, false, true
	}
	if len(s.fullTable) == 0 {
		s.fullTable = nil // frees its array
		return netip.Prefix{}, false, false
	}
	prefix = s.fullTable[0]
	s.fullTable = s.fullTable[1:]
	return prefix, false, true
}
