package dataplane

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// AuditInterval is the time from the end of one audit to the start of the next.
	AuditInterval = time.Second
	// maxSample is how many frontends an audit looks at, if they fit into sampleTime. That bounds an idle agent's
	// share of a slow CPU. The interval stays: a flush of a whole table shows in any frontend.
	maxSample  = 32
	minSample  = 4
	sampleTime = AuditInterval / 200
	// maxSampledServers is the most real servers that are read with their frontend. More than that wait for credit.
	maxSampledServers = 8
)

// The audit's other reads are for each unit of its effort. That is halved when it keeps writes waiting for slowAudit.
const (
	maxEffort = 32
	minEffort = 4
	slowAudit = AuditInterval / 10

	// realServersPerEffort is how many real servers of large frontends it reads, on average.
	realServersPerEffort = 8
	// These bound the reads that count draining connections. A node's drain can touch thousands of frontends.
	drainPollsPerEffort = 2
	drainReadsPerEffort = 32
)

// auditState is where the audit stands. IPVS sends no events, so the audit goes round all
// frontends, a sample at a time. Things are seldom lost singly, so a virtual server, route or element
// that is missing from the sample has all of its kind checked: a flush is found whole.
type auditState struct {
	ended      time.Time
	sampleSize int
	effort     int
	// round is what is left of the present round.
	round []*frontendState
	// credit is how many real servers may be read. A large frontend waits until enough has built up.
	credit int
	// large are the frontends that wait for that. Meanwhile the round goes on.
	large []*frontendState

	sysctlErrs map[string]error // the needed ones that are wrong
	flows      flowAudit
}

func (w *Worker) nextAudit() time.Time { return w.audit.ended.Add(AuditInterval) }

func (w *Worker) runAudit(now time.Time) {
	err := w.auditSysctls()
	sample := w.nextSample()
	sampled := w.options.Now()
	err = errors.Join(err, w.auditRules(sample), w.auditRoutes(sample))
	serversErr := w.auditServers(sample)
	w.audit.notePace(len(sample), w.options.Now().Sub(sampled))
	if serversErr == nil {
		serversErr = w.auditLargeServers()
	}
	if serversErr != nil {
		err = errors.Join(err, serversErr) // and each further read might take as long to fail
	} else {
		err = errors.Join(err, w.auditDrains(now), w.auditForeign())
	}
	w.auditFlows(now)
	if err != nil {
		w.options.Log.Warn("Could not compare the kernel with the plan", zap.Error(err))
	}

	w.audit.ended = w.options.Now()
	writesWait := w.queue.size > 0 || w.hasChanges()
	if writesWait && w.audit.ended.Sub(now) > slowAudit {
		w.audit.effort = max(w.audit.effort/2, minEffort)
	} else {
		w.audit.effort = min(w.audit.effort*2, maxEffort)
	}
}

func (a *auditState) notePace(frontends int, took time.Duration) {
	if frontends > 0 {
		each := max(took/time.Duration(frontends), 1)
		a.sampleSize = min(max(int(sampleTime/each), minSample), maxSample)
	}
}

// nextSample returns the next frontends of the round that the kernel should be serving. Others would show no loss.
func (w *Worker) nextSample() []*frontendState {
	var sample []*frontendState
	restarted := false
	for len(sample) < w.audit.sampleSize {
		if len(w.audit.round) == 0 {
			if restarted || len(sample) > 0 {
				break
			}
			restarted = true
			w.audit.round = slices.Collect(maps.Values(w.frontends))
			continue
		}
		s := w.audit.round[0]
		w.audit.round = w.audit.round[1:]
		if s.state.Served() && w.toWrite(s) != nil {
			sample = append(sample, s)
		}
	}
	return sample
}

func (w *Worker) noteDrift(drift model.Drift) {
	repairs := &w.unposted.Status.Repairs[drift]
	*repairs++
	w.options.Log.Warn("Something else changed Fairlead's state in the kernel; repairing it",
		zap.Stringer("what", drift), zap.Int("repairs", *repairs))
}

// repair reports frontends as unserved, and only then has them written again.
func (w *Worker) repair(frontends []*frontendState) {
	w.reportLost(frontends)
	w.enqueue(resync, frontends...)
}

func (w *Worker) reportLost(frontends []*frontendState) {
	for _, s := range frontends {
		w.markLost(s)
	}
	w.post()
}

func (w *Worker) auditRules(sample []*frontendState) error {
	var keys []model.FrontendKey
	for _, s := range sample {
		keys = append(keys, s.key, vipKey(s.key.Addr()))
	}
	drift, err := w.rules.Check(keys)
	if !drift.Found {
		return err
	}
	w.noteDrift(model.RulesChanged)
	w.rulesRetry.due = time.Time{}
	var lost []*frontendState
	for _, key := range drift.Frontends {
		if s := w.frontends[key]; s != nil {
			lost = append(lost, s)
		}
	}
	w.repair(lost)
	return err
}

