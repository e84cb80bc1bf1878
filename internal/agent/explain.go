package agent

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/announce"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// serviceReport is the plan and the decisions for one Service, at one moment.
type serviceReport struct {
	plan.ServicePlan
	routes   map[netip.Addr]announce.Route
	health   *model.HealthAnswer // nil unless its health port is open
	problems []model.Problem
}

// serviceReport returns nil for a Service that the agent does not know.
func (a *Agent) serviceReport(name model.NamespacedName) *serviceReport {
	planned, known := a.planner.ServicePlan(name)
	if !known {
		return nil
	}
	service := planned.Service
	report := &serviceReport{ServicePlan: planned, routes: map[netip.Addr]announce.Route{}}
	for _, addr := range service.Addrs() {
		report.routes[addr] = a.decider.Route(addr)
	}
	answer := a.decider.HealthAnswer(service.HealthPort)
	if answer != nil && answer.Service == name && a.forwarder.Adopted && a.unbound[service.HealthPort] == nil {
		report.health = answer
	}
	report.problems = slices.DeleteFunc(a.problems.All(), func(p model.Problem) bool {
		stopsTraffic := p.Reason == model.ProgrammingFailed || p.Reason == model.HostMisconfigured
		ofAllServices := p.Object.Kind == model.NodeObject && stopsTraffic
		return p.Object != service.Object() && !ofAllServices
	})
	return report
}

// Explain says what the node does for a Service, given by its name or by an address.
func (r *Reporter) Explain(ctx context.Context, target string) (status.Explanation, error) {
	explanation := status.Explanation{
		Node:  r.Agent.options.Plan.NodeName,
		Stale: describeStaleView(r.Agent.Cluster),
	}
	explanation.OtherProxy = r.describeOtherProxy()
	names, err := r.resolve(ctx, strings.TrimSpace(target))
	if err != nil {
		return explanation, err
	}
	for _, name := range names {
		report, err := query(ctx, r.Agent, func() *serviceReport { return r.Agent.serviceReport(name) })
		if err != nil {
			return explanation, err
		}
		if report == nil {
			return explanation, r.notFound(fmt.Sprintf("this node serves no Service %s; check the name, "+
				"and that it has a ClusterIP and no label service.kubernetes.io/service-proxy-name "+
				"of another proxy", name))
		}
		explanation.Services = append(explanation.Services, r.describeService(report))
	}
	return explanation, nil
}

func (r *Reporter) resolve(ctx context.Context, target string) ([]model.NamespacedName, error) {
	at, isAddress := model.ParseAddrOrAddrPort(target)
	if !isAddress {
		name, err := model.ParseNamespacedName(target)
		if err != nil {
			return nil, status.BadTargetError(err.Error() + ", or an IP address with or without a port")
		}
		return []model.NamespacedName{name}, nil
	}
	names, err := query(ctx, r.Agent, func() []model.NamespacedName { return r.Agent.planner.ServicesAt(at) })
	if err == nil && len(names) == 0 {
		return nil, r.notFound(fmt.Sprintf(
			"no Service is at %s on this node; for a NodePort, give this node's address and the port", target))
	}
	return names, err
}

// notFound warns of an old view, which lacks the Services that were made since.
func (r *Reporter) notFound(message string) error {
	stale := describeStaleView(r.Agent.Cluster)
	if stale != "" {
		message += ". This may be out of date: " + stale
	}
	return status.NotFoundError(message)
}

func (r *Reporter) describeService(report *serviceReport) status.Service {
	service := status.Service{
		Name:        report.Service.Name.String(),
		Frontends:   []status.Frontend{},
		Unmatched:   convert(report.Unmatched, describeUnmatched),
		Routes:      r.describeRoutes(report.routes),
		HealthPorts: []status.HealthPort{},
		Problems:    describeProblems(report.problems),
	}
	for _, claim := range report.Claims {
		var kernel status.KernelFrontend
		// After one failure the rest would each wait for the same deadline.
		if claim.Served() && service.KernelError == "" && r.Inspector != nil {
			var err error
			kernel, err = r.Inspector.Inspect(claim.Frontend)
			if err != nil {
				service.KernelError = err.Error()
			}
		}
		service.Frontends = append(service.Frontends, describeFrontend(claim, kernel, report.Nodes))
	}
	r.addPins(&service, report.Claims)
	if report.Service.HealthPort != 0 {
		for _, clusterIP := range report.Service.ClusterIPs {
			service.HealthPorts = append(service.HealthPorts, describeHealthPort(report, model.FamilyOf(clusterIP)))
		}
	}
	if r.OtherProxy != nil {
		omitOwnForwarding(&service)
	}
	return service
}

