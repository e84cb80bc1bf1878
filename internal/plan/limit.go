package plan

import (
	"fmt"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxRealServers keeps one Service from occupying every node while its addresses and ports multiply its endpoints.
const maxRealServers = 250_000

// maxPlanned bounds the work of planning a Service whose endpoints are mostly not in use.
const maxPlanned = 1_000_000

// realServerCount is how many real servers a Service would have the kernel hold.
type realServerCount struct {
	clusterIPs, nodePorts, others int
	// planned counts each port's endpoints, whether or not they are in use.
	planned int
}

func (n *realServerCount) add(endpoints portEndpoints, claims []*claim) {
	n.planned += len(endpoints.backends[model.PolicyCluster])
	for _, c := range claims {
		written := c.CountRealServers()
		switch {
		case !c.Kind.External():
			n.clusterIPs += written
		case c.Kind == model.NodePort:
			n.nodePorts += written
		default:
			n.others += written
		}
	}
}

func (n *realServerCount) refusesAll() bool {
	return n.clusterIPs > maxRealServers || n.planned > maxPlanned
}

// limit refuses whole kinds of frontend, the weakest claims first, until the rest fit.
func (s *plannedService) limit(size realServerCount) {
	var (
		firstRefused model.FrontendKind
		refused      string
	)
	excess := fmt.Sprint("addresses times ports times endpoints in use come to more than ", maxRealServers)
	if size.planned > maxPlanned {
		excess = fmt.Sprint("ports times endpoints come to more than ", maxPlanned)
	}
	switch {
	case size.refusesAll():
		firstRefused = model.ClusterIP
		refused = "the Service is"
	case size.clusterIPs+size.nodePorts > maxRealServers:
		firstRefused = model.NodePort
		refused = "its NodePorts, external IPs and load balancer IPs are"
	case size.clusterIPs+size.nodePorts+size.others > maxRealServers:
		firstRefused = model.LoadBalancerIP
		refused = "its external IPs and load balancer IPs are"
	default:
		return
	}
	s.claims = slices.DeleteFunc(s.claims, func(c *claim) bool { return c.Kind >= firstRefused })
	s.incomplete = model.PerFamily[bool]{true, true}
	s.issues = append(s.issues, model.Issuef(model.InvalidService,
		"spec.ports: %s, so %s not served; split the Service", excess, refused))
}