func (w *Worker) auditRoutes(sample []*frontendState) error {
	// The sample may lack a family, or have only NodePorts, and would then show no flush.
	vips := w.routes.OneOfEachFamily()
	for _, s := range sample {
		vips = append(vips, s.key.Addr())
	}
	for _, vip := range vips {
		vanished, err := w.routes.Vanished(vip)
		if err != nil {
			return err
		}
		if vanished {
			return w.repairMissingRoutes(vip)
		}
	}
	return nil
}

// repairMissingRoutes finds all that have gone along with one.
func (w *Worker) repairMissingRoutes(first netip.Addr) error {
	w.noteDrift(model.RoutesGone)
	_, err := w.routes.Load()
	if err != nil {
		w.routes.Forget(first)
	}
	w.repair(w.selectFrontends(func(s *frontendState) bool {
		lacksOwn := s.routed && !w.routes.Has(s.key.Addr())
		return s.state != model.Unknown && (lacksOwn || w.lacksVia(w.toWrite(s)))
	}))
	return err
}

func (w *Worker) auditServers(sample []*frontendState) error {
	w.audit.credit += realServersPerEffort * w.audit.effort
	for _, s := range sample {
		check := w.servers.Check
		if w.servers.Size(s.key) > maxSampledServers {
			check = w.servers.CheckPresence
			if !s.awaitsAudit {
				s.awaitsAudit = true
				w.audit.large = append(w.audit.large, s)
			}
		}
		finding, err := check(s.key)
		err = errors.Join(err, w.handleFinding(s, finding))
		if err != nil || finding == ipvs.Missing { // then all have been looked for
			return err
		}
	}
	return nil
}

func (w *Worker) auditLargeServers() error {
	for len(w.audit.large) > 0 {
		s := w.audit.large[0]
		size := w.servers.Size(s.key)
		if size > w.audit.credit {
			return nil
		}
		w.audit.large = w.audit.large[1:]
		w.audit.credit -= size
		s.awaitsAudit = false
		if err := w.checkServer(s.key); err != nil {
			return err
		}
	}
	w.audit.credit = 0
	return nil
}

func (w *Worker) checkServer(key model.FrontendKey) error {
	s := w.frontends[key]
	if s == nil || w.toWrite(s) == nil || !w.servers.Has(key) {
		return nil
	}
	finding, err := w.servers.Check(key)
	return errors.Join(err, w.handleFinding(s, finding))
}

func (w *Worker) handleFinding(s *frontendState, finding ipvs.Finding) error {
	switch finding {
	case ipvs.Intact:
	case ipvs.Edited:
		w.noteDrift(model.RealServersChanged)
		if !w.servers.Coverage(s.wanted).Reaches {
			w.markLost(s)
		}
		w.enqueue(fresh, s)
	case ipvs.Replaced:
		w.noteDrift(model.VirtualServersGone)
		w.repair([]*frontendState{s})
	case ipvs.Missing:
		w.noteDrift(model.VirtualServersGone)
		return w.repairMissingServers(s)
	}
	return nil
}

// repairMissingServers finds all that have gone along with one.
func (w *Worker) repairMissingServers(first *frontendState) error {
	w.markLost(first)
	w.post() // listing a large table takes a while
	servers, err := w.kernel.Servers.Servers()
	if err != nil {
		w.enqueue(resync, first)
		return err
	}
	present := make(map[model.FrontendKey]bool, len(servers))
	for _, server := range servers {
		present[server.Key] = true
	}
	missing := w.selectFrontends(func(s *frontendState) bool {
		expected := s.state.Served() || w.servers.Has(s.key)
		return s == first || expected && !present[s.key]
	})
	for _, s := range missing {
		w.servers.Invalidate(s.key)
	}
	w.reportLost(missing)
	w.queueInTrashOrder(missing)
	w.enqueue(resync, missing...)
	return nil
}

// auditDrains lets go of the real servers whose connections have ended, or whose time is up.
func (w *Worker) auditDrains(now time.Time) error {
	due, polled := w.servers.Draining(now, drainPollsPerEffort*w.audit.effort)
	readsLeft := drainReadsPerEffort * w.audit.effort
	var err error
	for _, key := range polled {
		if readsLeft <= 0 || err != nil {
			break
		}
		readsLeft -= w.servers.Size(key)
		err = w.checkServer(key)
		w.servers.NotePoll(key, now)
		if w.servers.HasDrained(key) {
			due = append(due, key)
		}
	}
	for _, key := range due {
		// One that has failed has its own time.
		if _, failed := w.retries[key]; !failed {
			w.enqueue(bulk, w.frontends[key])
		}
	}
	return err
}

// auditForeign looks at some of the other programs' virtual servers. A map's order makes it others each time.
func (w *Worker) auditForeign() error {
	left := w.audit.effort
	for key := range w.foreign {
		if left == 0 {
			break
		}
		left--
		server, err := w.kernel.Servers.ReadServer(key)
		switch {
		case errors.Is(err, ipvs.ErrTimeout):
			return err
		case errors.Is(err, ipvs.ErrNotFound), err == nil && !server.Foreign():
			w.setForeign(key, false)
			if s := w.frontends[key]; s != nil {
				w.enqueue(fresh, s)
			}
		}
	}
	return nil
}
