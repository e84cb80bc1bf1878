package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// These say which of a node's sessions keeps a VIP from its routers.

func (c *Cluster) explainSessionsDown(f *Finding, addr netip.Addr, report *model.NodeReport) {
	for _, session := range c.likeliestFirst(report, addr) {
		if !session.Up && session.Offered[model.FamilyOf(addr)] {
			f.Cause, f.Remedy = splitRemedy(describeDown(report, session), f.Remedy)
			return
		}
	}
}

// likeliestFirst puts last the sessions whose prefixes leave an address out. An Advertisement may still name them.
func (c *Cluster) likeliestFirst(report *model.NodeReport, addr netip.Addr) []model.ReportedSession {
	var inside, outside []model.ReportedSession
	for _, session := range report.Sessions {
		if c.leavesOut(session.Peer, addr) {
			outside = append(outside, session)
		} else {
			inside = append(inside, session)
		}
	}
	return append(inside, outside...)
}

func describeDown(report *model.NodeReport, session model.ReportedSession) string {
	return fmt.Sprintf("the BGP session of %s with %s is down: %s",
		report.Node, describeRouter(session), cmp.Or(session.Error, "it is being opened"))
}

func describeRouter(session model.ReportedSession) string {
	if session.Peer == "" {
		return session.Router.String()
	}
	return fmt.Sprintf("%s (BGPPeer %s)", session.Router, session.Peer)
}

func (c *Cluster) explainDeclined(f *Finding, addr netip.Addr, report *model.NodeReport) {
	family := model.FamilyOf(addr)
	for _, session := range c.likeliestFirst(report, addr) {
		if session.Declined[family] {
			f.Cause = describeDeclined(report, session, family)
			return
		}
	}
}

func describeDeclined(report *model.NodeReport, session model.ReportedSession, family model.Family) string {
	return fmt.Sprintf("the router %s has not negotiated %s with %s", describeRouter(session), family, report.Node)
}

func (c *Cluster) explainNotCarried(f *Finding, addr netip.Addr, report *model.NodeReport) {
	family := model.FamilyOf(addr)
	offered := false
	var limiting []string
	for _, session := range report.Sessions {
		if !session.Offered[family] {
			continue
		}
		offered = true
		if c.leavesOut(session.Peer, addr) && !slices.Contains(limiting, session.Peer) {
			limiting = append(limiting, session.Peer)
		}
	}
	switch {
	case !offered:
		f.Cause = fmt.Sprintf("no BGP session of %s is to carry %s", report.Node, family)
		f.Remedy = "add the family to the BGPPeer's spec.families, and give the node a next hop in it"
	case len(limiting) > 0:
		f.Reason = OutsidePrefixes
		f.Cause = "it is outside spec.prefixes of BGPPeer " + someOf(limiting)
		f.Remedy = "add its range there, or name the peer in an Advertisement that selects it"
	}
}

// leavesOut reports whether a BGPPeer's prefixes leave an address out.
func (c *Cluster) leavesOut(name string, addr netip.Addr) bool {
	return slices.ContainsFunc(c.Peers, func(peer *model.PeerSpec) bool {
		return peer.Origin.Name.Name == name && !model.Offer{}.Reaches(peer.Audience(), model.HostPrefix(addr))
	})
}
