package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// cause is what it means for a Service that a node withholds its VIP with some code.
type cause struct {
	code   model.RouteCode
	link   Link
	reason Reason
	remedy string
}

func (c cause) finding(text string) Finding {
	return Finding{Status: model.ConditionFalse, Reason: c.reason, Link: c.link, Cause: text, Remedy: c.remedy}
}

const (
	seeNode           = `run "kubectl fairlead status", and "fairlead doctor" in the agent's Pod there`
	seeAdvertisements = `see "kubectl get advertisements"`
	seePeers          = `see "kubectl fairlead peers"`
	addNode           = "bring a node back or, under externalTrafficPolicy Local, move a pod to another"
)

// causes has the codes of the nodes that come nearest to announcing first. Of all that withhold a VIP,
// such a node shows what has to be mended: the others may be meant to have no part.
var causes = []cause{
	{model.CodeSessionsDown, SessionLink, SessionsDown, seePeers},
	{model.CodeFamilyNotNegotiated, SessionLink, FamilyNotNegotiated,
		"activate the family for this neighbour on the router and, for IPv4 over an IPv6 session, RFC 8950"},
	{model.CodeStandby, AnnouncementLink, NoOwner, "see the agents' Pods, and that they hear each other on the link"},
	{model.CodeNotCarried, AnnouncementLink, NotCarried,
		"check the peers that its Advertisements name, and the peers' spec.families"},
	{model.CodeNoLink, AnnouncementLink, NoLink,
		"use an address in the subnet of a link that is up, or name the link in spec.layer2.interfaces"},
	{model.CodeAggregateWithheld, AnnouncementLink, AggregateWithheld,
		"see the Node's Events, and the other VIPs in it"},

	{model.Stuck.RouteCode(), KernelLink, NodesNotServing, seeNode},
	{model.NotApplied.RouteCode(), KernelLink, NodesNotServing, seeNode},
	{model.StaleView.RouteCode(), KernelLink, NodesNotServing, "see the agent's log"},
	{model.ForwardingOff.RouteCode(), KernelLink, NodesNotServing, seeNode},
	{model.ProxyUnhealthy.RouteCode(), KernelLink, NodesNotServing, "see that proxy's Pod on the node"},
	{model.NoNodeAddress.RouteCode(), KernelLink, NodesNotServing, "give the nodes addresses in the VIP's family"},

	{model.CodeNoPeers, AnnouncementLink, NoPeer,
		"create a BGPPeer whose nodeSelector matches the nodes or, with no router, an Advertisement with layer2"},
	{model.NodeDrained.RouteCode(), AnnouncementLink, NodesDrained, "uncordon the node if a cordon drains it"},
	{model.NodeShuttingDown.RouteCode(), AnnouncementLink, NodesUnavailable, addNode},
	{model.NodeDeleting.RouteCode(), AnnouncementLink, NodesUnavailable, addNode},
	{model.NodeNotReady.RouteCode(), AnnouncementLink, NodesUnavailable, "see the Node's conditions, and its CNI"},
	{model.NodeNetworkUnavailable.RouteCode(), AnnouncementLink, NodesUnavailable, "see the node's CNI"},
	{model.NodeExcluded.RouteCode(), AnnouncementLink, NodesUnavailable,
		"remove its label node.kubernetes.io/exclude-from-external-load-balancers, or use another node"},
	{model.NodeNotSelected.RouteCode(), AnnouncementLink, NodesNotSelected,
		"correct spec.nodeSelector or, under externalTrafficPolicy Local, run a pod on a node that it selects"},
	{model.AdvertisementInvalid.RouteCode(), AnnouncementLink, InvalidAdvertisement, seeAdvertisements},
	{model.AdvertisementUndecided.RouteCode(), AnnouncementLink, InvalidAdvertisement, seeAdvertisements},

	{model.LocalTerminating.RouteCode(), EndpointsLink, NoLocalEndpoints, runPodOnNode},
	{model.NoLocalEndpoints.RouteCode(), EndpointsLink, NoLocalEndpoints, runPodOnNode},
	{model.NoEndpoints.RouteCode(), EndpointsLink, NoEndpoints,
		"check that the workload is not scaled to zero, that its pods are Ready, " +
			"and the Service's selector and targetPort"},

	{model.NotServed.RouteCode(), AddressLink, NotServed, "see the Service's Events"},
	{model.OptedOut.RouteCode(), AnnouncementLink, NotRequested, ""},
	{model.ClassNotAdvertised.RouteCode(), AnnouncementLink, NotRequested, ""},
	{model.KindNotAdvertised.RouteCode(), AnnouncementLink, NotRequested, ""},
	{model.NodeAddress.RouteCode(), AnnouncementLink, NotRequested, ""},
}

const runPodOnNode = "under externalTrafficPolicy Local, a node needs an agent, and a Ready pod of each Service " +
	"that has the address"

// causeOf also returns the code's place. One of a later release comes first, since it may be the cause.
func causeOf(code model.RouteCode) (_ cause, place int) {
	place = slices.IndexFunc(causes, func(c cause) bool { return c.code == code })
	if place < 0 {
		return cause{code, AnnouncementLink, Withheld, `run "fairlead explain" in that node's agent`}, place
	}
	return causes[place], place
}

// decisive returns the reason that matters most, of a VIP that some node withholds.
func (v VIP) decisive() Withholding { return slices.MinFunc(v.Withholding, compareNearness) }

func compareNearness(a, b Withholding) int {
	_, placeOfA := causeOf(a.Code)
	_, placeOfB := causeOf(b.Code)
	return cmp.Compare(placeOfA, placeOfB)
}

