package lab

import (
	"context"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
)

// ServicePort is the port of a Service from NewService. It leads to PodPort.
const ServicePort uint16 = 80

// NewService returns a dual-stack Service with a unique name, for the caller to
// adjust and create. It has ServicePort once for each protocol.
func (l *Lab) NewService(kind corev1.ServiceType, protocols ...Protocol) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: l.Name("service")},
		Spec:       corev1.ServiceSpec{Type: kind, IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack)},
	}
	for _, protocol := range protocols {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name:       strings.ToLower(string(protocol)),
			Protocol:   protocol,
			Port:       int32(ServicePort),
			TargetPort: intstr.FromInt32(int32(PodPort)),
		})
	}
	return service
}

// ClusterIPs returns a created Service's addresses. That of a family it lacks is zero.
func ClusterIPs(service *corev1.Service) Addrs {
	var addrs Addrs
	for _, text := range service.Spec.ClusterIPs {
		switch addr, err := netip.ParseAddr(text); {
		case err != nil: // Headless.
		case addr.Is4():
			addrs.V4 = addr
		default:
			addrs.V6 = addr
		}
	}
	return addrs
}

// NodePort returns a created Service's first node port of the protocol, or 0.
func NodePort(service *corev1.Service, protocol Protocol) uint16 {
	for _, port := range service.Spec.Ports {
		if port.Protocol == protocol {
			return uint16(port.NodePort)
		}
	}
	return 0
}

// CreateService creates service, and fills in what the API server allocated.
func (c *Cluster) CreateService(ctx context.Context, service *corev1.Service) error {
	created, err := c.Core.Services(service.Namespace).Create(ctx, service, metav1.CreateOptions{})
	if err == nil {
		*service = *created
	}
	return err
}

// UpdateService applies change to the stored Service, and refreshes service.
func (c *Cluster) UpdateService(ctx context.Context, service *corev1.Service, change func(*corev1.Service)) error {
	return c.rewrite(ctx, service, func(stored *corev1.Service) (*corev1.Service, error) {
		change(stored)
		return c.Core.Services(service.Namespace).Update(ctx, stored, metav1.UpdateOptions{})
	})
}

// SetIngress replaces the load balancer addresses in the Service's status, and refreshes service.
func (c *Cluster) SetIngress(ctx context.Context, service *corev1.Service, vips ...netip.Addr) error {
	var ingress []corev1.LoadBalancerIngress
	for _, vip := range vips {
		ingress = append(ingress, corev1.LoadBalancerIngress{IP: vip.String()})
	}
	return c.rewrite(ctx, service, func(stored *corev1.Service) (*corev1.Service, error) {
		stored.Status.LoadBalancer.Ingress = ingress
		return c.Core.Services(service.Namespace).UpdateStatus(ctx, stored, metav1.UpdateOptions{})
	})
}

// DeleteService deletes the Service and its EndpointSlices. They may be gone already.
func (c *Cluster) DeleteService(ctx context.Context, service *corev1.Service) error {
	services := c.Core.Services(service.Namespace)
	if err := ignoreNotFound(services.Delete(ctx, service.Name, metav1.DeleteOptions{})); err != nil {
		return err
	}
	owned := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	return c.Discovery.EndpointSlices(service.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, owned)
}

func (c *Cluster) rewrite(
	ctx context.Context, service *corev1.Service, write func(*corev1.Service) (*corev1.Service, error),
) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := c.Core.Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		stored, err = write(stored)
		if err == nil {
			*service = *stored
		}
		return err
	})
}
