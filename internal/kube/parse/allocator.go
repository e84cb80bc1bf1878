package parse

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// The annotations that ask for addresses. Ours win over MetalLB's.
var (
	annotationsPool = []string{
		"fairlead.io/address-pool",
		"metallb.io/address-pool",
		"metallb.universe.tf/address-pool",
	}
	annotationsAddresses = []string{
		"fairlead.io/addresses",
		"metallb.io/loadBalancerIPs",
		"metallb.universe.tf/loadBalancerIPs",
	}
	annotationsSharing = []string{
		"fairlead.io/sharing-key",
		"metallb.io/allow-shared-ip",
		"metallb.universe.tf/allow-shared-ip",
	}
)

// MetalLB's prefixes, and every annotation that it has for a Service.
var (
	metalLBPrefixes    = []string{"metallb.io/", "metallb.universe.tf/"}
	metalLBAnnotations = slices.Concat(annotationsPool[1:], annotationsAddresses[1:], annotationsSharing[1:],
		[]string{"metallb.io/ip-allocated-from-pool", "metallb.universe.tf/ip-allocated-from-pool"})
)

// ForAllocator turns API objects into an allocator's values.
type ForAllocator model.AllocatorParserSettings

// hasNodeAddrStatus reports whether the allocator wrote the status from the nodes'
// addresses. The condition alone may be a leftover from before a change of type.
func hasNodeAddrStatus(in *corev1.Service) bool {
	ingress := in.Status.LoadBalancer.Ingress
	marked := meta.IsStatusConditionTrue(in.Status.Conditions, api.ConditionNodeAddresses)
	return marked && (len(ingress) == 0 || len(ingress[0].Ports) > 0)
}

// usesNodeAddrs reports whether a Service's load balancer IPs are nodes' addresses.
func usesNodeAddrs(in *corev1.Service) bool {
	if class := in.Spec.LoadBalancerClass; class != nil {
		return *class == string(model.NodeAddressClass)
	}
	return hasNodeAddrStatus(in)
}

// grantedPorts returns the ports that the allocator has let a Service have on the nodes.
func grantedPorts(in *corev1.Service) []model.ProtocolPort {
	ingress := in.Status.LoadBalancer.Ingress
	if len(ingress) == 0 {
		return nil
	}
	var ports []model.ProtocolPort
	for _, status := range ingress[0].Ports {
		ports = append(ports, portOf(status.Protocol, status.Port))
	}
	return ports
}

func portOf(name corev1.Protocol, port int32) model.ProtocolPort {
	protocol, _ := parseProtocol(name)
	number, _ := parsePort(port)
	return model.ProtocolPort{Protocol: protocol, Number: number}
}

