package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Announcement says whether the network hears of an address, or of all of a Service's.
type Announcement struct {
	Finding
	// Nodes counts those that advertise it. For a Service it is the fewest of any address.
	Nodes int
}

// Service says whether each load balancer IP of a Service is announced. If one is not, the finding is that one's.
func (c *Cluster) Service(service *model.ObservedService) Announcement {
	proxied := service.Proxied
	switch {
	case len(service.Ingress) == 0:
		return Announcement{Finding: Finding{
			Status: model.ConditionFalse,
			Reason: NoAddress,
			Link:   AddressLink,
			Cause:  "the Service has no address",
			Remedy: "see its condition " + string(model.AddressAssigned),
		}}
	case proxied == nil:
		return notRequested("its label service.kubernetes.io/service-proxy-name gives it to another proxy")
	case service.Skipped.IsValid():
		return Announcement{Finding: Finding{
			Status: model.ConditionFalse,
			Reason: NotServed,
			Link:   AddressLink,
			Cause:  fmt.Sprintf("the nodes refuse the address %s in its status", service.Skipped),
			Remedy: "see the Service's Events",
		}}
	case proxied.UsesNodeAddrs:
		return notRequested("its addresses are the nodes' own, which the network knows already")
	case len(proxied.LoadBalancerIPs) == 0:
		return notRequested("the nodes serve none of the addresses in its status; " +
			"see their ipMode, its annotations and its Events")
	}
	var weakest Announcement
	for i, addr := range proxied.LoadBalancerIPs {
		announcement := c.Announcement(addr, proxied.Name)
		announcement.Finding = announcement.ForClass(service.Class)
		if i == 0 || announcement.isWorse(weakest) {
			weakest = announcement
		}
	}
	if weakest.Holds() {
		weakest.Cause = announcedBy(weakest.Nodes)
	}
	return weakest
}

// isWorse puts a known fault before a doubt, and both before an address that is not to be announced.
func (a Announcement) isWorse(other Announcement) bool {
	gravity := func(a Announcement) int {
		switch {
		case a.Holds():
			return 0
		case a.Reason == NotRequested:
			return 1
		case a.Status == model.ConditionUnknown:
			return 2
		}
		return 3
	}
	return cmp.Or(cmp.Compare(gravity(a), gravity(other)), cmp.Compare(other.Nodes, a.Nodes)) > 0
}

func notRequested(why string) Announcement {
	cause := "Fairlead is not to announce it, as " + why
	return Announcement{Finding: Finding{
		Status: model.ConditionFalse, Reason: NotRequested, Link: AnnouncementLink, Cause: cause,
	}}
}

// Announcement says whether one address of a Service is announced.
func (c *Cluster) Announcement(addr netip.Addr, service model.NamespacedName) Announcement {
	vip := c.VIP(addr)
	switch {
	case vip.Advertising > 0:
		return Announcement{Finding: holds(Announced, "%s", announcedBy(vip.Advertising)), Nodes: vip.Advertising}
	case len(c.Current) == 0:
		return Announcement{Finding: c.NoAgent()}
	case len(vip.Withholding) == 0:
		return Announcement{Finding: c.unreported(addr)}
	}
	return Announcement{Finding: c.explainWithheld(addr, service, vip)}
}

// NoAgent is the finding while no report counts. The agents may be announcing still, cut off from the API server.
func (c *Cluster) NoAgent() Finding {
	finding := Finding{Status: model.ConditionUnknown, Reason: NoAgent, Link: KernelLink}
	if c.ReportsUnknown {
		finding.Cause = "the agents' NodeReports cannot be read"
		finding.Remedy = "apply the CRDs and the roles from the manifests"
		return finding
	}
	finding.Cause = "no agent reports: all are down, or cannot write to the API server"
	finding.Remedy = "see the agents' Pods and their logs"
	return finding
}

func (c *Cluster) unreported(addr netip.Addr) Finding {
	finding := Finding{
		Status: model.ConditionUnknown,
		Reason: Pending,
		Link:   KernelLink,
		Cause:  fmt.Sprintf("no agent has reported on %s yet", addr),
		Remedy: `if that lasts, run "fairlead explain" in an agent's Pod`,
	}
	if slices.ContainsFunc(c.Current, func(report *model.NodeReport) bool { return report.OmittedVIPs > 0 }) {
		finding.Cause = fmt.Sprintf("the agents' reports have no room for %s, as the VIPs are too scattered", addr)
		finding.Remedy = `run "fairlead explain" in an agent's Pod`
	}
	return finding
}

// exactNodes is the most that a message counts exactly.
const exactNodes = 9

func announcedBy(nodes int) string { return "announced by " + model.Count(nodes, "node") }

// SteadyMessage is the message of a Service's condition for that many announcing nodes. Large counts are rounded
// down, and the present message stays while it is true and near. Otherwise one node's restart would rewrite every
// Service, and every agent would be sent each of them.
func SteadyMessage(nodes int, present string) string {
	if nodes <= exactNodes {
		return announcedBy(nodes)
	}
	steps := []int{10, 20, 50, 100, 200, 500, 1000, 2000, 5000}
	above, _ := slices.BinarySearch(steps, nodes+1)
	atLeast := func(step int) string { return fmt.Sprintf("announced by at least %d nodes", steps[step]) }
	if above >= 2 && present == atLeast(above-2) {
		return present
	}
	return atLeast(above - 1)
}
