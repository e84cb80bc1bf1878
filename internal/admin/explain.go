package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/agent"
	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/plan"
)

func (s *Server) explain(ctx context.Context, target string) (Explanation, error) {
	explanation := Explanation{Node: s.Node}
	names, err := s.resolve(ctx, strings.TrimSpace(target))
	if err != nil {
		return explanation, err
	}
	for _, name := range names {
		dossier, err := s.Loop.Dossier(ctx, name)
		if err != nil {
			return explanation, err
		} else if dossier == nil {
			return explanation, refusal{http.StatusNotFound, fmt.Sprintf(
				"this node serves no Service %s; check the name, and that it has a ClusterIP and no label service.kubernetes.io/service-proxy-name", name)}
		}
		explanation.Services = append(explanation.Services, s.serviceOf(dossier))
	}
	return explanation, nil
}

func (s *Server) resolve(ctx context.Context, target string) ([]model.NamespacedName, error) {
	at, err := netip.ParseAddrPort(target)
	if addr, addrErr := netip.ParseAddr(strings.Trim(target, "[]")); addrErr == nil {
		at, err = netip.AddrPortFrom(addr, 0), nil
	}
	if err != nil {
		name, err := model.ParseNamespacedName(target)
		if err != nil {
			return nil, refusal{http.StatusBadRequest, err.Error() + ", or an IP address with or without a port"}
		}
		return []model.NamespacedName{name}, nil
	}
	names, err := s.Loop.ServicesAt(ctx, netip.AddrPortFrom(at.Addr().Unmap(), at.Port()))
	if err == nil && len(names) == 0 {
		err = refusal{http.StatusNotFound, fmt.Sprintf("no Service is at %s on this node; for a NodePort, give this node's address and the port", target)}
	}
	return names, err
}

func (s *Server) serviceOf(d *agent.Dossier) Service {
	service := Service{
		Name:        d.Service.Name.String(),
		Frontends:   convert(d.Claims, func(c plan.Claim) Frontend { return frontendOf(c, d) }),
		Unmatched:   convert(d.Unmatched, unmatchedOf),
		Routes:      routesOf(d.Routes, s.Sessions()),
		HealthPorts: []HealthPort{},
		Problems:    problemsOf(d.Problems),
	}
	if d.KernelErr != nil {
		service.KernelError = d.KernelErr.Error()
	}
	for _, clusterIP := range d.Service.ClusterIPs {
		if d.Service.HealthPort != 0 {
			service.HealthPorts = append(service.HealthPorts, s.healthPortOf(d, model.FamilyOf(clusterIP)))
		}
	}
	return service
}

func (s *Server) healthPortOf(d *agent.Dossier, family model.Family) HealthPort {
	port := HealthPort{Port: d.Service.HealthPort, Family: family.String()}
	if d.Check == nil {
		port.Reason = "the port could not be opened"
		return port
	}
	port.Status, port.LocalEndpoints = http.StatusServiceUnavailable, d.Check.LocalReady[family]
	switch port.Reason = s.Health.Obstacle(d.Check, family); {
	case port.Reason != "":
	case port.LocalEndpoints == 0:
		port.Reason = "the node has no Ready endpoint"
	default:
		port.Status, port.Reason = http.StatusOK, model.LocalEndpoints.String()
	}
	return port
}

func frontendOf(c plan.Claim, d *agent.Dossier) Frontend {
	kernel := d.Kernel[c.Key]
	f := Frontend{
		Address: c.Key.AddrPort, Protocol: c.Key.Protocol.String(), Kind: c.Kind.String(), Policy: c.Policy.String(),
		Scheduler: c.Scheduler, AffinitySeconds: int(c.Affinity.Seconds()), Endpoints: []Endpoint{},
		Differences: convert(kernel.Differences, func(d ipvs.Difference) Difference { return Difference{d.What, d.Kernel, d.Plan} }),
	}
	if f.Verdict, f.Reason = verdictOf(c); !c.Served() {
		return f
	}
	if c.Detour != nil {
		f.Detour = c.Detour.Key.AddrPort
	}
	if c.Sources.Restricted {
		f.SourceRanges = report.Texts(c.Sources.Ranges)
	}
	f.Endpoints = endpointsOf(c.Backends, kernel.Reals, d.Nodes)
	return f
}

func verdictOf(c plan.Claim) (verdict, reason string) {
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

func endpointsOf(backends model.Backends, reals []ipvs.RealServer, nodes map[netip.Addr]string) []Endpoint {
	endpoints := convert(backends, func(b model.Backend) Endpoint {
		return Endpoint{Address: b.Addr, Node: nodes[b.Addr.Addr()], Code: b.Role.String(), Reason: b.Role.Reason()}
	})
	for _, r := range reals {
		i, listed := slices.BinarySearchFunc(backends, r.Addr, func(b model.Backend, at netip.AddrPort) int { return b.Addr.Compare(at) })
		if !listed {
			i, endpoints = len(endpoints), append(endpoints, Endpoint{Address: r.Addr, Code: "draining", Reason: "it has left the slices, and keeps only its open connections"})
			if r.Weight > 0 {
				endpoints[i].Code, endpoints[i].Reason = "unplanned", "it is in the kernel, but in no slice"
			}
		}
		endpoints[i].Weight, endpoints[i].Connections = &r.Weight, r.Connections
	}
	slices.SortFunc(endpoints, func(a, b Endpoint) int { return a.Address.Compare(b.Address) })
	return endpoints
}

func unmatchedOf(s plan.UnmatchedEndpoint) Unmatched {
	u := Unmatched{Address: s.Addr, Slice: s.Slice.Name.Name}
	if s.Lacks == nil {
		u.Code, u.Reason = "other-family", fmt.Sprintf("the Service or this node has no %s", model.FamilyOf(s.Addr))
		return u
	}
	has := convert(s.Slice.Ports, func(p model.SlicePort) string { return fmt.Sprintf("%q/%s", p.Name, p.Protocol) })
	u.Code, u.Reason = "no-such-port", fmt.Sprintf("port %d needs the name %q/%s, and the slice has %v", s.Lacks.Port, s.Lacks.Name, s.Lacks.Protocol, has)
	return u
}
