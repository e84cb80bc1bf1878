package lab

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StartAllocator starts "fairlead allocator" beside the router, as the cluster's administrator.
// Its Lease needs the namespace fairlead-system, which the caller creates.
func (l *Lab) StartAllocator(args ...string) (*Process, error) {
	return l.Balancer.Start(Binary(), append([]string{"allocator", "--kubeconfig", l.Cluster.Kubeconfig}, args...)...)
}

// Ingress returns the addresses in a Service's status.
func Ingress(service *corev1.Service) []netip.Addr {
	var addrs []netip.Addr
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if addr, err := netip.ParseAddr(ingress.IP); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// WaitIngress waits until a Service has an address of each of its families, refreshes service, and returns them.
func (c *Cluster) WaitIngress(
	ctx context.Context, timeout time.Duration, service *corev1.Service,
) (vip Addrs, err error) {
	err = Eventually(timeout, func() error {
		stored, err := c.Core.Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		*service = *stored
		if len(Ingress(service)) < len(service.Spec.IPFamilies) {
			return fmt.Errorf("%s has the addresses %v", service.Name, Ingress(service))
		}
		return nil
	})
	for _, addr := range Ingress(service) {
		if FamilyOf(addr) == IPv4 {
			vip.V4 = addr
		} else {
			vip.V6 = addr
		}
	}
	return vip, err
}

// Each calls do for the numbers from 0 to below n, several at a time, as filling a cluster needs.
func Each(n int, do func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(8)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
