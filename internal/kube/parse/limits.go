package parse

import corev1 "k8s.io/api/core/v1"

// The limits of one Service. Each is checked before any work in proportion to
// it, so that one object cannot slow every node. docs/limits.md lists them.
const (
	mostPorts = 1024
	// mostAddrs is for the external IPs, and again for the load balancer IPs.
	mostAddrs = 256
	// mostNodeAddrs is for load balancer IPs that are nodes' addresses. A node serves only its own.
	mostNodeAddrs = 10000
	// mostFrontends is for ports times addresses.
	mostFrontends = 4096
	mostRanges    = 256
	// mostAdmissions is for source ranges times ports times load balancer IPs. Each costs the kernel more than the last.
	mostAdmissions    = 4096
	longestAnnotation = 4096
)

// fits reports whether a list of addresses is within the limits, and makes it a fault if not.
func (s *serviceParser) fits(field string, count int) bool {
	if count > mostAddrs || count*len(s.out.Ports) > mostFrontends {
		s.add(field, "all %d are skipped; give at most %d, and at most %d addresses times ports", count, mostAddrs, mostFrontends)
		return false
	}
	return true
}

func (s *serviceParser) ingressFits(ingress []corev1.LoadBalancerIngress) bool {
	return s.out.UsesNodeAddrs && len(ingress) <= mostNodeAddrs || s.fits("status.loadBalancer.ingress", len(ingress))
}

func (s *serviceParser) rangesFit(count int) bool {
	addrs := len(s.out.LoadBalancerIPs)
	if s.out.UsesNodeAddrs {
		addrs = min(addrs, len(s.out.ClusterIPs))
	}
	return count <= mostRanges && count*len(s.out.Ports)*addrs <= mostAdmissions
}
