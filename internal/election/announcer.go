package election

import (
	"net/netip"
	"time"
)

// At most MaxBurst announcements are sent in each BurstInterval. Routers police ARP, and drop the excess.
const (
	MaxBurst      = 100
	BurstInterval = 20 * time.Millisecond
)

// rounds are the announcements of a VIP. Any of them may be lost.
var rounds = [...]struct {
	after time.Duration // the one before
	burst int
}{
	{after: 0, burst: MaxBurst},
	{after: 400 * time.Millisecond, burst: MaxBurst},
	// A policer drops the same VIPs of two rounds that go alike. So the last is slow enough to pass.
	{after: 1600 * time.Millisecond, burst: 4},
}

const lastRound = len(rounds) - 1

// Announcement tells the neighbours, unasked, that a VIP is at this member's address.
type Announcement struct {
	VIP netip.Addr
	// Round counts the VIP's announcements from 0.
	Round int
}

// announcer paces the announcements. Every VIP's first goes ahead of any repeat.
type announcer struct {
	queues [len(rounds)][]queuedVIP
	// tickets has the entry that counts for each VIP. Its others are skipped when their turn comes.
	tickets    map[netip.Addr]uint64
	lastTicket uint64
	nextBurst  time.Time
}

type queuedVIP struct {
	vip    netip.Addr
	ticket uint64
	due    time.Time
}

func newAnnouncer() announcer { return announcer{tickets: map[netip.Addr]uint64{}} }

// start begins a VIP's rounds anew.
func (a *announcer) start(vip netip.Addr) { a.enqueue(0, vip, time.Time{}) }

// once announces a VIP a single time, unless more are still to come.
func (a *announcer) once(vip netip.Addr) {
	if a.tickets[vip] == 0 {
		a.enqueue(lastRound, vip, time.Time{})
	}
}

func (a *announcer) cancel(vip netip.Addr) { delete(a.tickets, vip) }

func (a *announcer) enqueue(round int, vip netip.Addr, due time.Time) {
	a.lastTicket++
	a.tickets[vip] = a.lastTicket
	a.queues[round] = append(a.queues[round], queuedVIP{vip: vip, ticket: a.lastTicket, due: due})
}

func (a *announcer) step(now time.Time, actions *Actions) {
	if !now.Before(a.nextBurst) {
		for round := range rounds {
			a.sendDue(round, now, actions)
		}
		if len(actions.Announcements) > 0 {
			a.nextBurst = now.Add(BurstInterval)
		}
	}
	for _, queue := range a.queues {
		switch {
		case len(queue) == 0:
		case queue[0].due.After(a.nextBurst):
			actions.wakeBy(queue[0].due)
		default:
			actions.wakeBy(a.nextBurst)
		}
	}
}

func (a *announcer) sendDue(round int, now time.Time, actions *Actions) {
	limit := min(MaxBurst, len(actions.Announcements)+rounds[round].burst)
	for len(a.queues[round]) > 0 && len(actions.Announcements) < limit {
		next := a.queues[round][0]
		current := a.tickets[next.vip] == next.ticket
		if current && now.Before(next.due) {
			return
		}
		a.queues[round] = a.queues[round][1:]
		if !current {
			continue
		}
		actions.Announcements = append(actions.Announcements, Announcement{VIP: next.vip, Round: round})
		if round == lastRound {
			a.cancel(next.vip)
		} else {
			a.enqueue(round+1, next.vip, now.Add(rounds[round+1].after))
		}
	}
}