func usableAddrs(texts []string) []netip.Addr {
	var addrs []netip.Addr
	for _, text := range texts {
		if addr, ok := parseAddr(text); ok {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Service parses any Service, since another class's addresses must not be given out either.
func (p ForAllocator) Service(in *corev1.Service) *model.AllocatorService {
	out := &model.AllocatorService{
		Object:      objectOf(model.ServiceObject, in),
		Version:     in.ResourceVersion,
		Created:     in.CreationTimestamp.UTC(),
		Class:       model.OtherClass,
		ClusterIPs:  usableAddrs(in.Spec.ClusterIPs),
		ExternalIPs: usableAddrs(in.Spec.ExternalIPs),
	}
	if in.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return out
	}
	for _, ingress := range in.Status.LoadBalancer.Ingress {
		out.StatusIPs = append(out.StatusIPs, usableAddrs([]string{ingress.IP})...)
	}
	class := model.LoadBalancerClass(ptr.Deref(in.Spec.LoadBalancerClass, string(p.DefaultClass)))
	if class != model.PoolClass && class != model.NodeAddressClass {
		return out
	}
	out.Class = class
	out.UsesNodeAddrs = hasNodeAddrStatus(in)
	out.Labels = in.Labels
	out.Granted = grantedPorts(in)
	out.Local = in.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	out.AllOrNone = ptr.Deref(in.Spec.IPFamilyPolicy, "") != corev1.IPFamilyPolicyPreferDualStack
	for _, addr := range out.ClusterIPs {
		out.Families = append(out.Families, model.FamilyOf(addr))
	}
	for _, port := range in.Spec.Ports {
		out.Ports = append(out.Ports, portOf(port.Protocol, port.Port))
	}
	var found issues
	// An unknown key may be a misspelling of one that keeps the Service off a public address.
	for _, name := range unknownKeys(in.Annotations, serviceAnnotations, annotationPrefix) {
		found.add("metadata.annotations", "%s is not one of Fairlead's; correct its spelling, or remove it",
			model.Quote(name))
	}
	if class == model.PoolClass {
		out.Record = parseRecord(in.Status.Conditions)
		parseRequest(&found, in, out)
	}
	out.Issues = found.list(model.InvalidService, "No new address is assigned until this is corrected: ")
	return out
}

func parseRecord(conditions []metav1.Condition) model.AllocationRecord {
	record := model.AllocationRecord{Swapping: meta.IsStatusConditionTrue(conditions, api.ConditionSwapping)}
	request := meta.FindStatusCondition(conditions, api.ConditionPoolRequest)
	switch {
	case request == nil:
	case request.Reason == api.ReasonPoolNamed:
		record.Pool = model.Some(request.Message)
	case request.Reason == api.ReasonNoPoolNamed:
		record.Pool = model.Some("")
	}
	return record
}

func parseRequest(found *issues, in *corev1.Service, out *model.AllocatorService) {
	for _, name := range unknownKeys(in.Annotations, metalLBAnnotations, metalLBPrefixes...) {
		found.add("metadata.annotations", "%s is not one of MetalLB's; correct its spelling, or remove it",
			model.Quote(name))
	}
	addresses := func(text string) ([]netip.Addr, error) {
		addrs, err := parseOnePerFamily(text)
		for _, addr := range addrs {
			if family := model.FamilyOf(addr); !slices.Contains(out.Families, family) {
				return nil, fmt.Errorf("the Service has no %s ClusterIP; add the family to spec.ipFamilies", family)
			}
		}
		return addrs, err
	}
	name := func(text string) (string, error) {
		if len(text) > 253 {
			return "", errors.New("give at most 253 characters")
		}
		return text, nil
	}
	out.Pool, _ = annotation(found, in.Annotations, name, annotationsPool...)
	out.SharingKey, _ = annotation(found, in.Annotations, name, annotationsSharing...)
	out.Pool = strings.ToLower(out.Pool)
	out.Requested, _ = annotation(found, in.Annotations, addresses, annotationsAddresses...)
	if len(out.Requested) == 0 {
		out.Requested = field(found, "spec.loadBalancerIP", in.Spec.LoadBalancerIP, nil, addresses)
	}
	_, ourKey := in.Annotations[annotationsSharing[0]]
	out.MetalLBKey = out.SharingKey != "" && !ourKey
	if out.Local {
		out.LocalSelector = labels.Set(in.Spec.Selector).String()
	}
}

// Node parses a Node.
func (p ForAllocator) Node(in *corev1.Node) *model.AllocatorNode {
	node := Parser{}.Node(in)
	out := &model.AllocatorNode{Addrs: node.Addrs, Reserved: reservedByNode(in, node)}
	working := node.Ready && !node.NetworkUnavailable
	leaving := node.Deleting || node.ScalingDown || node.Drained
	excluded := node.ExcludedFromLB && !p.IgnoreExcludeLabel
	if !working || leaving || excluded || !p.NodeSelector.Matches(labels.Set(in.Labels)) {
		return out
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
		for _, address := range in.Status.Addresses {
			if addr, ok := parseAddr(address.Address); ok && address.Type == kind {
				out.Public[model.FamilyOf(addr)] = cmp.Or(out.Public[model.FamilyOf(addr)], addr)
			}
		}
	}
	return out
}

// Slice parses an EndpointSlice.
func (ForAllocator) Slice(in *discoveryv1.EndpointSlice) *model.AllocatorSlice {
	slice := Parser{}.Slice(in)
	if slice == nil {
		return nil
	}
	out := &model.AllocatorSlice{Service: slice.Service, Family: slice.Family}
	for _, e := range slice.Endpoints {
		if state := e.State(); state.Ready {
			out.Nodes = append(out.Nodes, state.Node)
		}
	}
	slices.Sort(out.Nodes)
	out.Nodes = slices.Clip(slices.Compact(out.Nodes))
	return out
}

// Namespace keeps a Namespace's labels.
func (ForAllocator) Namespace(in *corev1.Namespace) *labels.Set { return new(labels.Set(in.Labels)) }
