package parse

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func sized(ports, external, ingress, ranges int) *corev1.Service {
	s := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, ClusterIP: "10.96.0.1"}}
	for i := range ports {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Port: int32(i + 1)})
	}
	for i := range external {
		s.Spec.ExternalIPs = append(s.Spec.ExternalIPs, fmt.Sprintf("198.18.%d.%d", i/256, i%256))
	}
	for i := range ingress {
		s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress,
			corev1.LoadBalancerIngress{IP: fmt.Sprintf("198.19.%d.%d", i/256, i%256)})
	}
	for i := range ranges {
		s.Spec.LoadBalancerSourceRanges = append(s.Spec.LoadBalancerSourceRanges,
			fmt.Sprintf("10.%d.%d.0/25", i/256, i%256))
	}
	return s
}

func TestOnlyThePartPastALimitIsRefused(t *testing.T) {
	for _, c := range []struct {
		given, kept [4]int // ports, external IPs, load balancer IPs, source ranges
		words       []string
	}{
		{[4]int{16, 256, 1, 256}, [4]int{16, 256, 1, 256}, nil},
		{[4]int{1024, 4, 4, 1}, [4]int{1024, 4, 4, 1}, nil},
		{[4]int{1025, 1, 1, 1}, [4]int{0, 1, 1, 1}, []string{"spec.ports", "at most 1024"}},
		{[4]int{1, 257, 1, 1}, [4]int{1, 0, 1, 1}, []string{"spec.externalIPs", "at most 256"}},
		{[4]int{17, 1, 256, 0}, [4]int{17, 0, 0, 0},
			[]string{"status.loadBalancer.ingress", "4096 addresses times ports"}},
		{[4]int{1, 1, 1, 257}, [4]int{1, 1, 1, 0}, []string{"spec.loadBalancerSourceRanges", "no client"}},
		{[4]int{17, 1, 1, 256}, [4]int{17, 1, 1, 0}, []string{"spec.loadBalancerSourceRanges", "ranges times ports"}},
	} {
		got := Parser{}.Service(sized(c.given[0], c.given[1], c.given[2], c.given[3]))
		kept := [4]int{len(got.Ports), len(got.ExternalIPs), len(got.LoadBalancerIPs), len(got.Sources.Ranges)}
		expect.Alike(t, c.kept, kept)
		expect.Alike(t, c.given[3] > 0, got.Sources.Restricted)
		expect.Alike(t, c.kept[0] < c.given[0] || c.kept[2] < c.given[2], got.PastLimit)
		oneIssue(t, got.Issues, model.InvalidService, c.words...)
	}
}

func TestHugeAnnotationIsRefusedUnread(t *testing.T) {
	service := sized(1, 0, 0, 0)
	service.Annotations = map[string]string{"fairlead.io/communities": strings.Repeat("1:1,", 1025)}
	oneIssue(t, Parser{}.Service(service).Issues, model.InvalidService, "at most 4096 bytes")
}

func TestNodeAddressesMayBeMany(t *testing.T) {
	service := sized(2, 0, 5000, 10)
	service.Spec.LoadBalancerClass = new("fairlead.io/node-addresses")
	got := Parser{}.Service(service)
	expect.Alike(t, [2]int{5000, 10}, [2]int{len(got.LoadBalancerIPs), len(got.Sources.Ranges)})
}
