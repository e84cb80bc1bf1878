package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// withPorts gives a Service IPv4 alone, and so many TCP ports from ServicePort up.
func withPorts(service *corev1.Service, count uint16) *corev1.Service {
	service.Spec.IPFamilyPolicy, service.Spec.IPFamilies = nil, []lab.Family{lab.IPv4}
	service.Spec.Ports = nil
	for i := range count {
		port := portNamed(fmt.Sprint("port-", i), lab.TCP, lab.ServicePort+i, lab.PodPort)
		service.Spec.Ports = append(service.Spec.Ports, port)
	}
	return service
}

func addressesFrom(first string, count int) []netip.Addr {
	all := []netip.Addr{netip.MustParseAddr(first)}
	for len(all) < count {
		all = append(all, all[len(all)-1].Next())
	}
	return all
}

// fullSlice returns a slice of 1,000 endpoints in 10.128.0.0/16, on a node that does not exist.
func fullSlice(service *corev1.Service) *discoveryv1.EndpointSlice {
	slice := lab.NewSlice(service, lab.IPv4)
	slice.Name += "-full"
	for _, addr := range addressesFrom("10.128.0.1", 1000) {
		endpoint := endpointAt(addr.String())
		endpoint.NodeName = new("elsewhere")
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}

func TestPromiseServicePastTheLimitSays503(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	pod, vip := t.Pod(node), t.VIP()
	service := withPorts(newLoadBalancer(local), 251)
	service.Spec.AllocateLoadBalancerNodePorts = new(false)
	t.Service(service, pod.Ready())
	t.Must(dc.Cluster.SetIngress(t.Context(), service, vip.V4))
	healthPort := node.AddrPort(lab.IPv4, uint16(service.Spec.HealthCheckNodePort))
	t.routedIn(vip.V4, node)
	t.answers(healthPort, "/", http.StatusOK)

	// The ClusterIP alone would now take more than 250,000 real servers.
	t.Must(dc.Cluster.WriteSlice(t.Context(), fullSlice(service)))
	t.answers(healthPort, "/", http.StatusServiceUnavailable)
	t.event(service, "InvalidService", "250")
	t.routedIn(vip.V4)
	t.remove(service)
}

func TestPromiseHugeNodePortServiceIsRefused(tt *testing.T) {
	t := begin(tt)
	service := withPorts(dc.NewService(corev1.ServiceTypeNodePort), 1000)
	// The slice comes first, so that the Service is never small enough to be served.
	t.Must(dc.Cluster.WriteSlice(t.Context(), fullSlice(service)))
	t.Defer(func() error { return dc.Cluster.DeleteService(context.Background(), service) })
	t.Must(dc.Cluster.CreateService(t.Context(), service))

	t.event(service, "InvalidService", "250")
	t.settle()
	node := dc.Nodes[0]
	t.shows(func() (string, error) { return node.Run("ipvsadm", "-Sn") },
		"!10.128.",
		"!"+lab.ClusterIPs(service).AddrPort(lab.IPv4, lab.ServicePort).String(),
		"!"+node.AddrPort(lab.IPv4, lab.NodePort(service, lab.TCP)).String())
}