func describeHealthPort(report *serviceReport, family model.Family) status.HealthPort {
	port := status.HealthPort{Port: report.Service.HealthPort, Family: family.String()}
	if report.health == nil {
		port.Reason = "the port could not be opened"
		return port
	}
	health := report.health.Families[family]
	port.Status = http.StatusServiceUnavailable
	port.LocalEndpoints = health.LocalEndpoints
	port.Reason = health.Reason.String()
	switch {
	case health.Passes():
		port.Status = http.StatusOK
	case health.Reason == model.NoLocalEndpoints:
		port.Reason = "the node has no Ready endpoint"
	}
	return port
}

func describeFrontend(c plan.Claim, kernel status.KernelFrontend, nodes map[netip.Addr]string) status.Frontend {
	f := status.Frontend{
		Address:         c.Key.AddrPort(),
		Protocol:        c.Key.Protocol.String(),
		Kind:            c.Kind.String(),
		Policy:          c.Policy.String(),
		Scheduler:       c.Scheduler,
		AffinitySeconds: int(c.Affinity.Seconds()),
		SharedHash:      c.SharedHash,
		Endpoints:       []status.Endpoint{},
		Differences:     convert(kernel.Mismatches, func(m status.Mismatch) status.Difference { return m.Difference }),
	}
	f.Verdict, f.Reason = describeVerdict(c)
	if !c.Served() {
		return f
	}
	if c.Detour != nil {
		f.Detour = c.Detour.Key.AddrPort()
	}
	if c.Sources.Restricted {
		f.SourceRanges = convert(c.Sources.Ranges, netip.Prefix.String)
	}
	f.Endpoints = describeEndpoints(c.Backends, kernel.RealServers, nodes)
	return f
}

func describeVerdict(c plan.Claim) (verdict, reason string) {
	switch {
	case c.Blocked:
		return "not-served", "another program has this virtual server"
	case c.LostTo != nil:
		return "not-served", "Service " + c.LostTo.Name.String() + " has a better right to it"
	case c.Kind == model.DetourPort:
		reason = "it is only for connections that take a detour"
	case c.Verdict == model.Refuse:
		reason = "no node has a usable endpoint"
	case c.Verdict == model.Drop:
		reason = "the policy is Local, and only other nodes have usable endpoints"
	}
	return c.Verdict.String(), reason
}

func describeEndpoints(
	backends model.Backends, reals []status.RealServer, nodes map[netip.Addr]string,
) []status.Endpoint {
	endpoints := convert(backends, func(b model.Backend) status.Endpoint {
		return status.Endpoint{
			Address: b.Addr.AddrPort(), Node: nodes[b.Addr.Addr()], Code: b.Role.String(), Reason: b.Role.Reason(),
		}
	})
	for _, r := range reals {
		i, listed := slices.BinarySearchFunc(backends, r.Addr, func(b model.Backend, at netip.AddrPort) int {
			return b.Addr.Compare(model.Pack(at))
		})
		if !listed {
			i = len(endpoints)
			endpoints = append(endpoints, describeUnlisted(r))
		}
		endpoints[i].Weight = &r.Weight
		endpoints[i].Connections = r.Connections
	}
	slices.SortFunc(endpoints, func(a, b status.Endpoint) int { return a.Address.Compare(b.Address) })
	return endpoints
}

func describeUnlisted(r status.RealServer) status.Endpoint {
	if r.Weight > 0 {
		return status.Endpoint{Address: r.Addr, Code: "unplanned", Reason: "it is in the kernel, but in no slice"}
	}
	return status.Endpoint{
		Address: r.Addr, Code: "draining", Reason: "it has left the slices, and keeps only its open connections",
	}
}

func describeUnmatched(e plan.UnmatchedEndpoint) status.Unmatched {
	unmatched := status.Unmatched{Address: e.Addr, Slice: e.Slice.Name.Name}
	if e.Lacks == nil {
		unmatched.Code = "other-family"
		unmatched.Reason = fmt.Sprintf("the Service or this node has no %s", model.FamilyOf(e.Addr))
		return unmatched
	}
	has := convert(e.Slice.Ports, func(p model.SlicePort) string { return fmt.Sprintf("%q/%s", p.Name, p.Protocol) })
	unmatched.Code = "no-such-port"
	unmatched.Reason = fmt.Sprintf("port %d needs the name %q/%s, and the slice has %v",
		e.Lacks.Port, e.Lacks.Name, e.Lacks.Protocol, has)
	return unmatched
}
