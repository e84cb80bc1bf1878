package explain

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// endpointSurvey is what a Service's own slices say, for the family and the ports of one entry.
// The reports cannot stand in for them: a shared VIP is announced for its other Services.
type endpointSurvey struct {
	// anyFamily says that some slice lists an endpoint.
	anyFamily bool
	// listed has those of the family.
	listed map[netip.Addr]bool
	// matching has those whose slice has one of the ports, and their readiness.
	matching map[netip.Addr]model.Readiness
	// slicePorts are all that the family's slices have.
	slicePorts []string
	// targets has the numbers that the slices give each of the ports, by its name.
	targets map[string]map[uint16]bool
	// nodes counts the endpoints that can take connections, on each node that has some.
	nodes map[string]int
	// deadPorts have no such endpoint.
	deadPorts []model.Port
}

func surveyEndpoints(service *model.InspectedService, at entry) endpointSurvey {
	s := endpointSurvey{
		listed:    map[netip.Addr]bool{},
		matching:  map[netip.Addr]model.Readiness{},
		targets:   map[string]map[uint16]bool{},
		nodes:     map[string]int{},
		deadPorts: slices.Clone(at.ports),
	}
	for _, slice := range service.Slices {
		s.anyFamily = s.anyFamily || len(slice.Endpoints) > 0
		if slice.Family == at.family {
			s.addSlice(slice, at.ports, service.Proxied.ReadinessOverride)
		}
	}
	slices.Sort(s.slicePorts)
	s.slicePorts = slices.Compact(s.slicePorts)
	return s
}

func (s *endpointSurvey) addSlice(slice *model.Slice, ports []model.Port, override model.ReadinessOverride) {
	inSlice := func(port model.Port) bool { return slices.ContainsFunc(slice.Ports, port.Matches) }
	for _, port := range slice.Ports {
		s.slicePorts = append(s.slicePorts, portName(port.Name, port.Protocol))
		wanted := slices.ContainsFunc(ports, func(p model.Port) bool { return p.Matches(port) })
		if wanted && len(slice.Endpoints) > 0 {
			s.addTarget(port)
		}
	}
	matches := slices.ContainsFunc(ports, inSlice)
	serves := false
	for _, e := range slice.Endpoints {
		s.listed[e.Addr] = true
		if !matches {
			continue
		}
		state := e.State()
		readiness := override.Readiness(state)
		if readiness != model.NotServing && s.matching[e.Addr] == model.NotServing && state.Node != "" {
			s.nodes[state.Node]++
		}
		s.matching[e.Addr] = max(s.matching[e.Addr], readiness)
		serves = serves || readiness != model.NotServing
	}
	if serves {
		s.deadPorts = slices.DeleteFunc(s.deadPorts, inSlice)
	}
}

func (s *endpointSurvey) addTarget(port model.SlicePort) {
	if s.targets[port.Name] == nil {
		s.targets[port.Name] = map[uint16]bool{}
	}
	s.targets[port.Name][port.Port] = true
}

func portName(name string, protocol model.Protocol) string {
	if name == "" {
		return "an unnamed " + protocol.String() + " port"
	}
	return fmt.Sprintf("the %s port %q", protocol, name)
}

func (s *endpointSurvey) count(readiness model.Readiness) int {
	count := 0
	for _, r := range s.matching {
		if r == readiness {
			count++
		}
	}
	return count
}

