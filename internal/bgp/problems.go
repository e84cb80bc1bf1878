package bgp

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// bfdUpTimeout is how long BFD may stay down beside a session that is up.
const bfdUpTimeout = 10 * time.Second

const closedByRouter = "the router accepts the connection and closes it; " +
	"check that it has this node's address as a neighbour, and that no other speaker on the node holds that session"

// stalledOpen names TTL security since a router may apply it, or its own TTL, only after it has accepted.
const stalledOpen = "the router accepts the connection, and the session does not come up; " +
	"check that both ends have TTL security or neither, and that it is BGP that listens on that port"

func explainDialError(session model.Session, err error) string {
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Sprintf("nothing listens on port %d; check the port, and that BGP runs on the router",
			session.Address.Port())
	case !isNetErr || !netErr.Timeout():
		return fmt.Sprintf("%v; check the router's address, the route to it, "+
			"and the Node's fairlead.io/source-address", describeSocketError(err))
	case session.TTLSecurity:
		return "the router does not answer, or not with the TTL that TTL security asks for; " +
			"check that it has TTL security too, and then any password, its address and any firewall"
	case session.Password != model.Password{}:
		return "the router does not answer, most likely as the password is wrong or it expects none; " +
			"put the router's password in the BGPPeer's passwordSecret (or in --peer-router-passwords-file), " +
			"and if it is there already, check the router's address and any firewall"
	}
	return "the router does not answer; check its address, any firewall, " +
		"and whether it expects a password or TTL security"
}

// explainFailedOpen says why a connection ended before its session was up,
// and whether that is certain to be a mistake rather than a router that restarts.
func explainFailedOpen(session model.Session, cause error) (why string, certain bool) {
	ours, weRefused := errors.AsType[*notification](cause)
	theirs, routerRefused := errors.AsType[*routerNotification](cause)
	switch {
	case weRefused && ours.errorCode == badPeerAS:
		return fmt.Sprintf("the router has another AS number (%s); set the BGPPeer's spec.asn "+
			"(or --peer-router-asns) to the router's number", ours.why), true
	case weRefused && ours.code == packet.BGP_ERROR_OPEN_MESSAGE_ERROR:
		return fmt.Sprintf("the router's OPEN is not acceptable (%s); correct the router", ours.why), true
	case routerRefused && theirs.errorCode == badPeerAS:
		return fmt.Sprintf("the router refuses our OPEN, as it expects another AS number than %d; check its "+
			"neighbour entry against localASN, --cluster-asn and the Node's fairlead.io/asn", session.LocalASN), true
	case errors.Is(cause, errRouterSilent), errors.Is(cause, errNotAcknowledged):
		return stalledOpen, true
	case errors.Is(cause, errRouterClosed):
		return closedByRouter, false
	}
	refusedOpen := routerRefused && theirs.code == packet.BGP_ERROR_OPEN_MESSAGE_ERROR
	return cause.Error() + "; check the router's log, and its neighbour entry for this node", refusedOpen
}

// explainBFD says why BFD does not protect the session, since the operator counts on it. It is empty if all is well.
func explainBFD(bgp sessionState, bfd bfdStatus) string {
	if bfd.openErr != nil {
		return bfd.openErr.Error() + "; stop the other BFD program on the node, or turn BFD off for this peer"
	}
	bgpLongUp := bgp.up && time.Since(bgp.since) > bfdUpTimeout
	bfdLongDown := !bfd.downSince.IsZero() && time.Since(bfd.downSince) > bfdUpTimeout
	if bgpLongUp && bfdLongDown {
		return "BGP is up but BFD is not, so only the hold timer would notice a failure; " +
			"turn BFD on at the router, and let UDP port 3784 through"
	}
	return ""
}
