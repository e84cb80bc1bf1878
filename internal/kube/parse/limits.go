package parse

import corev1 "k8s.io/api/core/v1"

// The limits of one Service. Each is checked before any work in proportion to
// it, so that one object cannot slow every node. docs/limits.md lists them.
const (
	maxPorts = 1024
	// maxAddrs is for the external IPs, and again for the load balancer IPs.
	maxAddrs = 256
	// maxNodeAddrs is for load balancer IPs that are nodes' addresses. A node serves only its own.
	maxNodeAddrs = 10000
	// maxFrontends is for ports times addresses.
	maxFrontends = 4096
	maxRanges    = 256
	// maxRangeElements is for source ranges times ports times load balancer IPs.
	// Each costs the kernel more than the last.
	maxRangeElements    = 4096
	maxAnnotationLength = 4096
	maxPrepend          = 10
)

// fits reports whether a list of addresses is within the limits, and makes it an issue if not.
func (s *serviceParser) fits(field string, count int) bool {
	if count > maxAddrs || count*len(s.out.Ports) > maxFrontends {
		s.add(field, "all %d are skipped; give at most %d, and at most %d addresses times ports",
			count, maxAddrs, maxFrontends)
		return false
	}
	return true
}

func (s *serviceParser) ingressFits(ingress []corev1.LoadBalancerIngress) bool {
	if s.out.UsesNodeAddrs && len(ingress) <= maxNodeAddrs {
		return true
	}
	return s.fits("status.loadBalancer.ingress", len(ingress))
}

func (s *serviceParser) rangesFit(count int) bool {
	addrs := len(s.out.LoadBalancerIPs)
	if s.out.UsesNodeAddrs {
		addrs = min(addrs, len(s.out.ClusterIPs))
	}
	return count <= maxRanges && count*len(s.out.Ports)*addrs <= maxRangeElements
}
