package metrics

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/dataplane"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// loopPatience is how long a scrape waits for the pass under way.
const loopPatience = 3 * time.Second

var (
	inSync     = gauge("fairlead_in_sync", "Whether the loop answers and the kernel has the whole plan.")
	viewAge    = gauge("fairlead_api_view_age_seconds", "How long the agent has been without one of its watches.")
	sessionUp  = gauge("fairlead_bgp_session_up", "Whether the BGP session is established.", "peer")
	bfdUp      = gauge("fairlead_bfd_session_up", "Whether the BFD session is up.", "peer")
	advertised = gauge("fairlead_routes_advertised", "VIPs that are offered to the peers.", "reason")
	withheld   = gauge("fairlead_routes_withheld", "VIPs that are not.", "reason")
	services   = gauge("fairlead_services", "Services that this node proxies.")
	failing    = gauge("fairlead_services_failing", "Services with a frontend that cannot be programmed.")
	problems   = gauge("fairlead_problems", "Standing problems, each of which is also an Event.")
	repairs    = counter("fairlead_audit_repairs_total", "Changes by others to Fairlead's state in the kernel that the audit found.", "kind")

	lastSync = gauge("kubeproxy_sync_proxy_rules_last_timestamp_seconds", "When the rules were last known to be current.", "ip_family")
	noLocal  = gauge("kubeproxy_sync_proxy_rules_no_local_endpoints_total",
		"Services with a Local policy that have endpoints, but none on this node.", "ip_family", "traffic_policy")
)

// Passes times the loop's passes, in kube-proxy's names and buckets.
type Passes struct {
	unchecked
	duration, programming *prometheus.HistogramVec
}

// NewPasses returns a Passes that has seen none.
func NewPasses() *Passes {
	histogram := func(name, help string, buckets ...[]float64) *prometheus.HistogramVec {
		vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: slices.Concat(buckets...)}, []string{"ip_family"})
		for _, family := range model.Families {
			vec.WithLabelValues(family.String())
		}
		return vec
	}
	return &Passes{
		duration: histogram("kubeproxy_sync_proxy_rules_duration_seconds", "The time of a pass, which covers both families.",
			prometheus.ExponentialBuckets(0.001, 2, 15)),
		programming: histogram("kubeproxy_network_programming_duration_seconds", "From a change of a pod or a Service until the kernel has it.",
			[]float64{0.25, 0.5}, prometheus.LinearBuckets(1, 1, 59), prometheus.LinearBuckets(60, 5, 12), prometheus.LinearBuckets(120, 30, 7)),
	}
}

// Observe records a pass that has just ended.
func (p *Passes) Observe(took time.Duration, triggers []model.Trigger) {
	for _, family := range model.Families {
		p.duration.WithLabelValues(family.String()).Observe(took.Seconds())
	}
	for _, trigger := range triggers {
		// The time is another machine's.
		p.programming.WithLabelValues(trigger.Family.String()).Observe(max(0, time.Since(trigger.At).Seconds()))
	}
}

// Collect implements [prometheus.Collector].
func (p *Passes) Collect(out chan<- prometheus.Metric) {
	p.duration.Collect(out)
	p.programming.Collect(out)
}

// Agent reads the state of an agent.
type Agent struct {
	unchecked
	Summary  func(context.Context) (agent.Summary, error)
	Sessions func() []model.SessionStatus
	ViewAge  func() time.Duration

	lastSync atomic.Int64
}

// Collect implements [prometheus.Collector].
func (a *Agent) Collect(out chan<- prometheus.Metric) {
	viewAge.emit(out, a.ViewAge().Seconds())
	for _, s := range a.Sessions() {
		sessionUp.emit(out, bit(s.Up), s.Address.Addr().String())
		if s.BFD != (model.BFDTimers{}) {
			bfdUp.emit(out, bit(s.BFDState == model.BFDUp), s.Address.Addr().String())
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), loopPatience)
	defer cancel()
	summary, err := a.Summary(ctx)
	if inSync.emit(out, bit(summary.InSync())); err == nil {
		emitSummary(out, summary)
	}
	// A quiet cluster causes no pass, which must not look like a proxy that has stalled.
	if summary.RulesLoaded {
		a.lastSync.Store(time.Now().Unix())
	}
	for _, family := range model.Families {
		lastSync.emit(out, float64(a.lastSync.Load()), family.String())
	}
}

func emitSummary(out chan<- prometheus.Metric, s agent.Summary) {
	services.emit(out, float64(s.Services))
	failing.emit(out, float64(s.FailingServices()))
	problems.emit(out, float64(len(s.Problems)))
	for reason := range model.RouteReasons() {
		if reason.Advertised() {
			advertised.emit(out, float64(s.Routes[reason]), reason.Code())
		} else if reason != model.NoService {
			withheld.emit(out, float64(s.Routes[reason]), reason.Code())
		}
	}
	for _, damage := range dataplane.Damages {
		repairs.emit(out, float64(s.Repairs[damage]), string(damage))
	}
	for _, family := range model.Families {
		noLocal.emit(out, float64(s.NoLocalInternal[family]), family.String(), "internal")
		noLocal.emit(out, float64(s.NoLocalExternal[family]), family.String(), "external")
	}
}
