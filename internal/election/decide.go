package election

import "net/netip"

// rivals is what the other members say of one VIP.
type rivals struct {
	// owner owns it, or did under its previous agent and is about to again. Of several, one that is heard.
	owner *peer
	// keptByAny says that a member that is heard knows of a silent owner.
	keptByAny bool

	// These are about the members that are heard, and outrank this one.
	better       claim // the highest of their claims
	keptByBetter bool
	// betterBystander says that one of them lists the VIP, and is not its owner.
	betterBystander bool
}

func (e *Election) rivalsFor(vip netip.Addr) rivals {
	var found rivals
	for member, p := range e.peers {
		said := p.entries[vip]
		if said.claim == unknown || p.condition == deaf {
			continue
		}
		owns := said.claim == owning || p.resuming[vip]
		if owns && (found.owner == nil || found.owner.condition == silent) {
			found.owner = p
		}
		if p.condition != heard {
			continue
		}
		found.keptByAny = found.keptByAny || said.keeps
		if member.outranks(e.self.Member, vip) {
			found.better = max(found.better, said.claim)
			found.keptByBetter = found.keptByBetter || said.keeps
			found.betterBystander = found.betterBystander || !owns
		}
	}
	return found
}

func (e *Election) decide(vip netip.Addr, actions *Actions) {
	own := e.claims[vip]
	if own == unknown {
		return
	}
	others := e.rivalsFor(vip)
	free := others.owner == nil && !others.keptByAny && !e.waiting
	switch {
	case own == owning && others.better >= standby:
		e.setClaim(vip, standby)
		actions.Released = append(actions.Released, vip)
	case own == standby && others.better < settling && free:
		e.setClaim(vip, owning)
		actions.Taken = append(actions.Taken, vip)
	}
	e.decideStandIn(vip, others)
}

// decideStandIn has one member answer for an owner whose kernel serves, and whose agent does not answer, or not yet.
func (e *Election) decideStandIn(vip netip.Addr, others rivals) {
	var keeps, standsIn bool
	switch owner := others.owner; {
	case owner == nil || e.claims[vip] == owning:
	case owner.condition == silent:
		keeps = owner.kernelAnswers
		standsIn = keeps && !others.keptByBetter
	default:
		standsIn = owner.resuming[vip] && !others.betterBystander
	}

	e.sender.changed = e.sender.changed || keeps != e.kept[vip]
	delete(e.kept, vip)
	delete(e.standIns, vip)
	if keeps {
		e.kept[vip] = true
	}
	if standsIn {
		e.standIns[vip] = others.owner.MAC
	}
}
