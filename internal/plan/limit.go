package plan

import (
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxRealServers keeps one Service from occupying every node while its addresses and ports multiply its endpoints.
const maxRealServers = 250_000

// realServerCount is how many real servers a Service would have the kernel hold.
type realServerCount struct{ clusterIPs, nodePorts, others int }

func (n *realServerCount) add(claims []*claim) {
	for _, c := range claims {
		written := 0
		for _, backend := range c.Backends {
			if backend.Role.Written(c.Key.Protocol) {
				written++
			}
		}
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

func (n *realServerCount) refusesAll() bool { return n.clusterIPs > maxRealServers }

// limit refuses whole kinds of frontend, the weakest claims first, until the rest fit.
func (s *plannedService) limit(size realServerCount) {
	var (
		firstRefused model.FrontendKind
		refused      string
	)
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
		"spec.ports: addresses times ports times endpoints in use come to more than %d, so %s not served; "+
			"split the Service", maxRealServers, refused))
}
