package bgp

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/linux/sockets"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// otherSpeakerRestartTime is how long a speaker that has gone is expected back.
	// It is BIRD's and FRR's default for a graceful restart, and so Calico's.
	otherSpeakerRestartTime = 2 * time.Minute
	// otherSpeakerInterval is how often one is looked for while our session is up.
	otherSpeakerInterval = 30 * time.Second
)

const (
	sessionRemedy = "give the node a second address in fairlead.io/source-address, or peer with that speaker; " +
		"--bgp-yield-to=none takes the session all the same"
	listenerRemedy = "if it has no session with this router, set --bgp-yield-to=session; " +
		"if it has, give the node a second address in fairlead.io/source-address, or peer with that speaker"
)

// otherSpeakerCheck keeps us from taking the session of another BGP speaker on the node, such as
// Calico's. A router has one session for each pair of addresses, and may give it to the newcomer.
// Only one goroutine at a time may use it.
type otherSpeakerCheck struct {
	yieldTo model.YieldTo
	list    func(ports ...uint16) ([]sockets.TCP, error)
	sockets *ownSockets
	record  *sessionRecord
	log     *zap.Logger

	last     sighting // the latest that held us back
	previous sighting // before the last attempt to dial
}

// sighting is what shows of another speaker at one time.
type sighting struct {
	at       time.Time
	source   netip.Addr     // of our session
	session  bool           // it has or dials one between our two addresses
	accepted netip.AddrPort // the router's end of that session, if the router dialled
	listener bool           // it would take one at our address
}

// objection says why the router must not be dialled now. It is empty if it may be.
func (c *otherSpeakerCheck) objection(peer model.Peer) string {
	seen := c.look(peer)
	router := peer.Address.Addr()
	// The kernel accepts a router's dial for any listener, which closes it at once if that is no neighbour of its own.
	unconfirmed := seen.accepted.IsValid() && seen.accepted != c.previous.accepted
	c.previous = seen
	switch {
	case seen.session:
		if !unconfirmed {
			c.last = seen
			c.record.remove(router)
		}
		return fmt.Sprintf("not dialled, as another BGP speaker on the node has the session from %s, "+
			"and would lose it; %s", seen.source, sessionRemedy)
	case seen.listener && !c.record.has(addressPair{seen.source, router}):
		c.last = seen
		return fmt.Sprintf("not dialled, as another BGP speaker on the node listens on port %d, "+
			"and the session from %s may be its own; %s", model.DefaultBGPPort, seen.source, listenerRemedy)
	case c.expectsBack(peer, seen.source):
		return fmt.Sprintf("not dialled for %s after another BGP speaker on the node was last seen, "+
			"as it may be restarting; if it has gone for good, wait or restart this agent", otherSpeakerRestartTime)
	}
	return ""
}

// expectsBack reports whether what held back a session from that source has only just gone.
func (c *otherSpeakerCheck) expectsBack(peer model.Peer, source netip.Addr) bool {
	stillCounts := c.last.session || !peer.SourceNamed
	return stillCounts && c.last.source == source && time.Since(c.last.at) < otherSpeakerRestartTime
}

// onUp notes that the session is ours, so that a mere listener does not keep us from dialling it again.
func (c *otherSpeakerCheck) onUp(peer model.Peer) {
	source, err := sourceOf(peer.Session)
	if err == nil {
		c.record.add(addressPair{source, peer.Address.Addr()})
	}
}

// warning says what threatens a session that is up. It is empty if nothing does.
func (c *otherSpeakerCheck) warning(peer model.Peer) string {
	seen := c.look(peer)
	if !seen.session && !seen.listener {
		return ""
	}
	return fmt.Sprintf("the session is up, but another BGP speaker on the node may want the one from %s, "+
		"and after a reboot it may not be dialled; %s", seen.source, listenerRemedy)
}

// look sees nothing that the settings tell us to ignore.
func (c *otherSpeakerCheck) look(peer model.Peer) sighting {
	if c.yieldTo == model.YieldToNone {
		return sighting{}
	}
	router := peer.Address.Addr().WithZone("")
	source, err := sourceOf(peer.Session)
	// With no route the dial fails too, and says so. A router on this node is the other speaker itself.
	if err != nil || router.IsLoopback() || router == source {
		return sighting{}
	}
	found, err := c.list(model.DefaultBGPPort, peer.Address.Port())
	if err != nil {
		c.log.Warn("Other BGP speakers on the node cannot be looked for", zap.Error(err))
	}
	seen := sighting{at: time.Now(), source: source}
	session := slices.IndexFunc(found, func(s sockets.TCP) bool {
		return s.IsLive() && s.Local.Addr() == source && s.Remote.Addr() == router && !c.sockets.has(s.Inode)
	})
	seen.session = session >= 0
	if seen.session && found[session].Remote.Port() != peer.Address.Port() {
		seen.accepted = found[session].Remote
	}
	// Speakers listen on every address, so a listener says nothing of one that was set aside for us.
	if c.yieldTo == model.YieldToListener && !peer.SourceNamed {
		ours := netip.AddrPortFrom(source, model.DefaultBGPPort)
		seen.listener = slices.ContainsFunc(found, func(s sockets.TCP) bool { return s.ListensAt(ours) })
	}
	return seen
}

// OtherSpeakers looks for them as a new agent would, and opens no session.
type OtherSpeakers struct {
	YieldTo model.YieldTo
	Log     *zap.Logger
}

// Objection says why a router would not be dialled. It is empty if it would be.
func (o OtherSpeakers) Objection(peer model.Peer) string {
	check := otherSpeakerCheck{
		yieldTo: o.YieldTo,
		list:    sockets.WithPort,
		sockets: &ownSockets{},
		record:  &sessionRecord{},
		log:     o.Log,
	}
	return check.objection(peer)
}

// ownSocket is the inode of a socket of ours, or 0 for none.
type ownSocket uint64

// ownSockets are those of all our sessions. Two links may have the same pair of link-local addresses.
type ownSockets struct{ inodes sync.Map }

func (o *ownSockets) add(fd int) ownSocket {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return 0
	}
	o.inodes.Store(ownSocket(stat.Ino), struct{}{})
	return ownSocket(stat.Ino)
}

func (o *ownSockets) remove(socket ownSocket) { o.inodes.Delete(socket) }

func (o *ownSockets) has(inode uint64) bool {
	_, ours := o.inodes.Load(ownSocket(inode))
	return ours
}
