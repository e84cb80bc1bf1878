package agent_test

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Everything is drawn from a few values, so that Services often collide and share.
var (
	externalAddrs = addrs(
		"203.0.113.1", "203.0.113.2", "2001:db8:f::1", "10.96.0.1", "10.0.1.11", "10.0.1.12", "10.0.9.11",
	)
	linkAddrs = addrs("10.0.1.11", "10.0.9.11", "fd00:1::11")
	podAddrs  = model.PerFamily[[]netip.Addr]{
		addrs("10.244.0.1", "10.244.0.2", "10.244.0.3"),
		addrs("fd00:244::1", "fd00:244::2"),
	}
	sourceRanges = model.Prefixes{netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("198.51.100.0/25")}
	nodeNames    = []string{"node1", "node2"}
	zones        = []string{"a", "b"}
	protocols    = []model.Protocol{model.TCP, model.UDP}
)

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func some[T comparable](t *rapid.T, label string, most int, from ...T) []T {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(from), 0, most, rapid.ID).Draw(t, label)
}

func rarely(t *rapid.T, label string) bool { return pick(t, label, false, false, false, true) }

func drawName(t *rapid.T) (model.NamespacedName, uint16) {
	n := pick[uint16](t, "service", 1, 2, 3)
	return model.NamespacedName{Namespace: "default", Name: fmt.Sprint("s", n)}, n
}

func (w *world) drawService(t *rapid.T) {
	name, n := drawName(t)
	svc := &model.Service{
		Name: name, UID: pick(t, "uid", "x", "y") + name.Name, Created: time.Unix(pick[int64](t, "created", 1, 2), 0),
		ClusterIPs:      addrs(fmt.Sprint("10.96.0.", n), fmt.Sprint("fd00:96::", n))[:pick(t, "families", 1, 2)],
		LoadBalancerIPs: some(t, "ingress", 2, externalAddrs...),
		ExternalPolicy:  pick(t, "external", model.PolicyCluster, model.PolicyLocal),
		InternalPolicy:  pick(t, "internal", model.PolicyCluster, model.PolicyCluster, model.PolicyLocal),
		Affinity:        pick(t, "affinity", 0, time.Hour),
		Scheduler:       pick(t, "scheduler", "", model.MaglevHash, model.SourceHash),
		Sources:         model.Sources{Ranges: some(t, "sources", 1, sourceRanges...)},
	}
	svc.Sources.Restricted = len(svc.Sources.Ranges) > 0
	svc.ExternalIPs = slices.DeleteFunc(some(t, "external IPs", 1, externalAddrs...), func(addr netip.Addr) bool {
		return slices.Contains(svc.LoadBalancerIPs, addr)
	})
	for _, protocol := range protocols[:pick(t, "ports", 1, 2)] {
		svc.Ports = append(svc.Ports, model.Port{
			Protocol: protocol,
			Port:     pick[uint16](t, "port", 80, 443, 30100),
			NodePort: pick[uint16](t, "node port", 0, 30001, 30002),
		})
	}
	if svc.ExternalPolicy == model.PolicyLocal {
		svc.HealthPort = pick[uint16](t, "health port", 30100, 30101, 30001)
		svc.HealthPortUnreserved = rarely(t, "unreserved")
	}
	w.services[name] = svc
}

func drawSliceName(t *rapid.T) model.NamespacedName {
	return model.NamespacedName{Namespace: "default", Name: pick(t, "slice", "a", "b", "c", "d", "e")}
}

func (w *world) drawSlice(t *rapid.T) {
	slice := &model.Slice{Name: drawSliceName(t), Family: pick(t, "family", model.IPv4, model.IPv4, model.IPv6)}
	slice.Service, _ = drawName(t)
	for _, protocol := range protocols[:pick(t, "ports", 2, 1)] {
		target := pick[uint16](t, "target", 8080, 8081)
		slice.Ports = append(slice.Ports, model.SlicePort{Protocol: protocol, Port: target})
	}
	for _, addr := range some(t, "endpoints", 3, podAddrs[slice.Family]...) {
		state := model.EndpointState{
			Node:    pick(t, "node", nodeNames...),
			Ready:   !rarely(t, "unready"),
			Serving: !rarely(t, "stopped"),
		}
		if rarely(t, "hinted") {
			state.Hints.Zones = state.Hints.Zones.With(pick(t, "zone", zones...))
		}
		slice.Endpoints = append(slice.Endpoints, model.NewEndpoint(addr, state))
	}
	w.slices[slice.Name] = slice
}

func (w *world) drawNode(t *rapid.T) {
	i := pick(t, "node", 0, 1)
	listed := some(t, "addresses", 1, addrs(fmt.Sprint("10.0.1.1", i+1), "203.0.113.2")...)
	w.nodes[model.NamespacedName{Name: nodeNames[i]}] = &model.Node{
		Ready: true,
		Name:  nodeNames[i], Zone: pick(t, "zone", zones...), ExcludedFromLB: rarely(t, "excluded"),
		Addrs: listed, InternalIPs: pick(t, "InternalIPs", len(listed), 0),
	}
}

// change makes one random change to the world.
func (w *world) change(t *rapid.T) {
	kind := pick(t, "change",
		"service", "slice", "service", "slice", "slice", "no service", "no slice", "node", "no node", "links")
	switch kind {
	case "service":
		w.drawService(t)
	case "slice":
		w.drawSlice(t)
	case "no service":
		name, _ := drawName(t)
		delete(w.services, name)
	case "no slice":
		delete(w.slices, drawSliceName(t))
	case "node":
		w.drawNode(t)
	case "no node":
		delete(w.nodes, model.NamespacedName{Name: "node2"})
	case "links":
		w.links = some(t, "links", 3, linkAddrs...)
	}
}
