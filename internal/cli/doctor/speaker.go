package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/linux/sockets"
	"github.com/fairlead-lb/fairlead/internal/model"
)

const otherSpeakerCheck = "other BGP speaker"

func checkOtherSpeaker(opts Options) Finding {
	found, err := sockets.WithPort(model.DefaultBGPPort)
	if err != nil {
		return warning(otherSpeakerCheck, err.Error(), "look for one with ss -tanp")
	}
	return describeOtherSpeaker(found, opts.AgentRouters)
}

// describeOtherSpeaker takes one session with each of the agent's routers for the agent's own.
func describeOtherSpeaker(found []sockets.TCP, agentRouters []netip.Addr) Finding {
	var own []netip.Addr
	for _, router := range agentRouters {
		own = append(own, router.WithZone(""))
	}
	var signs, peers []string
	for _, socket := range found {
		remote := socket.Remote.Addr()
		ownAt := slices.Index(own, remote)
		switch {
		case socket.State == sockets.Listening:
			signs = append(signs, "listens on "+socket.Local.String())
		case socket.State != sockets.Established || remote == socket.Local.Addr():
		case ownAt >= 0 && socket.Remote.Port() == model.DefaultBGPPort:
			own = slices.Delete(own, ownAt, ownAt+1)
		default:
			peers = append(peers, remote.String())
		}
	}
	if len(peers) > 0 {
		signs = append(signs, "has sessions with "+summarize(peers))
	}
	if len(signs) == 0 {
		return passed(otherSpeakerCheck, "none listens on port 179 or has a session there")
	}
	return warning(otherSpeakerCheck, "one "+strings.Join(signs, ", and "),
		"by default the agent does not dial a router whose session may be that speaker's; peer with that speaker, "+
			"name a second address in fairlead.io/source-address, or see --bgp-yield-to")
}

// summarize keeps a full mesh to one line.
func summarize(peers []string) string {
	const shown = 4
	slices.Sort(peers)
	peers = slices.Compact(peers)
	if len(peers) <= shown {
		return strings.Join(peers, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(peers[:shown], ", "), len(peers)-shown)
}