// explainWithheld is for a VIP that no node advertises. It counts no nodes, so that it changes seldom.
func (c *Cluster) explainWithheld(addr netip.Addr, service model.NamespacedName, vip VIP) Finding {
	decisive := vip.decisive()
	cause, _ := causeOf(decisive.Code)
	if cause.reason == NotRequested {
		return notRequested(decisive.Code.Meaning()).Finding
	}
	finding := cause.finding(c.describe(decisive))
	c.addDetail(&finding, addr, service, decisive.First)
	if finding.Reason == SessionsDown && decisive.Nodes > 1 && finding.Remedy != seePeers {
		finding.Remedy += "; for the other nodes' errors, " + seePeers
	}
	c.blameSilentNodes(&finding, addr)

	subject := "no node"
	if len(c.Silent) > 0 {
		subject = "no node that reports"
	}
	finding.Cause = fmt.Sprintf("%s announces %s: %s", subject, addr, finding.Cause)
	if others := c.describeOthers(vip, decisive); others != "" {
		finding.Cause += " (" + others + ")"
	}
	return finding
}

// addDetail names the cause more exactly than a code does, from the report of a node that has it.
func (c *Cluster) addDetail(f *Finding, addr netip.Addr, service model.NamespacedName, report *model.NodeReport) {
	switch f.Reason {
	case SessionsDown:
		c.explainSessionsDown(f, addr, report)
	case FamilyNotNegotiated:
		c.explainDeclined(f, addr, report)
	case NotCarried:
		c.explainNotCarried(f, addr, report)
	case NoPeer:
		quoteProblem(f, report, service, model.InvalidPeer)
	case NoLink:
		quoteProblem(f, report, service, model.Layer2Failed)
	case NodesNotServing:
		quoteProblem(f, report, service, model.ProgrammingFailed, model.OtherProxyUnhealthy)
	case NotServed:
		quoteProblem(f, report, service, model.AddressRefused, model.PortConflict)
	case NodesDrained:
		f.Remedy = UndoDrain(report.Node) + ", and " + f.Remedy
	case NoEndpoints:
		f.Cause = "the Service has no Ready endpoint"
	case NoLocalEndpoints:
		f.Cause = "none has a Ready endpoint of its own"
	case NoOwner:
		f.Cause = "each leaves it to another on the link"
	default:
	}
}

// UndoDrain is the remedy for a drained node.
func UndoDrain(node string) string {
	return fmt.Sprintf(`end the drain with "kubectl fairlead drain %s --undo"`, node)
}

// blameSilentNodes is for a VIP that the reporting nodes may be right to leave to another node.
func (c *Cluster) blameSilentNodes(f *Finding, addr netip.Addr) {
	const seeAgents = "see the agents' Pods there, and their logs"
	switch {
	case len(c.Silent) == 0:
		return
	case f.Reason == NoLocalEndpoints, f.Reason == NoOwner:
		f.Remedy = seeAgents
	case f.Reason == NodesUnavailable, f.Reason == NodesNotSelected,
		// These two are seldom meant, so a node that has never had an agent does not excuse them.
		(f.Reason == NodesDrained || f.Reason == NoPeer) && c.wasAdvertisedBySilentNode(addr):
		f.Remedy = seeAgents + ", or else " + f.Remedy
	default:
		return
	}
	f.Status = model.ConditionUnknown
	f.Reason = NoAgent
	f.Link = KernelLink
	f.Cause += ", and no agent reports on " + someOf(c.Silent)
}

func (c *Cluster) wasAdvertisedBySilentNode(addr netip.Addr) bool {
	return slices.ContainsFunc(c.Expired, func(report *model.NodeReport) bool {
		outcome, _ := report.OutcomeOf(addr)
		return outcome.Advertised()
	})
}

// quoteProblem gives the node's own words, if its report has them. They come with their remedy.
func quoteProblem(f *Finding, report *model.NodeReport, service model.NamespacedName, reasons ...model.EventReason) {
	for _, problem := range report.Problems {
		ofOtherService := problem.Object.Kind == model.ServiceObject && problem.Object.Name != service
		if ofOtherService || !slices.Contains(reasons, problem.Reason) {
			continue
		}
		message := problem.Message
		if problem.Object.Kind == model.PeerObject {
			message = fmt.Sprintf("%s: %s", problem.Object, message)
			f.Remedy = "correct " + problem.Object.String()
		}
		f.Cause, f.Remedy = splitRemedy(f.Cause+": "+message, f.Remedy)
		return
	}
}

// splitRemedy parts an agent's message, which is text by the time that it is here, at its first semicolon.
func splitRemedy(message, fallback string) (cause, remedy string) {
	cause, remedy, _ = strings.Cut(message, "; ")
	return cause, cmp.Or(remedy, fallback)
}

// describe says whether one node withholds a VIP or several, but not how many.
func (c *Cluster) describe(w Withholding) string {
	nodes := w.First.Node
	switch w.Nodes {
	case 1:
	case len(c.Nodes):
		nodes = "every node"
	default:
		nodes += " and other nodes"
	}
	return fmt.Sprintf("on %s, %s", nodes, w.Code.Meaning())
}

func (c *Cluster) describeOthers(vip VIP, decisive Withholding) string {
	var phrases []string
	for _, other := range slices.SortedFunc(slices.Values(vip.Withholding), compareNearness) {
		cause, _ := causeOf(other.Code)
		if other.Code != decisive.Code && cause.link != EndpointsLink {
			phrases = append(phrases, c.describe(other))
		}
	}
	return strings.Join(phrases, ", and ")
}

func someOf(names []string) string {
	const maxNamed = 3
	if len(names) > maxNamed {
		return strings.Join(names[:maxNamed], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}
