package inspect

import (
	"cmp"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/parse"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// These keep what only the commands need of an object.

func inspectService(parser parse.Parser, in *corev1.Service) *model.InspectedService {
	out := &model.InspectedService{
		ObservedService: parse.ObservedService(in, ""), // only the allocator knows its default class
		Selector:        labels.Set(in.Spec.Selector).String(),
		NamedTargets:    namedTargets(in),
	}
	out.Proxied = parser.Service(in)
	// So it is under kube-router's skiplbips, which is for a load balancer that proxies and has no ipMode.
	leftAlone := out.Proxied != nil && len(out.Proxied.LoadBalancerIPs) == 0 && !out.Skipped.IsValid()
	for _, ingress := range in.Status.LoadBalancer.Ingress {
		proxies := ptr.Deref(ingress.IPMode, "") == corev1.LoadBalancerIPModeProxy || leftAlone && ingress.IP != ""
		if out.LoadBalancer && (proxies || ingress.IP == "" && ingress.Hostname != "") {
			out.Balancers = append(out.Balancers, cmp.Or(ingress.IP, ingress.Hostname))
		}
	}
	return out
}

func namedTargets(in *corev1.Service) map[string]string {
	if len(in.Spec.Selector) == 0 {
		return nil // only the slices' controller reads a targetPort
	}
	targets := map[string]string{}
	for _, port := range in.Spec.Ports {
		if port.TargetPort.StrVal != "" {
			targets[port.Name] = port.TargetPort.StrVal
		}
	}
	return targets
}

func readyCondition(in *unstructured.Unstructured) model.Condition {
	return model.FindCondition(parse.Status(in).Conditions, model.ReadyCondition)
}

func inspectPool(in *unstructured.Unstructured) model.InspectedPool {
	out := model.InspectedPool{Name: in.GetName(), Ready: readyCondition(in)}
	var status api.AddressPoolStatus
	fields, _, _ := unstructured.NestedMap(in.Object, "status")
	// One that cannot be read shows no counts, like one that is not written yet.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	counts := model.PerFamily[*api.AddressCount]{status.IPv4, status.IPv6}
	for family, count := range counts {
		if count != nil {
			out.Used[family] = count.Used
			out.Free[family] = count.Free
		}
	}
	return out
}

func inspectLease(in *coordinationv1.Lease) model.AllocatorLease {
	// The API server stamps each write in managedFields. renewTime is by the allocator's clock.
	var renewed time.Time
	for _, entry := range in.ManagedFields {
		if entry.Time != nil && entry.Time.After(renewed) {
			renewed = entry.Time.Time
		}
	}
	if renewed.IsZero() && in.Spec.RenewTime != nil {
		renewed = in.Spec.RenewTime.Time
	}
	return model.AllocatorLease{
		Namespace: in.Namespace,
		Holder:    ptr.Deref(in.Spec.HolderIdentity, ""),
		Expires:   renewed.Add(time.Duration(ptr.Deref(in.Spec.LeaseDurationSeconds, 0)) * time.Second),
	}
}
