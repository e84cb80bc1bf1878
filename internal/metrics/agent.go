package metrics

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// loopTimeout is how long a scrape waits for a loop that is stuck.
const loopTimeout = 3 * time.Second

var (
	inSync     = gauge("fairlead_in_sync", "Whether the loop answers and the kernel has the whole plan.")
	viewAge    = gauge("fairlead_api_view_age_seconds", "How long the agent has been without one of its watches.")
	sessionUp  = gauge("fairlead_bgp_session_up", "Whether the BGP session is established.", "peer")
	bfdUp      = gauge("fairlead_bfd_session_up", "Whether the BFD session is up.", "peer")
	advertised = gauge("fairlead_routes_advertised", "VIPs that are sent to a router, or answered for.", "reason")
	withheld   = gauge("fairlead_routes_withheld", "VIPs that nobody hears of from this node.", "reason")
	services   = gauge("fairlead_services", "Services that this node proxies.")
	failing    = gauge("fairlead_services_failing", "Services with a frontend that cannot be programmed.")
	waiting    = gauge("fairlead_frontends_waiting", "Frontends that wait to be written to the kernel.")
	problems   = gauge("fairlead_problems", "Standing problems, each of which is also an Event.")
	drained    = gauge("fairlead_node_drained", "Whether the node is drained.")
	carried    = gauge("fairlead_drain_connections",
		"Connections from outside that a drained node still carries. Absent while that is not known.")
	nodeSummaryAge = gauge("fairlead_node_summary_age_seconds",
		"The age of the allocator's summary of the Nodes. Absent while the agent watches them all itself.")
	repairs = counter("fairlead_audit_repairs_total",
		"Changes by others to Fairlead's state in the kernel that the audit found.", "kind")

	lastSync = gauge("kubeproxy_sync_proxy_rules_last_timestamp_seconds",
		"When the rules were last known to be current.", "ip_family")
	noLocal = gauge("kubeproxy_sync_proxy_rules_no_local_endpoints_total",
		"Services with a Local policy that have endpoints, but none on this node.", "ip_family", "traffic_policy")
)

// Agent reads the state of an agent.
type Agent struct {
	unchecked
	Summary  func(context.Context) (status.Summary, error)
	Sessions func() []model.SessionStatus
	ViewAge  func() time.Duration
	// NodeSummaryAge is set while the other Nodes are from the allocator's summary.
	NodeSummaryAge func() model.Optional[time.Duration]
	// SpeakerOnly leaves the metrics with kube-proxy's names to the other proxy.
	SpeakerOnly bool

	lastSync atomic.Int64
}

// Collect implements [prometheus.Collector].
func (a *Agent) Collect(out chan<- prometheus.Metric) {
	viewAge.emit(out, a.ViewAge().Seconds())
	if age := a.NodeSummaryAge(); age.Set {
		nodeSummaryAge.emit(out, age.Value.Seconds())
	}
	for _, s := range a.Sessions() {
		sessionUp.emit(out, bit(s.Up), s.Address.Addr().String())
		if s.BFD.Enabled() {
			bfdUp.emit(out, bit(s.BFDState == model.BFDUp), s.Address.Addr().String())
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), loopTimeout)
	defer cancel()
	summary, err := a.Summary(ctx)
	inSync.emit(out, bit(err == nil && summary.OutOfSync == ""))
	if err == nil {
		emitSummary(out, summary)
	}
	if a.SpeakerOnly {
		return
	}
	if err == nil {
		emitNoLocal(out, summary)
	}
	// A quiet cluster causes no pass, which must not look like a proxy that has stalled.
	if summary.RulesLoaded {
		a.lastSync.Store(time.Now().Unix())
	}
	for _, family := range model.Families {
		lastSync.emit(out, float64(a.lastSync.Load()), family.String())
	}
}

func emitSummary(out chan<- prometheus.Metric, s status.Summary) {
	services.emit(out, float64(s.Services))
	failing.emit(out, float64(s.FailingServices))
	waiting.emit(out, float64(s.Waiting))
	problems.emit(out, float64(len(s.Problems)))
	drained.emit(out, bit(s.Drain != nil))
	if s.Drain != nil && s.Drain.Connections != nil {
		carried.emit(out, float64(*s.Drain.Connections))
	}
	for reason := range model.RouteReasons() {
		if reason.Advertised() {
			advertised.emit(out, float64(s.AdvertisedByReason[reason]), reason.Code())
		} else if reason != model.NoService {
			withheld.emit(out, float64(s.RoutesByReason[reason]), reason.Code())
		}
	}
	for _, code := range model.UndeliveredCodes() {
		withheld.emit(out, float64(s.Undelivered[code]), string(code))
	}
	for drift, count := range s.RepairsByDrift {
		repairs.emit(out, float64(count), model.Drift(drift).String())
	}
}

func emitNoLocal(out chan<- prometheus.Metric, s status.Summary) {
	for _, family := range model.Families {
		noLocal.emit(out, float64(s.NoLocalInternal[family]), family.String(), "internal")
		noLocal.emit(out, float64(s.NoLocalExternal[family]), family.String(), "external")
	}
}
