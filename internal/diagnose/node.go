package diagnose

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Classify returns the link at which a node stops that withholds a VIP with the code, and the reason for that.
func Classify(code model.RouteCode) (Link, Reason) {
	cause, _ := causeOf(code)
	return cause.link, cause.reason
}

// OnNode says whether one node announces an address of a Service, whatever the others do.
func (c *Cluster) OnNode(node string, addr netip.Addr, service model.NamespacedName) Finding {
	report := c.Report(node)
	if report == nil {
		return c.NoAgentOn([]string{node})
	}
	outcome, reported := report.OutcomeOf(addr)
	switch {
	case !reported:
		finding := c.unreported(addr)
		if report.OmittedVIPs == 0 {
			finding.Cause = fmt.Sprintf("%s has not reported on %s yet", node, addr)
		}
		return finding
	case outcome.Advertised():
		return holds(Announced, "announced by %s", node)
	}
	cause, _ := causeOf(outcome.Code)
	if cause.reason == NotRequested {
		return notRequested(outcome.Code.Meaning()).Finding
	}
	finding := cause.finding(outcome.Code.Meaning())
	// The details of these two are about all the nodes.
	if cause.reason != NoLocalEndpoints && cause.reason != NoOwner {
		c.addDetail(&finding, addr, service, report)
	}
	finding.Cause = fmt.Sprintf("%s does not announce %s: %s", node, addr, finding.Cause)
	return finding
}

// AnnouncedOnlyBy returns, in order, the VIPs that a node advertises and that no other advertises or stands by for.
func (c *Cluster) AnnouncedOnlyBy(node string) []netip.Addr {
	report := c.Report(node)
	if report == nil {
		return nil
	}
	standsBy := func(w Withholding) bool { return w.Code == model.CodeStandby }
	var addrs []netip.Addr
	for _, group := range report.VIPs {
		if !group.Advertised() {
			continue
		}
		for addr := range group.Addrs.All() {
			vip := c.VIP(addr)
			if vip.Advertising == 1 && !slices.ContainsFunc(vip.Withholding, standsBy) {
				addrs = append(addrs, addr)
			}
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addrs
}

// Report returns a node's report if it counts, or else nil.
func (c *Cluster) Report(node string) *model.NodeReport {
	report := c.Reports[node]
	if report == nil || c.Nodes[node] == nil || !report.Current(c.Now) {
		return nil
	}
	return report
}

// NoAgentOn is the finding on some nodes whose reports do not count.
func (c *Cluster) NoAgentOn(nodes []string) Finding {
	finding := c.NoAgent()
	if len(c.Current) > 0 {
		finding.Cause = "no agent reports on " + someOf(nodes)
	}
	return finding
}

// DownSession finds a session of a node that would carry an address, as far as its BGPPeer says, and is down.
func (c *Cluster) DownSession(report *model.NodeReport, addr netip.Addr) (Finding, bool) {
	i := slices.IndexFunc(report.Sessions, func(session model.ReportedSession) bool {
		return !session.Up && session.Offered[model.FamilyOf(addr)] && !c.leavesOut(session.Peer, addr)
	})
	if i < 0 {
		return Finding{}, false
	}
	finding := Finding{Status: model.ConditionFalse, Reason: SomeSessionsDown, Link: SessionLink}
	cause, _ := causeOf(model.CodeSessionsDown)
	finding.Cause, finding.Remedy = splitRemedy(describeDown(report, report.Sessions[i]), cause.remedy)
	return finding, true
}

// Stored returns the finding from which a condition was made. Its Link is right only for [model.Announced].
func Stored(condition model.Condition) Finding {
	finding := Finding{Status: condition.Status, Reason: Reason(condition.Reason), Link: AnnouncementLink}
	i := slices.IndexFunc(causes, func(c cause) bool { return c.reason == finding.Reason })
	if i >= 0 {
		finding.Link = causes[i].link
	}
	finding.Cause, finding.Remedy = splitRemedy(condition.Message, "")
	return finding
}
