package lab

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Endpoint is a pod with its conditions.
type Endpoint struct {
	Pod        *Pod
	Conditions discoveryv1.EndpointConditions
}

// Ready returns the pod as an endpoint that is ready and serving.
func (p *Pod) Ready() Endpoint { return p.endpoint(true, true, false) }

// Terminating returns the pod as an endpoint that is terminating but still serving.
func (p *Pod) Terminating() Endpoint { return p.endpoint(false, true, true) }

// NotReady returns the pod as an endpoint that is neither ready nor serving.
func (p *Pod) NotReady() Endpoint { return p.endpoint(false, false, false) }

func (p *Pod) endpoint(ready, serving, terminating bool) Endpoint {
	return Endpoint{p, discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating}}
}

// SetEndpoints writes one EndpointSlice for each family of a created Service.
func (c *Cluster) SetEndpoints(ctx context.Context, service *corev1.Service, endpoints ...Endpoint) error {
	for _, family := range service.Spec.IPFamilies {
		if err := c.WriteSlice(ctx, NewSlice(service, family, endpoints...)); err != nil {
			return err
		}
	}
	return nil
}

// WriteSlice creates or replaces an EndpointSlice.
func (c *Cluster) WriteSlice(ctx context.Context, slice *discoveryv1.EndpointSlice) error {
	client := c.Discovery.EndpointSlices(slice.Namespace)
	_, err := client.Update(ctx, slice, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, slice, metav1.CreateOptions{})
	}
	return err
}

// NewSlice returns the slice that SetEndpoints writes, for a test to adjust. A
// named target port stands for PodPort.
func NewSlice(service *corev1.Service, family Family, endpoints ...Endpoint) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace,
			Name:      service.Name + "-" + strings.ToLower(string(family)),
			Labels:    map[string]string{discoveryv1.LabelServiceName: service.Name},
		},
		AddressType: discoveryv1.AddressType(family),
	}
	for _, port := range service.Spec.Ports {
		target := port.TargetPort.IntVal
		if target == 0 {
			target = int32(PodPort)
		}
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
			Name:     &port.Name,
			Protocol: &port.Protocol,
			Port:     &target,
		})
	}
	for _, endpoint := range endpoints {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{endpoint.Pod.Addr(family).String()},
			Conditions: endpoint.Conditions,
			NodeName:   new(endpoint.Pod.Node.Name),
			Zone:       new(endpoint.Pod.Node.Zone),
		})
	}
	return slice
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
