package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/nodesummary"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// staleAfter is longer than a routine change from one watch to the next.
const staleAfter = 5 * time.Second

// Inspector reads what the kernel has for a frontend.
type Inspector interface {
	Inspect(*model.Frontend) (status.KernelFrontend, error)
}

// Reporter answers status, routes and explain. It takes only copies from the
// loop: the wording, and all reading of the kernel, is on its caller's goroutine.
type Reporter struct {
	Agent   *Agent
	Version string

	// An agent that is the node's proxy has these.
	Inspector Inspector
	HandBack  HandBackReporter // may be nil
	// Leftovers names what a previous proxy still has on the node.
	Leftovers func() string

	// A speaker-only agent has this instead.
	OtherProxy func() status.OtherProxy
}

// Status says how the node stands.
func (r *Reporter) Status(ctx context.Context) status.Status {
	s := status.Status{
		Node:              r.Agent.options.Plan.NodeName,
		Version:           r.Version,
		APIViewAgeSeconds: int(r.Agent.Cluster.Age().Seconds()),
		OtherProxy:        r.describeOtherProxy(),
		Peers:             convert(r.Agent.Sessions.Status(), describeSession),
		Failing:           []status.Failure{},
		Layer2:            r.Agent.Layer2Links(),
		HandBack:          r.describeHandBack(),
		Problems:          []status.Problem{},
	}
	if r.Leftovers != nil {
		s.Leftovers = r.Leftovers()
	}
	if age := r.Agent.Cluster.NodeSummaryAge(); age.Set {
		s.NodeSummaryAgeSeconds = new(int(age.Value.Seconds()))
	}
	summary, err := r.Agent.Summary(ctx)
	if err != nil {
		s.Reason = err.Error()
		return s
	}
	for i, peer := range s.Peers {
		if slices.Contains(summary.WaitingRouters, peer.Address) {
			s.Peers[i].ChangeWaitsUntil = summary.Turn.UTC().Round(time.Second)
		}
	}
	s.Counts = &summary.Counts
	s.Failing = summary.Failing
	s.Problems = summary.Problems
	s.Withholding = summary.Withholding
	s.Drain = summary.Drain
	s.Reason = cmp.Or(summary.OutOfSync, describeStaleView(r.Agent.Cluster))
	s.InSync = s.Reason == ""
	return s
}

// describeStaleView says nothing of a view that is current.
func describeStaleView(cluster Cluster) string {
	if age := cluster.Age(); age > staleAfter {
		return fmt.Sprintf("the API server has been out of reach for %s; see the agent's log", age.Round(time.Second))
	}
	return describeLateSummary(cluster)
}

func describeLateSummary(cluster Cluster) string {
	if cluster.NodeSummaryAge().Value > nodesummary.LateAfter {
		return "the summary of the other Nodes has not been renewed; see the allocator's log"
	}
	return ""
}

func describeSession(s model.SessionStatus) status.Peer {
	peer := status.Peer{Address: s.Address.Addr(), ASN: s.ASN, State: "down", LastError: s.LastError}
	if s.Up {
		peer.State = status.PeerEstablished
		peer.UptimeSeconds = int(time.Since(s.Since).Seconds())
	}
	if s.BFD.Enabled() {
		peer.BFD = s.BFDState.String()
	}
	return peer
}

// Routes says which VIPs are advertised, and why.
func (r *Reporter) Routes(ctx context.Context) (status.Routes, error) {
	routes, err := query(ctx, r.Agent, r.Agent.decider.Routes)
	return status.Routes{Routes: r.describeRoutes(routes)}, err
}

func describeRoutes(routes map[netip.Addr]announce.Route, sessions []model.SessionStatus) []status.Route {
	return convert(slices.SortedFunc(maps.Keys(routes), netip.Addr.Compare), func(vip netip.Addr) status.Route {
		return routes[vip].Describe(vip, sessions)
	})
}
