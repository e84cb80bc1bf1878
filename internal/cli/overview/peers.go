package overview

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/diagnose"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Peers is the answer of peers for a cluster.
type Peers struct {
	report.Scope
	SessionCount
	Peers    []Peer    `json:"peers"`
	Sessions []Session `json:"sessions"`
	Notes    []string  `json:"notes,omitempty"`

	now time.Time
}

// SessionCount counts the sessions of the nodes that report.
type SessionCount struct {
	Established int `json:"established"`
	Wanted      int `json:"wanted"`
}

func (c *SessionCount) add(up bool) {
	c.Wanted++
	if up {
		c.Established++
	}
}

// Peer is a BGPPeer, or a router from the agents' flags.
type Peer struct {
	Name    string       `json:"name,omitempty"` // empty for a router from the flags
	Routers []netip.Addr `json:"routers"`
	SessionCount
	Ready   model.ConditionStatus `json:"ready"`
	Reason  diagnose.Reason       `json:"reason"`
	Message string                `json:"message"`
}

// Session is that of one node with one router.
type Session struct {
	Node   string     `json:"node"`
	Peer   string     `json:"peer,omitempty"`
	Router netip.Addr `json:"router"`
	ASN    uint32     `json:"asn"`
	Up     bool       `json:"up"`
	Since  time.Time  `json:"since,omitzero"`
	// Families are those that an established session carries.
	Families    []string `json:"families"`
	BFD         string   `json:"bfd,omitempty"`
	Error       string   `json:"error,omitempty"`
	ChangeWaits bool     `json:"changeWaits,omitempty"`
}

// Peers lists the peers, and every session of the nodes in view.
func (v View) Peers() Peers {
	out := Peers{Scope: v.scope(), Peers: []Peer{}, Sessions: []Session{}, now: v.cluster.Now}
	for _, r := range v.reports() {
		for _, session := range r.Sessions {
			out.Sessions = append(out.Sessions, describeSession(r.Node, session))
		}
	}
	cluster := v.cluster
	if v.node != "" {
		alone := cluster.ReportedCluster
		alone.Nodes = map[string]*model.Labels{v.node: cluster.Nodes[v.node]}
		cluster = diagnose.Sum(alone)
	}
	rest := slices.Clone(out.Sessions)
	for _, spec := range cluster.Peers {
		name := spec.Origin.Name.Name
		rest = slices.DeleteFunc(rest, func(s Session) bool { return s.Peer == name })
		found := cluster.Peer(spec)
		switch {
		case v.node == "":
		case found.Reason == diagnose.NoAgent:
			found.Finding = v.cluster.NoAgentOn([]string{v.node}) // the node alone would pass for all agents
		case found.Sessions.Wanted == 0:
			continue
		}
		out.Peers = append(out.Peers, Peer{
			Name:         name,
			Routers:      routersOf(spec, out.Sessions),
			SessionCount: SessionCount(found.Sessions),
			Ready:        found.Status,
			Reason:       found.Reason,
			Message:      found.Message(),
		})
	}
	out.Peers = append(out.Peers, peersWithoutSpec(rest)...)
	for _, peer := range out.Peers {
		out.Established += peer.Established
		out.Wanted += peer.Wanted
	}
	out.Notes = slices.Concat(bfdNote(out.Sessions), v.silenceNote(), v.unreadNotes(model.InspectedPeers))
	return out
}

