package parse

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// The annotations that "fairlead drain" writes.
const (
	AnnotationDrain        = "fairlead.io/drain"
	AnnotationDrainRequest = "fairlead.io/drain-request"
)

const (
	taintScalingDown = "ToBeDeletedByClusterAutoscaler"
	annotationASN    = "fairlead.io/asn"
	annotationSource = "fairlead.io/source-address"

	// messageShuttingDown is all that tells a shutdown from other causes of NotReady. The kubelet joins it to those.
	messageShuttingDown = "node is shutting down"
)

// Node parses a Node. Nothing that a heartbeat changes is in the result.
func (p Parser) Node(in *corev1.Node) *model.Node {
	_, excluded := in.Labels[corev1.LabelNodeExcludeBalancers]
	ready := condition(in, corev1.NodeReady)
	out := &model.Node{
		Name:               in.Name,
		UID:                string(in.UID),
		Cordoned:           in.Spec.Unschedulable,
		Zone:               in.Labels[corev1.LabelTopologyZone],
		Deleting:           in.DeletionTimestamp != nil,
		ExcludedFromLB:     excluded,
		ScalingDown:        hasTaint(in, taintScalingDown),
		NetworkUnavailable: condition(in, corev1.NodeNetworkUnavailable).Status == corev1.ConditionTrue,
		Ready:              ready.Status == corev1.ConditionTrue,
		ShuttingDown:       tellsOfShutdown(ready),
		KubeletSilent:      ready.Status == corev1.ConditionUnknown,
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
	out.Drained, _ = annotation(&found, in.Annotations, parseBool, AnnotationDrain)
	if in.Name == p.NodeName {
		out.Labels = in.Labels
		out.DrainRequest, _ = annotation(&found, in.Annotations, parseToken, AnnotationDrainRequest)
		out.ASN, _ = annotation(&found, in.Annotations, model.ParseASN, annotationASN)
		out.SourceAddrs, out.SourceUnreadable = sourceAddrs(&found, in.Annotations[annotationSource])
		out.Issues = slices.Concat(found.list(model.InvalidNode, ""),
			unknownNodeKeys(in.Annotations, in.Labels), p.kubeRouterNodeIssues(in.Annotations))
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

func parseToken(text string) (string, error) {
	const maxLength = 64
	if len(text) > maxLength {
		return "", errors.New(`remove it, or let "fairlead drain" write it`)
	}
	return text, nil
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

// condition returns the zero value for one that the Node lacks.
func condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func tellsOfShutdown(ready corev1.NodeCondition) bool {
	return ready.Status == corev1.ConditionFalse && strings.Contains(ready.Message, messageShuttingDown)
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
