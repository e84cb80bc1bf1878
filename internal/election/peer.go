package election

import (
	"maps"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// intervalsPerTimeout is two missed heartbeats, and then the probes.
	intervalsPerTimeout = missedHeartbeats + maxProbes
	missedHeartbeats    = 2
	maxProbes           = 3

	// BusyTime is how long a member keeps its VIPs when its agent falls silent unannounced, and its kernel answers.
	BusyTime = 5 * time.Second
)

// interval is the time between a member's heartbeats.
func interval(timers model.Layer2Timers) time.Duration { return timers.Timeout / intervalsPerTimeout }

// condition is how far another member counts.
type condition uint8

const (
	heard condition = iota
	// silent is one whose agent is busy, restarting or dead. It keeps what it owns, and gets nothing more.
	silent
	// deaf is one that goes on saying that it hears nobody. It cannot serve, whatever it claims.
	deaf
)

// peer is another member.
type peer struct {
	Member
	condition condition
	last      header // of its latest heartbeat
	lastHeard time.Time
	// aloneSince is when it began to say that it hears nobody.
	aloneSince time.Time

	// entries is nil until all the pages of one edition have come.
	entries map[netip.Addr]entry
	// resuming has the VIPs that it owned, and that its next agent has yet to settle.
	resuming map[netip.Addr]bool
	edition  edition
	incoming assembly

	// These count while it is silent. They go by what this member has done, so a stall here condemns nobody.
	silentSince      time.Time
	lastProbe        time.Time
	unansweredProbes int
	kernelAnswers    bool
}

// Probe asks a silent member's kernel, by ARP and NDP, for addresses of its own.
// A kernel answers however busy the node is.
type Probe struct {
	MAC   model.MAC
	Addrs model.PerFamily[netip.Addr] // either may be missing
}

// Loss is a member that no longer counts.
type Loss struct {
	Node   string
	Reason string
}

// Heard records a heartbeat. It ignores one that it cannot read.
func (e *Election) Heard(payload []byte, now time.Time) {
	beat, ok := decodeHeartbeat(payload)
	if !ok || beat.member() == e.self.Member {
		return
	}
	p := e.peers[beat.member()]
	switch {
	case p == nil && beat.Flags&leaving != 0:
		return
	case p == nil:
		p = &peer{Member: beat.member()}
		e.peers[p.Member] = p
		e.sender.asked = true
	case !p.follows(beat.header):
		e.sender.asked = e.sender.asked || beat.Flags&asking != 0
		return
	case beat.Flags&leaving != 0:
		e.forget(p)
		return
	case beat.Incarnation != p.last.Incarnation:
		e.sender.asked = true
	}
	e.sender.asked = e.sender.asked || beat.Flags&asking != 0
	p.last = beat.header
	p.lastHeard = now
	e.setCondition(p, p.conditionBy(beat.Flags, now, e.self.Timers), now)
	e.readPage(p, beat)
}

// follows reports whether a heartbeat is the member's next word. During an upgrade two of its agents
// speak for a moment, and the older counts until it stops.
func (p *peer) follows(next header) bool {
	if next.Incarnation == p.last.Incarnation {
		return next.Sequence > p.last.Sequence
	}
	return p.condition == silent
}

func (p *peer) conditionBy(said flags, now time.Time, own model.Layer2Timers) condition {
	if said&alone == 0 {
		p.aloneSince = time.Time{}
	} else if p.aloneSince.IsZero() {
		p.aloneSince = now
	}
	switch {
	case said&restarting != 0:
		return silent
	case said&alone != 0 && now.Sub(p.aloneSince) >= own.Timeout:
		return deaf
	}
	return heard
}

func (e *Election) setCondition(p *peer, next condition, now time.Time) {
	if p.condition == next {
		return
	}
	if next == deaf {
		e.announceContested(p)
	}
	p.condition = next
	p.silentSince = now
	p.lastProbe = time.Time{}
	p.unansweredProbes = 0
	p.kernelAnswers = false
	e.reconsider(maps.Keys(p.entries))
}

func (e *Election) forget(p *peer) {
	delete(e.peers, p.Member)
	e.announceContested(p)
	e.reconsider(maps.Keys(p.entries))
}

// announceContested announces this member's VIPs that another has owned too. Neighbours may have its address.
func (e *Election) announceContested(p *peer) {
	for vip, said := range p.entries {
		if said.claim == owning && e.claims[vip] == owning {
			e.announcer.start(vip)
		}
	}
}

// readPage takes a member's entries once they are complete.
func (e *Election) readPage(p *peer, beat heartbeat) {
	if p.entries != nil && p.edition == beat.edition() {
		return
	}
	entries, complete := p.incoming.add(beat)
	if !complete {
		return
	}
	// It may have owned anything, and let it go, while it was not heard.
	missedSome := p.entries == nil || p.edition.next() != beat.edition()
	resuming := map[netip.Addr]bool{}
	for vip, said := range entries {
		old := p.entries[vip]
		if said != old {
			e.undecided[vip] = struct{}{}
		}
		if said.claim == settling && (old.claim == owning || p.resuming[vip]) {
			resuming[vip] = true
		}
		if missedSome && (said.claim == standby || said.claim == unable) && e.claims[vip] == owning {
			e.announcer.start(vip)
		}
	}
	for vip, old := range p.entries {
		if entries[vip].claim == old.claim {
			continue
		}
		e.undecided[vip] = struct{}{}
		if old.claim == owning && e.claims[vip] == owning {
			e.announcer.start(vip)
		}
	}
	p.entries = entries
	p.resuming = resuming
	p.edition = beat.edition()
}

// lacksClaims reports whether some member that is heard may own any VIP, for all that is known.
func (e *Election) lacksClaims() bool {
	for _, p := range e.peers {
		if p.condition == heard && p.entries == nil {
			return true
		}
	}
	return false
}

// lacksPages reports whether some member that is heard has later claims than are known.
func (e *Election) lacksPages() bool {
	for _, p := range e.peers {
		if p.condition == heard && (p.entries == nil || p.edition != p.last.edition()) {
			return true
		}
	}
	return false
}

func (e *Election) watchPeers(now time.Time, actions *Actions) {
	for _, p := range e.peers {
		if p.condition != silent {
			overdue := p.lastHeard.Add(missedHeartbeats * interval(p.last.timers()))
			if now.Before(overdue) {
				actions.wakeBy(overdue)
				continue
			}
			if p.condition == deaf {
				e.forget(p)
				continue
			}
			e.setCondition(p, silent, now)
		}
		if reason := p.probe(now, actions); reason != "" {
			e.forget(p)
			actions.Lost = append(actions.Lost, Loss{Node: p.Node, Reason: reason})
		}
	}
}

// probe asks a silent member's kernel when that is due, or says why the member is given up.
func (p *peer) probe(now time.Time, actions *Actions) (lost string) {
	timers := p.last.timers()
	due := p.lastProbe.Add(interval(timers))
	silence := now.Sub(p.silentSince)
	switch {
	case now.Before(due):
		actions.wakeBy(due)
	case p.unansweredProbes == maxProbes:
		return "neither its agent nor its kernel answers"
	case p.last.Flags&restarting == 0 && silence >= BusyTime:
		return "its agent is silent"
	case p.last.Flags&restarting != 0 && silence >= timers.RestartTime:
		return "its agent has not come back"
	default:
		p.lastProbe = now
		p.unansweredProbes++
		actions.Probes = append(actions.Probes, Probe{MAC: p.MAC, Addrs: p.last.probeAddrs()})
		actions.wakeBy(now.Add(interval(timers)))
	}
	return ""
}
