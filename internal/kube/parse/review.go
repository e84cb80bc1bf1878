package parse

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// These keep what the objects' conditions are made from.

// Status parses the conditions of a BGPPeer, an AddressPool or an Advertisement, and a BGPPeer's counts.
func Status(in *unstructured.Unstructured) model.ObjectStatus {
	// The other kinds' fields are among these. A status that cannot be read is written anew.
	var status api.BGPPeerStatus
	fields, _, _ := unstructured.NestedMap(in.Object, "status")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	out := model.ObjectStatus{Sessions: model.SessionCount{Established: status.Established, Wanted: status.Wanted}}
	for _, c := range status.Conditions {
		out.Conditions = append(out.Conditions, storedCondition(c))
	}
	return out
}

func storedCondition(in metav1.Condition) model.Condition {
	return model.Condition{
		Type:       model.ConditionType(in.Type),
		Status:     model.ConditionStatus(in.Status),
		Reason:     in.Reason,
		Message:    in.Message,
		Generation: in.ObservedGeneration,
		Since:      in.LastTransitionTime.UTC(),
	}
}

// ObservedService parses any Service. A LoadBalancer that names no class has the default.
func ObservedService(in *corev1.Service, defaultClass model.LoadBalancerClass) *model.ObservedService {
	out := &model.ObservedService{
		Object:       objectOf(model.ServiceObject, in),
		Generation:   in.Generation,
		LoadBalancer: in.Spec.Type == corev1.ServiceTypeLoadBalancer,
		Proxied:      Parser{}.Service(in),
	}
	for _, kind := range model.ServiceConditions {
		if c := meta.FindStatusCondition(in.Status.Conditions, string(kind)); c != nil {
			out.Conditions = append(out.Conditions, storedCondition(*c))
		}
	}
	if !out.LoadBalancer {
		return out
	}
	out.Class = model.LoadBalancerClass(ptr.Deref(in.Spec.LoadBalancerClass, string(defaultClass)))
	for _, ingress := range in.Status.LoadBalancer.Ingress {
		addr, ok := parseAddr(ingress.IP)
		if !ok {
			continue
		}
		out.Ingress = append(out.Ingress, addr)
		leftAlone := ptr.Deref(ingress.IPMode, "") == corev1.LoadBalancerIPModeProxy || skipsIngress(in.Annotations)
		if !leftAlone && isRefused(addr, out.Proxied) {
			out.Skipped = addr
		}
	}
	return out
}

// isRefused is for an address that the nodes are meant to serve.
func isRefused(addr netip.Addr, service *model.Service) bool {
	return service != nil && len(service.Issues) > 0 && !slices.Contains(service.LoadBalancerIPs, addr)
}

// ReviewedService returns nil for a Service that has no condition of ours, needs none, and has no external IP.
func (p ForAllocator) ReviewedService(in *corev1.Service) *model.ObservedService {
	out := ObservedService(in, p.DefaultClass)
	if !out.LoadBalancer && len(out.Conditions) == 0 && len(in.Spec.ExternalIPs) == 0 {
		return nil
	}
	return out
}

// NodeLabels keeps a Node's labels.
func NodeLabels(in *corev1.Node) *model.Labels { return new(model.PackLabels(in.Labels)) }

// NamesRouter returns nil for a DaemonSet whose flags name no BGP router.
func NamesRouter(in *unstructured.Unstructured) *struct{} {
	isRouter := func(r model.Reservation) bool { return r.Use == model.UsedByPeer }
	if !slices.ContainsFunc(*ForAllocator{}.ReservedByDaemonSet(in), isRouter) {
		return nil
	}
	return &struct{}{}
}