func (w *walk) endpointsStep() Step {
	s := &w.endpoints
	ready, terminating := s.count(model.Ready), s.count(model.ServingOnly)
	if ready+terminating == 0 {
		cause, remedy := w.whyNoEndpoints()
		return fault(Broken, diagnose.NoEndpoints, cause, remedy)
	}
	if local, found := w.localFault(); found {
		return local
	}
	if reported, found := w.reportedFault(diagnose.EndpointsLink); found {
		if reported.Reason == diagnose.NoEndpoints {
			return fault(Unknown, diagnose.Pending, "the slices have an endpoint, and the agents' reports say none",
				`if that lasts, run "fairlead explain" in an agent's Pod`)
		}
		return reported
	}
	switch {
	case len(s.deadPorts) > 0:
		cause, remedy := w.whyDead(s.deadPorts[0])
		return fault(Degraded, SomeEndpointsMissing, cause, remedy)
	case ready == 0:
		return fault(Degraded, SomeEndpointsMissing,
			fmt.Sprintf("no endpoint is Ready, so the %d terminating take the connections", terminating), w.seePods())
	}
	detail := fmt.Sprintf("%d of %d Ready", ready, len(s.matching))
	if len(s.nodes) > 0 {
		detail += ", on " + report.Some(slices.Sorted(maps.Keys(s.nodes)))
	}
	return step(OK, "%s (traffic policy %s)", detail, w.service.Proxied.Policy(w.kind))
}

func (w *walk) whyNoEndpoints() (cause, remedy string) {
	s := &w.endpoints
	switch {
	case !s.anyFamily && w.service.Selector == "":
		return "the Service has no selector, and no EndpointSlice lists an endpoint for it",
			"add spec.selector, or write an EndpointSlice with the label kubernetes.io/service-name"
	case !s.anyFamily:
		return "the Service has no endpoint: its workload is scaled to zero, or its selector matches no running pod",
			w.seePods()
	case len(s.listed) == 0:
		return fmt.Sprintf("none of its endpoints has an %s address", w.family),
			"give the pods that family, or take it out of spec.ipFamilies"
	case len(s.matching) == 0:
		return w.whyNoSliceHas(w.ports[0])
	}
	return fmt.Sprintf("it has %s, and none is Ready", model.Count(len(s.matching), "endpoint")), w.seePods()
}

// whyDead is for a port with no endpoint, beside one that has some.
func (w *walk) whyDead(port model.Port) (cause, remedy string) {
	if len(w.endpoints.targets[port.Name]) == 0 {
		return w.whyNoSliceHas(port)
	}
	cause = fmt.Sprintf("port %d has no Ready endpoint in a slice with %s",
		port.Port, portName(port.Name, port.Protocol))
	return cause, "check its targetPort, or the slices' port names"
}

func (w *walk) whyNoSliceHas(port model.Port) (cause, remedy string) {
	if target, named := w.service.NamedTargets[port.Name]; named {
		cause = fmt.Sprintf("no selected pod has a port named %q, which is the targetPort of port %d",
			target, port.Port)
		return cause, fmt.Sprintf("set targetPort to the name or the number of a container's %s port", port.Protocol)
	}
	cause = fmt.Sprintf("its port %d needs a slice with %s, and its slices have %s",
		port.Port, portName(port.Name, port.Protocol), cmp.Or(report.Some(w.endpoints.slicePorts), "no port"))
	return cause, "give the slice's port the name and the protocol of the Service's"
}

func (w *walk) seePods() string {
	name := w.service.Name
	if w.service.Selector == "" {
		return fmt.Sprintf(`see "kubectl -n %s get endpointslices -l kubernetes.io/service-name=%s"`,
			name.Namespace, name.Name)
	}
	return fmt.Sprintf(`see "kubectl -n %s get pods -l %s"`, name.Namespace, w.service.Selector)
}

func (w *walk) localFault() (Step, bool) {
	nodes := slices.Sorted(maps.Keys(w.endpoints.nodes))
	switch {
	case !w.isLocal():
	case len(nodes) == 0:
		return fault(Broken, diagnose.NoLocalEndpoints, "the traffic policy is Local, and no endpoint names its node",
			"set nodeName in the EndpointSlices, or use the policy Cluster"), true
	case w.node != "" && !slices.Contains(nodes, w.node):
		return fault(Broken, diagnose.NoLocalEndpoints,
			fmt.Sprintf("the traffic policy is Local, and %s has no endpoint", w.node),
			"none is needed if clients can use "+report.Some(nodes)), true
	}
	return Step{}, false
}