// bfdNote is for what no peer's condition shows.
func bfdNote(sessions []Session) []string {
	var nodes []string
	for _, session := range sessions {
		if session.Up && session.BFD != "" && session.BFD != model.BFDUp.String() {
			nodes = append(nodes, session.Node)
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	return []string{"BGP is up but BFD is not, on " + report.Some(slices.Compact(nodes)) + "; -o wide shows its state"}
}

func describeSession(node string, in model.ReportedSession) Session {
	out := Session{
		Node: node, Peer: in.Peer, Router: in.Router, ASN: in.ASN, Up: in.Up, Since: in.Since,
		Families: []string{}, BFD: in.BFD, ChangeWaits: in.ChangeWaits,
	}
	if !in.Up {
		out.Error = cmp.Or(in.Error, "it is being opened")
	}
	for _, family := range model.Families {
		if in.Up && in.Offered[family] && !in.Declined[family] {
			out.Families = append(out.Families, family.String())
		}
	}
	return out
}

func routersOf(spec *model.PeerSpec, sessions []Session) []netip.Addr {
	routers := map[netip.Addr]bool{}
	if spec.Address.IsValid() {
		routers[spec.Address] = true
	}
	for _, session := range sessions {
		if session.Peer == spec.Origin.Name.Name {
			routers[session.Router] = true
		}
	}
	return sortedAddrs(routers)
}

func sortedAddrs(set map[netip.Addr]bool) []netip.Addr {
	return append([]netip.Addr{}, slices.SortedFunc(maps.Keys(set), netip.Addr.Compare)...)
}

// peersWithoutSpec has one for each router from the flags, or of a BGPPeer that was not read.
func peersWithoutSpec(sessions []Session) []Peer {
	slices.SortStableFunc(sessions, func(a, b Session) int {
		return cmp.Or(cmp.Compare(a.Peer, b.Peer), a.Router.Compare(b.Router))
	})
	var peers []Peer
	for i, s := range sessions {
		if i == 0 || s.Peer != sessions[i-1].Peer || s.Router != sessions[i-1].Router {
			peers = append(peers, Peer{
				Name:    s.Peer,
				Routers: []netip.Addr{s.Router},
				Ready:   model.ConditionTrue,
				Reason:  diagnose.Established,
				Message: "the session is up on every node that reports one",
			})
		}
		peers[len(peers)-1].addSession(s)
	}
	return peers
}

func (p *Peer) addSession(s Session) {
	p.add(s.Up)
	if !s.Up && p.Ready == model.ConditionTrue {
		p.Ready = model.ConditionFalse
		p.Message = fmt.Sprintf("the BGP session of %s with %s is down: %s", s.Node, s.Router, s.Error)
	}
	switch p.Established {
	case 0:
		p.Reason = diagnose.SessionsDown
	case p.Wanted:
	default:
		p.Reason = diagnose.SomeSessionsDown
	}
}

// Print implements [report.Report].
func (r Peers) Print(p *report.Page) {
	const maxDown = 10
	if len(r.Peers) == 0 {
		p.Line("%s: no BGP peer is known.", r.Title())
	} else {
		p.Line("%s: %d of %s up.", r.Title(), r.Established, model.Count(r.Wanted, "BGP session"))
	}
	report.Table(p, "PEER,ROUTER,SESSIONS,READY,REASON", r.Peers, func(peer Peer) []string {
		reason := string(peer.Reason)
		listedBelow := peer.Reason == diagnose.SessionsDown || peer.Reason == diagnose.SomeSessionsDown
		if peer.Ready != model.ConditionTrue && !listedBelow {
			reason += ": " + peer.Message
		}
		sessions := fmt.Sprintf("%d/%d", peer.Established, peer.Wanted)
		return []string{peerName(peer.Name), p.Some(report.Texts(peer.Routers)), sessions, string(peer.Ready), reason}
	})
	if p.Wide || r.Node != "" {
		report.Table(p, "NODE,PEER,ROUTER,AS,STATE,UPTIME,FAMILIES,BFD,ERROR", r.Sessions, r.sessionRow)
	} else {
		down := slices.DeleteFunc(slices.Clone(r.Sessions), func(s Session) bool { return s.Up })
		report.Capped(p, maxDown, "DOWN ON,PEER,ROUTER,ERROR", down, func(s Session) []string {
			return []string{s.Node, peerName(s.Peer), s.Router.String(), s.Error}
		})
	}
	p.Notes(r.Notes)
}

func peerName(name string) string { return cmp.Or(name, "(flags)") }

func (r Peers) sessionRow(s Session) []string {
	asn := strconv.FormatUint(uint64(s.ASN), 10)
	if s.ASN == 0 {
		asn = "external" // until the router says which
	}
	state, uptime := "down", ""
	if s.Up {
		state = "established"
		uptime = duration.HumanDuration(max(0, r.now.Sub(s.Since)))
	}
	if s.ChangeWaits {
		state += " (an edit waits)"
	}
	families := strings.Join(s.Families, ",")
	return []string{s.Node, peerName(s.Peer), s.Router.String(), asn, state, uptime, families, s.BFD, s.Error}
}
