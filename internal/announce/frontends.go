package announce

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// frontendTable is what the kernel is known to serve, beside what it has been asked to.
type frontendTable struct {
	generation model.Generation // of the plan
	entries    map[model.FrontendKey]frontendEntry
	waiting    map[model.FrontendKey]waitingChanges
	overdue    plan.Set[model.FrontendKey]
}

// waitingChanges has the times of a frontend's changes that are not written.
type waitingChanges struct{ oldest, latest time.Time }

type frontendEntry struct {
	created model.Generation // earlier reports are of a frontend that was removed since
	wanted  model.Generation
	written model.Generation
	opened  model.Generation // since which it has been wanted to accept connections, or 0
	state   model.FrontendState
	// hindrance is why it is unserved, unless it has yet to be written for the first time.
	hindrance hindrance
}

func newFrontendTable() frontendTable {
	return frontendTable{
		entries: map[model.FrontendKey]frontendEntry{},
		waiting: map[model.FrontendKey]waitingChanges{},
		overdue: plan.Set[model.FrontendKey]{},
	}
}

// change records a new version of a frontend. With a zero time it may wait for any length.
func (t *frontendTable) change(key model.FrontendKey, verdict model.Verdict, now time.Time) {
	entry, known := t.entries[key]
	if !known {
		entry.created = t.generation
	}
	if verdict != model.Accept {
		entry.opened = 0
	} else if entry.opened == 0 {
		entry.opened = t.generation
	}
	entry.wanted = t.generation
	t.entries[key] = entry
	if !now.IsZero() {
		t.waiting[key] = waitingChanges{oldest: cmp.Or(t.waiting[key].oldest, now), latest: now}
	}
}

func (t *frontendTable) remove(key model.FrontendKey) {
	delete(t.entries, key)
	t.stopWaiting(key)
}

func (t *frontendTable) report(key model.FrontendKey, report model.Report, now time.Time) {
	entry, known := t.entries[key]
	if !known || report.Generation < entry.created {
		return
	}
	switch {
	case report.State != model.Unserved:
		entry.hindrance = unhindered
	case report.Err != nil:
		entry.hindrance = failed
	case entry.state.Served():
		entry.hindrance = lost
	}
	entry.state = report.State
	switch {
	case report.Pending && report.State != model.Unserved: // its VIP may still be announced
		t.startWaiting(key, now)
	case report.Pending:
	case report.Generation == entry.wanted:
		entry.written = report.Generation
		t.stopWaiting(key)
	case report.Generation > entry.written:
		// Only later changes still wait. A Service that changes all the time is not stuck.
		entry.written = report.Generation
		latest := t.waiting[key].latest
		t.stopWaiting(key)
		t.startWaiting(key, latest)
	}
	t.entries[key] = entry
}

func (t *frontendTable) startWaiting(key model.FrontendKey, since time.Time) {
	if _, earlier := t.waiting[key]; !earlier && !since.IsZero() {
		t.waiting[key] = waitingChanges{oldest: since, latest: since}
	}
}

func (t *frontendTable) stopWaiting(key model.FrontendKey) {
	delete(t.waiting, key)
	delete(t.overdue, key)
}

// expire marks the frontends that have waited since the deadline, and returns those that were not marked yet.
func (t *frontendTable) expire(deadline time.Time) []model.FrontendKey {
	var keys []model.FrontendKey
	for key, changes := range t.waiting {
		if !changes.oldest.After(deadline) && !t.overdue.Has(key) {
			t.overdue.Add(key)
			keys = append(keys, key)
		}
	}
	return keys
}

func (t *frontendTable) oldestChange() time.Time {
	var oldest time.Time
	for _, changes := range t.waiting {
		if oldest.IsZero() || changes.oldest.Before(oldest) {
			oldest = changes.oldest
		}
	}
	return oldest
}

// anyOverdueServed reports whether a frontend takes traffic in a version that is long out of date.
// A new one that is slow to come misleads nobody, and must not let one huge Service fail every node's probes.
func (t *frontendTable) anyOverdueServed() bool {
	for key := range t.overdue {
		if t.entries[key].state.Served() {
			return true
		}
	}
	return false
}

func (t *frontendTable) anyServed(keys []model.FrontendKey) bool {
	return slices.ContainsFunc(keys, func(key model.FrontendKey) bool { return t.entries[key].state.Served() })
}

// requirement is what an announcement asks of the frontends behind it.
type requirement struct {
	// goingOn lets a frontend that has not been tried, or not at its latest, pass.
	goingOn bool
	// wantedAt is the generation that made the announcement wanted.
	wantedAt model.Generation
}

// obstacle returns the reason, if any, for which the kernel does not bear an announcement out.
func (d *Decider) obstacle(keys []model.FrontendKey, need requirement) (model.RouteReason, bool) {
	switch {
	case d.options.AssumeServed:
		return 0, false
	case d.conditions.forwarderSilent:
		return model.Stuck, true
	case !d.conditions.kernelInUse:
		return model.NotApplied, true
	}
	for _, key := range keys {
		entry := d.frontends.entries[key]
		// Later changes may still wait, but not the one that lets connections in.
		needed := max(min(entry.wanted, need.wantedAt), entry.opened)
		current := entry.state.Served() && entry.written >= needed && !d.reportsUnread
		switch {
		case d.frontends.overdue.Has(key):
			return model.Stuck, true
		case entry.state == model.Unserved, !need.goingOn && !current:
			return model.NotApplied, true
		}
	}
	return 0, false
}
