package diagnose

import (
	"cmp"
	"slices"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Peer says whether a BGPPeer's sessions are up.
type Peer struct {
	Finding
	Sessions model.SessionCount
}

// peerSurvey is what the selected nodes say of a BGPPeer. Each text is the first node's that has one.
type peerSurvey struct {
	sessions model.SessionCount
	silent   []string

	invalid, down, declined, behind string
}

// Peer counts the sessions on the nodes that the BGPPeer selects, and that report.
func (c *Cluster) Peer(spec *model.PeerSpec) Peer {
	var survey peerSurvey
	for _, report := range c.Current {
		// An invalid peer keeps its last good settings, which may be on other nodes than it now selects.
		if c.selects(spec, report.Node) || len(spec.Issues) > 0 && len(sessionsOf(spec, report)) > 0 {
			survey.addNode(spec, report)
		}
	}
	for _, node := range c.Silent {
		if c.selects(spec, node) {
			survey.silent = append(survey.silent, node)
		}
	}
	return Peer{Finding: c.judgePeer(spec, survey), Sessions: survey.sessions}
}

func (c *Cluster) selects(spec *model.PeerSpec, node string) bool {
	return spec.Selector == nil || spec.Selector.Matches(*c.Nodes[node])
}

func sessionsOf(spec *model.PeerSpec, report *model.NodeReport) []model.ReportedSession {
	return slices.DeleteFunc(slices.Clone(report.Sessions), func(session model.ReportedSession) bool {
		return session.Peer != spec.Origin.Name.Name
	})
}

func (s *peerSurvey) addNode(spec *model.PeerSpec, report *model.NodeReport) {
	for _, problem := range report.Problems {
		ofPeer := problem.Object.Kind == model.PeerObject && problem.Object.Name == spec.Origin.Name
		if ofPeer && problem.Reason == model.InvalidPeer {
			s.invalid = cmp.Or(s.invalid, problem.Message)
		}
	}
	sessions := sessionsOf(spec, report)
	// A peer that is the default gateway has a session for each next hop.
	s.sessions.Wanted += max(1, len(sessions))
	if len(sessions) == 0 {
		s.behind = cmp.Or(s.behind, report.Node+" has no session for it yet")
	}
	for _, session := range sessions {
		s.addSession(spec, report, session)
	}
}

func (s *peerSurvey) addSession(spec *model.PeerSpec, report *model.NodeReport, session model.ReportedSession) {
	if session.Up {
		s.sessions.Established++
	}
	switch {
	case session.ChangeWaits:
		s.behind = cmp.Or(s.behind, "an edit that ends the session waits for the turn of "+report.Node)
	case session.Generation != spec.Generation:
		s.behind = cmp.Or(s.behind, report.Node+" has not reported on the last edit yet")
	case !session.Up:
		s.down = cmp.Or(s.down, describeDown(report, session))
	}
	for _, family := range model.Families {
		// Many networks have a session for each family, so only one that was asked for, or the last, is missed.
		missed := spec.Families[family] || session.Declined == session.Offered
		if session.Declined[family] && missed {
			s.declined = cmp.Or(s.declined, describeDeclined(report, session, family))
		}
	}
}

func (c *Cluster) judgePeer(spec *model.PeerSpec, s peerSurvey) Finding {
	fault := func(reason Reason, cause, remedy string) Finding {
		return Finding{Status: model.ConditionFalse, Reason: reason, Link: SessionLink, Cause: cause, Remedy: remedy}
	}
	switch {
	case len(spec.Issues) > 0:
		return fault(Invalid, spec.Issues[0].Message, "")
	case s.sessions.Wanted == 0 && len(s.silent) == 0:
		return fault(NoNode, "spec.nodeSelector: no Node matches", "label one, or correct the selector")
	case s.sessions.Wanted == 0:
		return c.NoAgentOn(s.silent)
	case s.invalid != "":
		return fault(Invalid, s.invalid, "")
	case s.down != "" && s.sessions.Established == 0:
		return fault(SessionsDown, s.down, "")
	case s.down != "":
		return fault(SomeSessionsDown, s.down, "")
	case s.behind != "":
		return Finding{Status: model.ConditionUnknown, Reason: Progressing, Link: SessionLink, Cause: s.behind}
	case s.declined != "":
		return fault(FamilyNotNegotiated, s.declined, "activate the family for this neighbour on the router")
	case len(s.silent) > 0:
		return holds(Established, "the sessions are up, not counting %s, where no agent reports", someOf(s.silent))
	}
	return holds(Established, "the session is up on every selected node")
}
