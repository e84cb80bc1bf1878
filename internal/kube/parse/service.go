package parse

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// labelProxyName hands a Service to the proxy that it names.
const labelProxyName = "service.kubernetes.io/service-proxy-name"

// Parser turns API objects into the agent's values.
type Parser model.ParserSettings

// serviceParser is the state of parsing one Service.
type serviceParser struct {
	Parser
	issues
	in  *corev1.Service
	out *model.Service
}

// Service parses a Service. It returns nil for one that is not a proxy's to serve.
func (p Parser) Service(in *corev1.Service) *model.Service {
	if !proxied(in) || p.SpeakerOnly && in.Labels[labelProxyName] == routerProxyName {
		return nil
	}
	s := serviceParser{Parser: p, in: in, out: &model.Service{
		Name:    nameOf(in),
		UID:     string(in.UID),
		Created: in.CreationTimestamp.UTC(),
	}}
	s.clusterIPs()
	s.ports()
	s.externalIPs()
	s.ingress()
	s.policies()
	s.sources()
	s.affinity()
	s.annotations()
	if len(s.out.LoadBalancerIPs)+len(s.out.ExternalIPs) > 0 {
		s.out.Labels = model.PackLabels(in.Labels)
	}
	s.out.Issues = s.list(model.InvalidService, "")
	return s.out
}

func proxied(svc *corev1.Service) bool {
	proxy, named := svc.Labels[labelProxyName]
	otherProxy := named && proxy != routerProxyName
	_, headless := svc.Labels[corev1.IsHeadlessService]
	return !otherProxy && !headless && svc.Spec.Type != corev1.ServiceTypeExternalName &&
		svc.Spec.ClusterIP != corev1.ClusterIPNone && svc.Spec.ClusterIP != ""
}

func (s *serviceParser) loadBalancer() bool { return s.in.Spec.Type == corev1.ServiceTypeLoadBalancer }

func (s *serviceParser) hasFamily(family model.Family) bool {
	return slices.ContainsFunc(s.out.ClusterIPs, func(addr netip.Addr) bool { return model.FamilyOf(addr) == family })
}

func (s *serviceParser) clusterIPs() {
	texts := s.in.Spec.ClusterIPs
	if len(texts) == 0 {
		texts = []string{s.in.Spec.ClusterIP}
	}
	for i, text := range texts {
		if addr, ok := parseAddr(text); ok && !s.hasFamily(model.FamilyOf(addr)) {
			s.out.ClusterIPs = append(s.out.ClusterIPs, addr)
		} else {
			s.add(fmt.Sprintf("spec.clusterIPs[%d]", i),
				"%s is skipped; give one unicast address for each family", model.Quote(text))
		}
	}
}

func (s *serviceParser) externalIPs() {
	if !s.fits("spec.externalIPs", len(s.in.Spec.ExternalIPs)) {
		return
	}
	for i, text := range s.in.Spec.ExternalIPs {
		if addr, ok := s.externalAddr(fmt.Sprintf("spec.externalIPs[%d]", i), text); ok {
			s.out.ExternalIPs = appendNew(s.out.ExternalIPs, addr)
		}
	}
}

func (s *serviceParser) ingress() {
	if !s.loadBalancer() {
		return
	}
	s.loadBalancerIPs()
	if s.kubeRouterSkipsIngress() {
		s.out.LoadBalancerIPs = nil
		s.out.UsesNodeAddrs = false
	}
}

func (s *serviceParser) loadBalancerIPs() {
	s.out.UsesNodeAddrs = usesNodeAddrs(s.in)
	if s.out.UsesNodeAddrs {
		// Between an edit and the allocator's answer, a Service must not get sshd's port.
		granted := grantedPorts(s.in)
		for i, port := range s.out.Ports {
			wanted := model.ProtocolPort{Protocol: port.Protocol, Number: port.Port}
			s.out.Ports[i].NotInStatus = !slices.Contains(granted, wanted)
		}
	}
	if !s.ingressFits(s.in.Status.LoadBalancer.Ingress) {
		s.out.PastLimit = true
		s.out.ExternalIPs = nil // one of them may be among those, and would slip past the source ranges
		return
	}
	seen := map[netip.Addr]bool{}
	for i, ingress := range s.in.Status.LoadBalancer.Ingress {
		// With ipMode Proxy the packets must go to the load balancer, even from inside.
		if ingress.IP == "" || ptr.Deref(ingress.IPMode, "") == corev1.LoadBalancerIPModeProxy {
			continue
		}
		addr, ok := s.externalAddr(fmt.Sprintf("status.loadBalancer.ingress[%d].ip", i), ingress.IP)
		if ok && !seen[addr] {
			s.out.LoadBalancerIPs = append(s.out.LoadBalancerIPs, addr)
			seen[addr] = true
		}
	}
	// Listed twice, an address must not slip past the source ranges as an external IP.
	s.out.ExternalIPs = slices.DeleteFunc(s.out.ExternalIPs, func(addr netip.Addr) bool { return seen[addr] })
}

