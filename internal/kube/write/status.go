package write

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const writeTimeout = 10 * time.Second

// StatusWriter writes the statuses of Services and AddressPools.
// Its errors wrap [model.ErrOutdated] or [model.ErrRefused] where the write has surely not landed.
type StatusWriter struct{ client *client.Client }

// NewStatusWriter returns a StatusWriter.
func NewStatusWriter(c *client.Client) StatusWriter { return StatusWriter{client: c} }

// condition is a metav1.Condition in a strategic merge patch.
type condition struct {
	Type    string       `json:"type"`
	Patch   string       `json:"$patch,omitempty"`
	Status  string       `json:"status,omitempty"`
	Reason  string       `json:"reason,omitempty"`
	Message string       `json:"message,omitempty"`
	Time    *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// conditionIf sets a condition to True, or else deletes it.
func conditionIf(holds bool, kind, reason, message string) condition {
	if !holds {
		return condition{Type: kind, Patch: "delete"}
	}
	return condition{
		Type:    kind,
		Status:  string(metav1.ConditionTrue),
		Reason:  reason,
		Message: message,
		Time:    new(metav1.Now()),
	}
}

func poolRequestCondition(pool model.Optional[string]) condition {
	if pool.Value == "" {
		return conditionIf(pool.Set, api.ConditionPoolRequest, api.ReasonNoPoolNamed, "The Service named no pool.")
	}
	return conditionIf(pool.Set, api.ConditionPoolRequest, api.ReasonPoolNamed, pool.Value)
}

type servicePatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		LoadBalancer *ingressPatch `json:"loadBalancer,omitempty"`
		Conditions   []condition   `json:"conditions"`
	} `json:"status"`
}

type ingressPatch struct {
	Ingress []corev1.LoadBalancerIngress `json:"ingress"`
}

func patchFor(w model.StatusWrite) servicePatch {
	var patch servicePatch
	patch.Metadata.ResourceVersion = w.Service.Version
	// The random part is what makes sure of a new version.
	reviewed := "A new allocator has looked at the Service. No action is needed. Mark " + rand.Text()[:8]
	patch.Status.Conditions = []condition{conditionIf(w.Fence, api.ConditionReviewed, "NewLeader", reviewed)}
	if w.Fence {
		return patch
	}
	usesNodeAddrs := w.Service.Class == model.NodeAddressClass
	patch.Status.Conditions = append(patch.Status.Conditions,
		conditionIf(usesNodeAddrs, api.ConditionNodeAddresses, "Published", "Any addresses are the nodes' own."),
		poolRequestCondition(w.Record.Pool),
		conditionIf(w.Record.Swapping, api.ConditionSwapping, "AddressGivenUp",
			"The Service has given up an address to swap with another, and waits for the one that it names."))
	if w.KeepsAddrs() {
		return patch // another program may have written more there than the addresses
	}
	var granted []corev1.PortStatus
	if usesNodeAddrs {
		granted = portStatuses(w.Service.Ports)
	}
	patch.Status.LoadBalancer = &ingressPatch{}
	for _, addr := range w.Addrs {
		patch.Status.LoadBalancer.Ingress = append(patch.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{
			IP:     addr.String(),
			IPMode: new(corev1.LoadBalancerIPModeVIP),
			Ports:  granted,
		})
	}
	return patch
}

func portStatuses(ports []model.ProtocolPort) []corev1.PortStatus {
	var statuses []corev1.PortStatus
	for _, port := range ports {
		protocol := corev1.Protocol(strings.ToUpper(port.Protocol.String()))
		statuses = append(statuses, corev1.PortStatus{Port: int32(port.Number), Protocol: protocol})
	}
	return statuses
}

// WriteAddresses changes the status of exactly the version of the Service that the write was decided on.
func (s StatusWriter) WriteAddresses(ctx context.Context, w model.StatusWrite) error {
	body, err := json.Marshal(patchFor(w))
	if err != nil {
		return err
	}
	name := w.Service.Name
	err = s.client.Core.Patch(types.StrategicMergePatchType).
		Namespace(name.Namespace).Resource("services").Name(name.Name).SubResource("status").
		Body(body).Timeout(writeTimeout).MaxRetries(0).Do(ctx).Error()
	return classify(err)
}

// WriteUsage replaces the status of a pool.
func (s StatusWriter) WriteUsage(ctx context.Context, usage model.PoolUsage) error {
	count := func(family model.Family) *api.AddressCount {
		if usage.Free[family] == "" {
			return nil
		}
		return &api.AddressCount{Used: usage.Used[family], Free: usage.Free[family]}
	}
	status, err := json.Marshal(api.AddressPoolStatus{
		IPv4:    count(model.IPv4),
		IPv6:    count(model.IPv6),
		Problem: usage.Problem,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, status)
	pools := s.client.Custom.Resource(api.GroupVersion.WithResource(api.AddressPools))
	_, err = pools.Patch(ctx, usage.Pool.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	return classify(err)
}

func classify(err error) error {
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return model.ErrOutdated
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return fmt.Errorf("%w: %w", model.ErrRefused, err)
	}
	return err
}
