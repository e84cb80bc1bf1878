package parse

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	taintScalingDown = "ToBeDeletedByClusterAutoscaler"
	annotationDrain  = "fairlead.io/drain"
	annotationASN    = "fairlead.io/asn"
	annotationSource = "fairlead.io/source-address"
)

// Node parses a Node. Nothing that a heartbeat changes is in the result.
func (p Parser) Node(in *corev1.Node) *model.Node {
	_, excluded := in.Labels[corev1.LabelNodeExcludeBalancers]
	out := &model.Node{
		Name:               in.Name,
		UID:                string(in.UID),
		Cordoned:           in.Spec.Unschedulable,
		Zone:               in.Labels[corev1.LabelTopologyZone],
		Deleting:           in.DeletionTimestamp != nil,
		ExcludedFromLB:     excluded,
		ScalingDown:        hasTaint(in, taintScalingDown),
		NetworkUnavailable: hasCondition(in, corev1.NodeNetworkUnavailable),
		Ready:              hasCondition(in, corev1.NodeReady),
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range in.Status.Addresses {
			if addr, ok := parseAddr(address.Address); ok && address.Type == kind {
				out.Addrs = appendNew(out.Addrs, addr)
			}
		}
		if kind == corev1.NodeInternalIP {
			out.InternalIPs = len(out.Addrs)
		}
	}
	for _, text := range in.Spec.PodCIDRs {
		if prefix, ok := parsePrefix(text); ok {
			out.PodCIDRs = append(out.PodCIDRs, prefix)
		}
	}
	var found issues
	out.Drained, _ = annotation(&found, in.Annotations, parseBool, annotationDrain)
	if in.Name == p.NodeName {
		out.Labels = in.Labels
		out.ASN, _ = annotation(&found, in.Annotations, model.ParseASN, annotationASN)
		out.SourceAddrs, out.SourceUnreadable = sourceAddrs(&found, in.Annotations[annotationSource])
		out.Issues = append(found.list(model.InvalidNode, ""), p.kubeRouterNodeIssues(in.Annotations)...)
	}
	return out
}

// AddressedNode parses a Node, and keeps all its addresses as they are written.
func (p Parser) AddressedNode(in *corev1.Node) model.AddressedNode {
	out := model.AddressedNode{Node: p.Node(in)}
	for _, address := range in.Status.Addresses {
		kind := model.NodeAddressType(address.Type)
		out.Addresses = append(out.Addresses, model.NodeStatusAddress{Type: kind, Address: address.Address})
	}
	return out
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func hasCondition(node *corev1.Node, kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// sourceAddrs does not ignore a bad value, as other annotations are: no address may stand in for the named one.
func sourceAddrs(found *issues, text string) (addrs []netip.Addr, unreadable bool) {
	if strings.TrimSpace(text) == "" {
		return nil, false
	}
	addrs, err := parseOnePerFamily(text)
	if err != nil {
		found.add("annotation "+annotationSource, "%s cannot be read, so no router is dialled: %v",
			model.Quote(text), err)
	}
	return addrs, len(addrs) == 0
}

func parseOnePerFamily(text string) ([]netip.Addr, error) {
	var addrs []netip.Addr
	var seen model.PerFamily[bool]
	for item := range listItems(text) {
		addr, ok := parseAddr(item)
		if !ok || seen[model.FamilyOf(addr)] {
			return nil, errors.New("give one unicast address, or one of each family with a comma between")
		}
		addrs = append(addrs, addr)
		seen[model.FamilyOf(addr)] = true
	}
	return addrs, nil
}
