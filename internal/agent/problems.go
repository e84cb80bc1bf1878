package agent

import (
	"net/netip"
	"slices"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

// problemSource is where a problem was found: a kind, and the field that goes with it.
type problemSource struct {
	kind     sourceKind
	service  model.NamespacedName
	frontend model.FrontendKey
	addr     netip.Addr
	port     uint16
}

type sourceKind uint8

const (
	fromService sourceKind = iota
	fromConflict
	fromWrite
	fromRoute
	fromHost
	fromHealthPort
	fromUnboundPort
	fromPeers
	fromNoPeer
	fromSessions
	fromForwarder
	fromSetup
	fromRouting
	fromAggregates
	fromHandBack
	fromLayer2
)

// exists reports whether the agent still follows an object that has had a problem.
func (a *Agent) exists(object model.Object) bool {
	switch object.Kind {
	case model.ServiceObject:
		service := a.planner.Service(object.Name)
		return service != nil && service.Object() == object
	case model.NodeObject:
		self := a.planner.Self()
		return self != nil && self.Object() == object
	case model.PeerObject:
		return slices.ContainsFunc(a.peers.input.Specs, func(p *model.PeerSpec) bool { return p.Origin == object })
	case model.AdvertisementObject:
		return slices.ContainsFunc(a.advertisements, func(ad *model.Advertisement) bool { return ad.Object == object })
	default:
		return false
	}
}

func (a *Agent) reportPlanProblems(delta plan.Delta) {
	for name := range delta.Services {
		a.problems.Set(problemSource{kind: fromService, service: name}, a.planner.Problems(name))
	}
	for key := range delta.Conflicts {
		a.problems.Set(problemSource{kind: fromConflict, frontend: key}, a.planner.Conflicts(key))
	}
}

func (a *Agent) reportDecisionProblems(decisions announce.Decisions) {
	for _, decision := range decisions.Routes {
		a.problems.Set(problemSource{kind: fromRoute, addr: decision.VIP}, decision.Problems)
	}
	for _, decision := range decisions.HealthPorts {
		a.problems.Set(problemSource{kind: fromHealthPort, port: decision.Port}, decision.Problems)
	}
}

// reportWrite tells of a frontend that the kernel would not take, or that it now has.
func (a *Agent) reportWrite(key model.FrontendKey, report model.Report) {
	_, failed := a.failing[key]
	if report.Err == nil && !failed {
		return
	}
	delete(a.failing, key)
	if report.Err != nil {
		a.failing[key] = report.Err
	}

	var problems []model.Problem
	switch f := a.planner.Frontend(key); {
	case report.Err == nil:
	case f == nil:
		a.Log.Warn("Could not remove a frontend; trying again", zap.Stringer("frontend", key), zap.Error(report.Err))
	default:
		extent := ""
		if report.State == model.Degraded {
			extent = "every backend of "
		}
		problems = a.planner.Service(f.Service).Object().Problems(model.Issuef(model.ProgrammingFailed,
			"node %s cannot program %s%s %s and keeps trying: %v; see \"fairlead status\" and the logs on that node",
			a.options.Plan.NodeName, extent, f.Kind, key, report.Err))
	}
	a.problems.Set(problemSource{kind: fromWrite, frontend: key}, problems)
}

func (a *Agent) reportUnboundPorts() {
	before := a.unbound
	a.unbound = a.HealthPorts.Unbound()
	for port := range before {
		if a.unbound[port] == nil {
			a.problems.Set(problemSource{kind: fromUnboundPort, port: port}, nil)
		}
	}
	for port, err := range a.unbound {
		answer := a.decider.HealthAnswer(port)
		if answer == nil {
			continue // it is about to be given up
		}
		issue := model.Issuef(model.HealthPortFailed,
			"node %s cannot open health check port %d and keeps trying: %v; stop the program that holds the port",
			a.options.Plan.NodeName, port, err)
		service := a.planner.Service(answer.Service).Object()
		a.problems.Set(problemSource{kind: fromUnboundPort, port: port}, service.Problems(issue))
	}
}

// reportForwarderProblems tells of what fails for every Service at once. That is the Node's problem, not theirs.
func (a *Agent) reportForwarderProblems() {
	var issues []model.Issue
	if err := a.forwarder.RulesErr; err != nil {
		issues = append(issues, model.Issuef(model.ProgrammingFailed,
			"node %s cannot write its nftables rules and keeps trying: %v; run \"fairlead doctor\" on that node",
			a.options.Plan.NodeName, err))
	}
	for _, family := range model.Families {
		if err := a.forwardingErr(family); err != nil {
			issues = append(issues, model.Issuef(model.ProgrammingFailed,
				"node %s announces no %s address: %v", a.options.Plan.NodeName, family, err))
		}
	}
	a.problems.Set(problemSource{kind: fromForwarder}, a.peers.input.Node.Object().Problems(issues...))
}

// forwardingErr says why the node cannot forward a family, if any Service needs it to.
func (a *Agent) forwardingErr(family model.Family) error {
	if a.planner.Counts().ServicesIn[family] == 0 {
		return nil
	}
	return a.forwarder.ForwardingErr[family]
}
