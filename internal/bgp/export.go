package bgp

import (
	"context"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// routeSink is the part of a server that takes routes. It ignores what changes nothing.
type routeSink interface {
	advertise(context.Context, netip.Addr, announcement) error
	withdraw(context.Context, netip.Addr) error
}

// queueFullTable has every route looked at again, first those that the peer is not to have.
func (s *session) queueFullTable(peer model.Peer) {
	var unwanted, wanted []netip.Addr
	for _, vip := range s.speaker.listVIPs() {
		if peer.Carries(vip) {
			wanted = append(wanted, vip)
		} else {
			unwanted = append(unwanted, vip)
		}
	}
	s.fullTable = slices.Concat(unwanted, wanted)
}

// export hands the sink up to limit of the queued routes, and reports whether none is left. Each
// is chosen and read just before it is sent, so a withdrawal waits for one advertisement at most.
func (s *session) export(ctx context.Context, peer model.Peer, sink routeSink, limit int) (done bool, err error) {
	for range limit {
		vip, isWithdrawal, ok := s.nextVIP()
		if !ok {
			return true, nil
		}
		attributes, advertised := s.speaker.route(vip)
		switch {
		case !advertised || !peer.Carries(vip):
			err = sink.withdraw(ctx, vip)
		case isWithdrawal:
			// It has been advertised again since, and waits its turn among the advertisements.
		default:
			err = sink.advertise(ctx, vip, announcementFor(peer, vip, attributes))
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// nextVIP takes withdrawals first, then advertisements, and then the full table.
func (s *session) nextVIP() (vip netip.Addr, isWithdrawal, ok bool) {
	s.speaker.mu.Lock()
	defer s.speaker.mu.Unlock()
	if vip, ok := s.serviceWithdrawals.pop(); ok {
		return vip, true, true
	}
	if vip, ok := s.nodeWithdrawals.pop(); ok {
		return vip, true, true
	}
	if vip, ok := s.advertisements.pop(); ok {
		return vip, false, true
	}
	if len(s.fullTable) == 0 {
		s.fullTable = nil // frees its array
		return netip.Addr{}, false, false
	}
	vip = s.fullTable[0]
	s.fullTable = s.fullTable[1:]
	return vip, false, true
}
