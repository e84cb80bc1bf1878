package handover

import (
	"maps"
	"net/netip"

	"github.com/fairlead-lb/fairlead/internal/bfd"
	"github.com/fairlead-lb/fairlead/internal/bgp"
)

// version is the newest protocol that this build speaks. Each side names its newest in its first message, and both
// then speak the older. A field or a kind that the other side may ignore needs no new version.
const version = 1

// kind is what a message says.
type kind string

// From the agent that takes over, in this order.
const (
	askLock       kind = "ask-lock"
	askSessions   kind = "ask-sessions"
	haveSessions  kind = "have-sessions"
	askListeners  kind = "ask-listeners"
	haveListeners kind = "have-listeners"
	// giveUp may come in place of any but the first.
	giveUp kind = "give-up"
)

// From the agent in charge. It answers each request with some items, each with one descriptor, and then endOfItems.
const (
	lockItem        kind = "lock"
	bgpSessionItem  kind = "bgp-session"
	bfdSessionItem  kind = "bfd-session"
	bfdListenerItem kind = "bfd-listener"
	listenerItem    kind = "listener"
	endOfItems      kind = "end"

	// stayInReserve turns down askLock from the Pod that the node was taken over from.
	stayInReserve kind = "stay-in-reserve"
	// invite asks an agent in reserve to take over.
	invite kind = "invite"
)

// message is all that is sent. Its kind says which other fields are set.
type message struct {
	Kind    kind   `json:"kind"`
	Version int    `json:"version,omitempty"`
	Pod     string `json:"pod,omitempty"`

	// Standing and Ports end the lock's items.
	Standing Standing `json:"standing,omitzero"`
	Ports    []uint16 `json:"ports,omitempty"`

	BGP     *bgp.PassedSession `json:"bgp,omitempty"`
	BFD     *bfd.PassedSession `json:"bfd,omitempty"`
	Address string             `json:"address,omitempty"` // of a listener
	Reason  string             `json:"reason,omitempty"`  // for giving up
}

// Standing is how well an agent serves. The next one must do as well, and need do no better.
type Standing struct {
	// Rules says that its rules are in force, over a first full write.
	Rules bool `json:"rules"`
	// AllFrontends says that this left none unserved.
	AllFrontends bool `json:"allFrontends"`
	// Ready says that its Pod is.
	Ready bool `json:"ready,omitempty"`
	// Routers has the AS number of each with which a session is up.
	Routers map[netip.Addr]uint32 `json:"routers"`
}

// orBetter returns the better of both in each respect.
func (s Standing) orBetter(other Standing) Standing {
	routers := map[netip.Addr]uint32{}
	maps.Copy(routers, other.Routers)
	maps.Copy(routers, s.Routers)
	return Standing{
		Rules:        s.Rules || other.Rules,
		AllFrontends: s.AllFrontends || other.AllFrontends,
		Ready:        s.Ready || other.Ready,
		Routers:      routers,
	}
}