func (s *serviceParser) externalAddr(field, text string) (netip.Addr, bool) {
	addr, ok := parseAddr(text)
	switch {
	case !ok:
		s.add(field, "%s is skipped; give a unicast IP address", model.Quote(text))
	case !s.hasFamily(model.FamilyOf(addr)):
		s.add(field,
			"%s is skipped, as the Service has no %s ClusterIP; remove it or add the family to spec.ipFamilies",
			addr, model.FamilyOf(addr))
		ok = false
	}
	return addr, ok
}

func (s *serviceParser) ports() {
	if count := len(s.in.Spec.Ports); count > maxPorts {
		s.add("spec.ports", "all %d are skipped; give at most %d", count, maxPorts)
		s.out.PastLimit = true
		return
	}
	for i, in := range s.in.Spec.Ports {
		protocol, protocolOK := parseProtocol(in.Protocol)
		number, numberOK := parsePort(in.Port)
		if !protocolOK || !numberOK {
			s.add(fmt.Sprintf("spec.ports[%d]", i),
				"the port is skipped; give a number from 1 to 65535, and TCP, UDP or SCTP")
			continue
		}
		port := model.Port{Name: in.Name, Protocol: protocol, Port: number}
		port.NodePort, _ = parsePort(in.NodePort)
		s.out.Ports = append(s.out.Ports, port)
	}
}

func (s *serviceParser) policies() {
	if ptr.Deref(s.in.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
		s.out.InternalPolicy = model.PolicyLocal
	}
	if s.in.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		s.out.ExternalPolicy = model.PolicyLocal
		s.out.HealthPort, _ = parsePort(s.in.Spec.HealthCheckNodePort)
	}
}

// sources fails closed: a list with nothing usable for a family admits nobody in it.
func (s *serviceParser) sources() {
	const field = "spec.loadBalancerSourceRanges"
	if !s.loadBalancer() || len(s.in.Spec.LoadBalancerSourceRanges) == 0 {
		return
	}
	if count := len(s.in.Spec.LoadBalancerSourceRanges); !s.rangesFit(count) {
		s.out.Sources.Restricted = true
		s.add(field, "all %d are skipped, so no client can reach the load balancer IP; "+
			"give at most %d, and at most %d ranges times ports times addresses", count, maxRanges, maxRangeElements)
		return
	}
	var ranges model.Prefixes
	for i, text := range s.in.Spec.LoadBalancerSourceRanges {
		if prefix, ok := parsePrefix(text); ok {
			ranges = append(ranges, prefix)
		} else {
			s.add(fmt.Sprintf("%s[%d]", field, i),
				"%s is skipped; give a CIDR such as 192.0.2.0/24", model.Quote(strings.TrimSpace(text)))
		}
	}
	s.out.Sources = model.Sources{Restricted: true, Ranges: ranges.Merged()}
	for _, family := range model.Families {
		if s.hasFamily(family) && len(ranges.Of(family)) == 0 {
			s.add(field, "no range is %[1]s, so no %[1]s client can reach the load balancer IP; add one", family)
		}
	}
}

func (s *serviceParser) affinity() {
	if s.in.Spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return
	}
	seconds := corev1.DefaultClientIPServiceAffinitySeconds
	if config := s.in.Spec.SessionAffinityConfig; config != nil && config.ClientIP != nil {
		seconds = max(1, ptr.Deref(config.ClientIP.TimeoutSeconds, seconds))
	}
	s.out.Affinity = time.Duration(seconds) * time.Second
}
