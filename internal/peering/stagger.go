package peering

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// turnInterval is long enough for one turn's sessions to be up again, with their routes, before the next.
	turnInterval = 5 * time.Second
	// maxTurns bounds how long an edit takes to reach every node. In a larger cluster, nodes share turns.
	maxTurns = 20
)

// Stagger keeps a session that an edit to a BGPPeer or its Secret would end, until this node's turn.
//
// All agents see an edit at about the same time, and count their turns from then, so they need neither
// messages nor clocks that agree. Every edit starts the count again on every node, and the first turn
// comes one interval later, so no turn of one edit falls close to a turn of another.
//
// The zero value is ready for use.
type Stagger struct {
	passwords map[*model.PeerSpec]model.Password // of every BGPPeer, as of the last edit
	labels    map[string]string
	turn      time.Time
	running   []model.Peer
	// successors has, for each router whose session is kept, the peer that will take its place.
	successors map[netip.Addr]model.Peer
}

// Moment is what a [Stagger] needs to know besides the peers.
type Moment struct {
	Now      time.Time
	Nodes    iter.Seq[string] // the names of all Nodes, in any order
	Sessions []model.SessionStatus
}

// sessionWith returns the zero value if there is none.
func (m Moment) sessionWith(router netip.Addr) model.SessionStatus {
	for _, session := range m.Sessions {
		if session.Address.Addr() == router {
			return session
		}
	}
	return model.SessionStatus{}
}

// Apply returns what was resolved from the input, with the old sessions that wait for the node's turn.
func (s *Stagger) Apply(in Input, resolved Result, at Moment) Result {
	s.noteEdit(in, at)
	relabelled := !maps.Equal(s.labels, in.Node.Labels)
	s.labels = in.Node.Labels

	result := resolved
	result.Peers = slices.Clone(resolved.Peers)
	successors := map[netip.Addr]model.Peer{}
	for _, old := range s.running {
		router := old.Address.Addr()
		last, waiting := s.successors[router]
		if !waiting {
			last = old
		}
		next, found := successorOf(old, resolved.Peers)
		losesBFD := old.BFD.Enabled() && !next.BFD.Enabled() && at.sessionWith(router).BFDState == model.BFDUp
		switch {
		case !s.mayKeep(router, at):
		case !found && resolved.Pending: // the peer that waits for the network's answer may be its successor
			result.keepBeside(old, old)
			successors[router] = last
		case !found, next.Session == old.Session && !losesBFD, hasLocalCause(last, next, relabelled):
		case next.Address.Addr() == router:
			result.keepInstead(old, losesBFD)
			successors[router] = next
		default:
			result.keepBeside(old, next)
			successors[router] = next
		}
	}
	s.running = result.Peers
	s.successors = successors
	return result
}

// Waiting returns the routers whose sessions are kept, in order, and until when.
func (s *Stagger) Waiting() (routers []netip.Addr, until time.Time) {
	if len(s.successors) == 0 {
		return nil, time.Time{}
	}
	return slices.SortedFunc(maps.Keys(s.successors), netip.Addr.Compare), s.turn
}

// Due reports whether Apply would now give up a session that it has kept.
func (s *Stagger) Due(at Moment) bool {
	for router := range s.successors {
		if !s.mayKeep(router, at) {
			return true
		}
	}
	return false
}

// mayKeep is false for a session that is down: it has no route to lose, and the edit may be its cure.
func (s *Stagger) mayKeep(router netip.Addr, at Moment) bool {
	return at.Now.Before(s.turn) && at.sessionWith(router).Up
}

// noteEdit looks at other nodes' BGPPeers too, so that all nodes count from the same edit.
func (s *Stagger) noteEdit(in Input, at Moment) {
	passwords := make(map[*model.PeerSpec]model.Password, len(in.Specs))
	for _, spec := range in.Specs {
		passwords[spec] = in.Secrets[spec.Secret.Name][spec.Secret.Key]
	}
	if !maps.Equal(passwords, s.passwords) {
		s.passwords = passwords
		s.turn = at.Now.Add(waitForTurn(in.Node.Name, at.Nodes))
	}
}

// waitForTurn gives different turns to nodes with neighbouring names, as those of a rack or a pool often are.
func waitForTurn(self string, nodes iter.Seq[string]) time.Duration {
	rank := 0
	for name := range nodes {
		if name < self {
			rank++
		}
	}
	return time.Duration(1+rank%maxTurns) * turnInterval
}

// successorOf returns the peer for the same router, or else one from a BGPPeer of the same name.
func successorOf(old model.Peer, wanted []model.Peer) (model.Peer, bool) {
	if peer, ok := peerFor(wanted, old.Address.Addr()); ok {
		return peer, true
	}
	for _, peer := range wanted {
		if peer.Origin.Kind == old.Origin.Kind && peer.Origin.Name == old.Origin.Name {
			return peer, true
		}
	}
	return model.Peer{}, false
}

// hasLocalCause reports whether the Node or the host's network, and not an edit, has made last's session into next's.
func hasLocalCause(last, next model.Peer, relabelled bool) bool {
	sameRouter := last.Address.Addr() == next.Address.Addr() && last.VRF == next.VRF
	switch {
	case last.Session == next.Session:
		return false
	case sameRouter && (last.Source != next.Source || last.Withheld != next.Withheld):
		return true
	case relabelled && last.Origin != next.Origin:
		return true
	}
	return last.Spec == next.Spec && last.Password == next.Password
}

// keepInstead gives the peer for old's router the old session. What needs no new session still applies.
func (r *Result) keepInstead(old model.Peer, losesBFD bool) {
	for i := range r.Peers {
		peer := &r.Peers[i]
		if peer.Address.Addr() != old.Address.Addr() {
			continue
		}
		if peer.VRF != old.VRF {
			peer.NextHops = old.NextHops
		}
		peer.Session = old.Session
		// BFD works over one hop only, and a router takes its end for a failure.
		if old.Multihop > 0 || losesBFD {
			peer.BFD = old.BFD
		}
	}
}

// keepBeside adds the session with a router that is no longer wanted. It is sent what its successor is.
func (r *Result) keepBeside(old, next model.Peer) {
	router := old.Address.Addr()
	nextHops := old.NextHops
	old.Export = next.Export
	old.NextHops = nextHops
	r.Peers = append(r.Peers, old)
	r.Routers = append(slices.Clip(r.Routers), router)
	if old.Spec.Interface != "" {
		r.UnnumberedLinks = slices.Clip(r.UnnumberedLinks)
		r.addUnnumberedLink(model.UnnumberedLink{Name: old.Spec.Interface, Origin: old.Origin})
	}
}
