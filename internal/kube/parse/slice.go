package parse

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Slice parses an EndpointSlice. It returns nil for one that belongs to no Service.
func (Parser) Slice(in *discoveryv1.EndpointSlice) *model.Slice {
	service := in.Labels[discoveryv1.LabelServiceName]
	if service == "" {
		return nil
	}
	out := &model.Slice{
		Name:    nameOf(in),
		Service: model.NamespacedName{Namespace: in.Namespace, Name: service},
	}
	// Only a metric reads it, so one that is missing or bad needs no report.
	if at, err := time.Parse(time.RFC3339Nano, in.Annotations[corev1.EndpointsLastChangeTriggerTime]); err == nil {
		out.Triggered = at.UTC()
	}
	var found issues
	if in.AddressType == discoveryv1.AddressTypeIPv6 {
		out.Family = model.IPv6
	}
	if string(in.AddressType) == out.Family.String() {
		out.Ports = parseSlicePorts(&found, in.Ports)
		out.Endpoints = parseEndpoints(&found, in.Endpoints, out.Family)
	} else {
		found.add("addressType", "%s cannot be proxied, so the slice is skipped; use IPv4 or IPv6",
			model.Quote(string(in.AddressType)))
	}
	out.Issues = found.list(model.InvalidEndpointSlice, "EndpointSlice "+in.Name+": ")
	return out
}

func parseSlicePorts(found *issues, in []discoveryv1.EndpointPort) []model.SlicePort {
	var ports []model.SlicePort
	for i, port := range in {
		protocol, protocolOK := parseProtocol(ptr.Deref(port.Protocol, ""))
		number, numberOK := parsePort(ptr.Deref(port.Port, 0))
		if protocolOK && numberOK {
			ports = append(ports, model.SlicePort{Name: ptr.Deref(port.Name, ""), Protocol: protocol, Port: number})
		} else {
			found.add(fmt.Sprintf("ports[%d]", i),
				"the port is skipped; give a number from 1 to 65535, and TCP, UDP or SCTP")
		}
	}
	return ports
}

func parseEndpoints(found *issues, in []discoveryv1.Endpoint, family model.Family) []model.Endpoint {
	endpoints := make([]model.Endpoint, 0, len(in))
	for i, e := range in {
		// The API gives no meaning to any address but the first.
		var text string
		if len(e.Addresses) > 0 {
			text = e.Addresses[0]
		}
		addr, ok := parseAddr(text)
		if !ok || model.FamilyOf(addr) != family {
			found.add(fmt.Sprintf("endpoints[%d].addresses[0]", i),
				"%s is skipped; give a unicast %s address", model.Quote(text), family)
			continue
		}
		ready := ptr.Deref(e.Conditions.Ready, true)
		terminating := ptr.Deref(e.Conditions.Terminating, false)
		endpoints = append(endpoints, model.NewEndpoint(addr, model.EndpointState{
			Node:    ptr.Deref(e.NodeName, ""),
			Hints:   parseHints(e.Hints),
			Ready:   ready,
			Serving: ptr.Deref(e.Conditions.Serving, ready || terminating),
		}))
	}
	return endpoints
}

func parseHints(in *discoveryv1.EndpointHints) model.Hints {
	var hints model.Hints
	if in == nil {
		return hints
	}
	for _, node := range in.ForNodes {
		hints.Nodes = hints.Nodes.With(node.Name)
	}
	for _, zone := range in.ForZones {
		hints.Zones = hints.Zones.With(zone.Name)
	}
	return hints
}
