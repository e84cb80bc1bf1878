package parse

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// These keep what the review of the Advertisements needs.

// ReviewedAdvertisement parses an Advertisement with its conditions.
func ReviewedAdvertisement(in *unstructured.Unstructured) *model.ReviewedAdvertisement {
	out := &model.ReviewedAdvertisement{Advertisement: UnstructuredAdvertisement(in)}
	// A status that cannot be read is written anew.
	var status api.AdvertisementStatus
	fields, _, _ := unstructured.NestedMap(in.Object, "status")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	for _, c := range status.Conditions {
		out.Conditions = append(out.Conditions, model.Condition{
			Type:       model.ConditionType(c.Type),
			Status:     c.Status == metav1.ConditionTrue,
			Reason:     c.Reason,
			Message:    c.Message,
			Generation: c.ObservedGeneration,
			Since:      c.LastTransitionTime.UTC(),
		})
	}
	return out
}

// ReviewedService returns nil for a Service with no address that an Advertisement can select.
func ReviewedService(in *corev1.Service) *model.Service {
	service := Parser{}.Service(in)
	if service == nil || len(service.LoadBalancerIPs)+len(service.ExternalIPs) == 0 {
		return nil
	}
	return service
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
