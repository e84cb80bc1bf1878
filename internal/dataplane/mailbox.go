package dataplane

import (
	"maps"
	"sync"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// mailbox is all that the worker shares with other goroutines. Changes and reports are keyed
// and the latest wins, so neither side ever waits for the other, or falls behind without bound.
type mailbox struct {
	submitted chan struct{}
	reported  chan struct{}

	mu      sync.Mutex
	node    *model.ForwardingNode // nil until the next Submit
	changes map[model.FrontendKey]model.FrontendChange
	reports model.Reports
	// complete says that the first pass is over, and no repair or blocking failure leaves a frontend unserved.
	complete bool
	// excuse, if set, gives the last sign of life of a worker that is paused.
	excuse func() time.Time
}

func newMailbox() *mailbox {
	return &mailbox{submitted: make(chan struct{}, 1), reported: make(chan struct{}, 1)}
}

// Submit hands the worker frontends to write, and returns at once. The first
// call has the whole plan: what it lacks is removed from the kernel.
func (m *mailbox) Submit(node model.ForwardingNode, changes []model.FrontendChange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.node = &node
	if m.changes == nil {
		m.changes = make(map[model.FrontendKey]model.FrontendChange, len(changes))
	}
	for _, change := range changes {
		if earlier, waiting := m.changes[change.Key]; waiting {
			change.Bulk = change.Bulk && earlier.Bulk
		}
		m.changes[change.Key] = change
	}
	signal(m.submitted)
}

// Reported signals that there are reports to take.
func (m *mailbox) Reported() <-chan struct{} { return m.reported }

// TakeReports returns what the worker has found since the last call.
func (m *mailbox) TakeReports() model.Reports {
	m.mu.Lock()
	defer m.mu.Unlock()
	reports := m.reports
	m.reports = model.Reports{Status: reports.Status}
	reports.Status.Waiting += len(m.changes)
	if m.excuse != nil {
		reports.Status.At = m.excuse()
	}
	return reports
}

// Programmed reports whether the rules are in force over a first full write, and whether that left none unserved.
func (m *mailbox) Programmed() (rules, all bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rules = m.reports.Status.Started && m.reports.Status.RulesLoaded
	return rules, rules && m.complete
}

func (m *mailbox) hasChanges() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.changes) > 0
}

func (m *mailbox) takeChanges() (*model.ForwardingNode, map[model.FrontendKey]model.FrontendChange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, changes := m.node, m.changes
	m.node = nil
	m.changes = nil
	m.reports.Status.Waiting += len(changes)
	return node, changes
}

func (m *mailbox) post(reports model.Reports, complete bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.complete = complete
	m.reports.Status = reports.Status
	m.reports.Frontends = merged(m.reports.Frontends, reports.Frontends)
	m.reports.Urgent = append(m.reports.Urgent, reports.Urgent...)
	m.reports.Foreign = merged(m.reports.Foreign, reports.Foreign)
	m.reports.MissingSchedulers = append(m.reports.MissingSchedulers, reports.MissingSchedulers...)
	m.reports.Passes = append(m.reports.Passes, reports.Passes...)
	signal(m.reported)
}

func merged[V model.Report | bool](older, newer map[model.FrontendKey]V) map[model.FrontendKey]V {
	if len(older) == 0 {
		return newer
	}
	maps.Copy(older, newer)
	return older
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
