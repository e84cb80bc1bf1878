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

// StatusWriter writes the statuses of Services and of Fairlead's own kinds.
// Its errors wrap [model.ErrOutdated] or [model.ErrRefused] where the write has surely not landed.
type StatusWriter struct{ client *client.Client }

// NewStatusWriter returns a StatusWriter.
func NewStatusWriter(c *client.Client) StatusWriter { return StatusWriter{client: c} }

// condition is a metav1.Condition in a strategic merge patch.
type condition struct {
	Type       string       `json:"type"`
	Patch      string       `json:"$patch,omitempty"`
	Status     string       `json:"status,omitempty"`
	Reason     string       `json:"reason,omitempty"`
	Message    string       `json:"message,omitempty"`
	Generation int64        `json:"observedGeneration,omitempty"`
	Time       *metav1.Time `json:"lastTransitionTime,omitempty"`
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
	return s.patchService(ctx, w.Service.Name, body)
}

// usagePatch is a merge patch, in which nil removes a field. It leaves the pool's conditions alone.
type usagePatch struct {
	Status struct {
		IPv4    *api.AddressCount `json:"ipv4"`
		IPv6    *api.AddressCount `json:"ipv6"`
		Problem *string           `json:"problem"`
	} `json:"status"`
}

// WriteUsage says in a pool's status how full it is.
func (s StatusWriter) WriteUsage(ctx context.Context, usage model.PoolUsage) error {
	count := func(family model.Family) *api.AddressCount {
		if usage.Free[family] == "" {
			return nil
		}
		return &api.AddressCount{Used: usage.Used[family], Free: usage.Free[family]}
	}
	var patch usagePatch
	patch.Status.IPv4 = count(model.IPv4)
	patch.Status.IPv6 = count(model.IPv6)
	if usage.Problem.Message != "" {
		patch.Status.Problem = &usage.Problem.Message
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return s.patchCustom(ctx, api.AddressPools, usage.Pool.Name.Name, body)
}

func (s StatusWriter) patchService(ctx context.Context, name model.NamespacedName, body []byte) error {
	err := s.client.Core.Patch(types.StrategicMergePatchType).
		Namespace(name.Namespace).Resource("services").Name(name.Name).SubResource("status").
		Body(body).Timeout(writeTimeout).MaxRetries(0).Do(ctx).Error()
	return classify(err)
}

func (s StatusWriter) patchCustom(ctx context.Context, resource, name string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	objects := s.client.Custom.Resource(api.GroupVersion.WithResource(resource))
	_, err := objects.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
	return classify(err)
}

// classifyCreation is classify for a request that creates what is missing, so that only its kind can be.
func classifyCreation(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", model.ErrRefused, err)
	}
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
