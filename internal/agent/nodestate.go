package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// These keep a NodeReport small, whatever the cluster has.
const (
	maxReportedProblems = 12
	maxReportedText     = 512
)

// regroupInterval bounds how long it goes unseen that two layer 2 VIPs have swapped owners, which moves no count.
const regroupInterval = 10 * time.Second

var errHandingOver = errors.New("another agent speaks for the node")

// StateReader reads what the node publishes in its NodeReport. It belongs to one goroutine, which is not the loop's.
type StateReader struct {
	Agent   *Agent
	Version string
	// HandingOver, if set, reports whether the sessions are another agent's. They look down from here.
	HandingOver func() bool

	// The VIPs are grouped again only when something may have changed.
	inputs    groupingInputs
	groupedAt time.Time
	groups    []model.VIPGroup
	omitted   int
}

// groupingInputs is all that the outcomes of the VIPs depend on.
type groupingInputs struct {
	revision announce.Revision
	sessions []model.SessionStatus
	segments []model.Layer2Segment
}

// loopState is what the loop copies out for a report.
type loopState struct {
	model.NodeSnapshot
	waitingRouters []netip.Addr
	problems       []model.Problem
	revision       announce.Revision
}

// Read fails until the agent knows what its kernel serves.
func (r *StateReader) Read(ctx context.Context) (model.NodeSnapshot, error) {
	a := r.Agent
	loop, err := query(ctx, a, a.loopState)
	if loop == nil {
		return model.NodeSnapshot{}, cmp.Or(err, ErrFirstPass)
	}
	inputs := groupingInputs{revision: loop.revision, sessions: a.Sessions.Status()}
	// This comes after the sessions are read, since they are passed only once it is true.
	if r.HandingOver != nil && r.HandingOver() {
		return model.NodeSnapshot{}, errHandingOver
	}
	if a.Responder != nil {
		inputs.segments = a.Responder.Segments()
	}
	if err := r.regroup(ctx, inputs); err != nil {
		return model.NodeSnapshot{}, err
	}

	state := &loop.State
	state.Version = r.Version
	state.VIPs = r.groups
	state.OmittedVIPs = r.omitted
	state.Problems, state.ProblemCount = sampleProblems(loop.problems)
	if a.Cluster.Age() > staleAfter {
		state.OutOfSync = cmp.Or(state.OutOfSync, "the agent cannot watch the API server; see its log")
	}
	state.OutOfSync = cmp.Or(state.OutOfSync, describeLateSummary(a.Cluster))
	for _, session := range inputs.sessions {
		state.Sessions = append(state.Sessions, reportSession(session, loop.waitingRouters))
	}
	return loop.NodeSnapshot, nil
}

func (a *Agent) loopState() *loopState {
	if !a.forwarder.Adopted {
		return nil
	}
	s := &loopState{problems: a.problems.All(), revision: a.decider.Revision()}
	s.Node = a.peers.input.Node.Object()
	s.ClusterSize = a.planner.NodeCount()
	s.waitingRouters, _ = a.peers.stagger.Waiting()
	s.State = model.NodeState{
		SpeakerOnly:       a.options.Plan.SpeakerOnly,
		OutOfSync:         shorten(a.outOfSync()),
		Drained:           a.decider.Drained(),
		ClosedHealthPorts: slices.Sorted(maps.Keys(a.unbound)),
	}
	if reason, withholding := a.decider.Withholding(); withholding {
		s.State.Withholding = reason.String()
	}
	for _, family := range model.Families {
		s.State.PassingHealthPorts[family] = slices.DeleteFunc(a.decider.PassingHealthPorts(family),
			func(port uint16) bool { return a.unbound[port] != nil })
	}
	return s
}

func (r *StateReader) regroup(ctx context.Context, inputs groupingInputs) error {
	a := r.Agent
	now := a.Now()
	ownersMayDiffer := len(inputs.segments) > 0 && now.Sub(r.groupedAt) >= regroupInterval
	if !r.groupedAt.IsZero() && !ownersMayDiffer && reflect.DeepEqual(inputs, r.inputs) {
		return nil
	}
	routes, err := query(ctx, a, a.decider.ReportedRoutes)
	if err != nil {
		return err
	}
	var grouping vipGrouping
	for _, vip := range reportOrder(routes) {
		grouping.add(vip, a.outcome(vip, routes[vip], inputs.sessions))
	}
	r.inputs = inputs
	r.groupedAt = now
	r.groups = grouping.groups
	r.omitted = grouping.omitted
	return nil
}

// reportOrder puts ClusterIPs last. They are scattered, and so may not all fit.
func reportOrder(routes map[netip.Addr]announce.Route) []netip.Addr {
	var external, internal []netip.Addr
	for _, vip := range slices.SortedFunc(maps.Keys(routes), netip.Addr.Compare) {
		service := routes[vip].Service
		if service != nil && slices.Contains(service.ClusterIPs, vip) {
			internal = append(internal, vip)
		} else {
			external = append(external, vip)
		}
	}
	return append(external, internal...)
}

// vipGrouping gathers VIPs by their outcomes.
type vipGrouping struct {
	groups  []model.VIPGroup
	blocks  int
	omitted int
}

func (g *vipGrouping) add(vip netip.Addr, outcome model.Outcome) {
	if g.blocks == model.MaxReportedBlocks {
		g.omitted++
		return
	}
	i := slices.IndexFunc(g.groups, func(group model.VIPGroup) bool { return group.Equal(outcome) })
	if i < 0 {
		i = len(g.groups)
		g.groups = append(g.groups, model.VIPGroup{Outcome: outcome, Addrs: model.AddrSet{}})
	}
	addrs := g.groups[i].Addrs
	before := len(addrs)
	addrs.Add(vip)
	g.blocks += len(addrs) - before
}

func reportSession(s model.SessionStatus, waitingRouters []netip.Addr) model.ReportedSession {
	session := model.ReportedSession{
		Router:      s.Address.Addr(),
		ASN:         s.ASN,
		Up:          s.Up,
		ChangeWaits: slices.Contains(waitingRouters, s.Address.Addr()),
		Declined:    s.Declined,
	}
	if s.Origin.Kind == model.PeerObject {
		session.Peer = s.Origin.Name.Name
		session.Generation = s.Spec.Generation
	}
	if s.Up {
		session.Since = s.Since
	} else {
		session.Error = shorten(s.LastError)
	}
	if s.BFD.Enabled() {
		session.BFD = s.BFDState.String()
	}
	for _, family := range model.Families {
		session.Offered[family] = s.Offers(family)
	}
	return session
}

// sampleProblems returns those that fit in a report, in a steady order.
func sampleProblems(all []model.Problem) (sample []model.Problem, count int) {
	slices.SortFunc(all, func(a, b model.Problem) int {
		return cmp.Or(cmp.Compare(a.Object.Kind, b.Object.Kind), a.Object.Name.Compare(b.Object.Name),
			cmp.Compare(a.Message, b.Message))
	})
	all = slices.Compact(all)
	all = model.OneOfEachFirst(all, func(p model.Problem) model.EventReason { return p.Reason })
	sample = all[:min(len(all), maxReportedProblems)]
	for i := range sample {
		sample[i].Object.UID = ""
		sample[i].Message = shorten(sample[i].Message)
	}
	return sample, len(all)
}

func shorten(text string) string {
	if len(text) <= maxReportedText {
		return text
	}
	return strings.ToValidUTF8(text[:maxReportedText], "") + "..."
}
