package election

import (
	"maps"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// defendInterval keeps two hosts that both defend an address from flooding the link (RFC 5227, section 2.4).
	defendInterval = 10 * time.Second
	// conflictLasts is how long another host's use of a VIP is remembered.
	conflictLasts = time.Minute
)

// conflicts has the VIPs that hosts which are no members have lately used.
type conflicts map[netip.Addr]conflict

type conflict struct {
	mac      model.MAC
	seen     time.Time
	defended time.Time
}

// Used records that a host has said, by ARP or NDP, that it has an address.
func (e *Election) Used(addr netip.Addr, mac model.MAC, now time.Time) {
	if mac == e.self.MAC {
		return
	}
	var sender *peer
	for _, p := range e.peers {
		// By the address alone, since a bond that balances by ARP answers with the MAC address of any of its ports.
		if p.condition == silent && addr == p.last.probeAddrs()[model.FamilyOf(addr)] {
			e.probeAnswered(p)
		}
		if p.MAC == mac {
			sender = p
		}
	}
	switch {
	case e.claims[addr] != owning:
	case sender == nil:
		e.defend(addr, mac, now)
	case sender.condition == deaf: // any other member gives way by the heartbeats
		e.announcer.start(addr)
	}
}

func (e *Election) probeAnswered(p *peer) {
	p.unansweredProbes = 0
	if !p.kernelAnswers {
		p.kernelAnswers = true
		e.reconsider(maps.Keys(p.entries))
	}
}

func (e *Election) defend(addr netip.Addr, mac model.MAC, now time.Time) {
	found := e.conflicts[addr]
	found.mac = mac
	found.seen = now
	if now.Sub(found.defended) >= defendInterval {
		found.defended = now
		e.announcer.once(addr)
	}
	e.conflicts[addr] = found
}

// Conflicts returns the VIPs that other hosts have lately used while this member owned them.
func (e *Election) Conflicts() map[netip.Addr]model.MAC {
	macs := map[netip.Addr]model.MAC{}
	for vip, found := range e.conflicts {
		macs[vip] = found.mac
	}
	return macs
}

// expireConflicts also drops those with a host that has turned out to be a member, as when a partition heals.
func (e *Election) expireConflicts(now time.Time) {
	if len(e.conflicts) == 0 {
		return
	}
	members := map[model.MAC]bool{}
	for member := range e.peers {
		members[member.MAC] = true
	}
	for vip, found := range e.conflicts {
		if now.Sub(found.seen) >= conflictLasts || members[found.mac] || e.claims[vip] == unknown {
			delete(e.conflicts, vip)
		}
	}
}
