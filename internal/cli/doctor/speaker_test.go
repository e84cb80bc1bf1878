package doctor

import (
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/linux/sockets"
)

func TestAgentsOwnSessionIsNoOtherSpeaker(t *testing.T) {
	at := netip.MustParseAddrPort
	session := sockets.TCP{State: sockets.Established, Local: at("10.0.1.11:40000"), Remote: at("10.0.1.1:179")}
	listener := sockets.TCP{State: sockets.Listening, Local: at("0.0.0.0:179")}
	routers := []netip.Addr{session.Remote.Addr()}

	expect.Equal(t, OK, describeOtherSpeaker([]sockets.TCP{session}, routers).Level)
	expect.Equal(t, Warn, describeOtherSpeaker([]sockets.TCP{session}, nil).Level)
	expect.Equal(t, "one listens on 0.0.0.0:179, and has sessions with 10.0.1.1",
		describeOtherSpeaker([]sockets.TCP{listener, session, session}, routers).Detail)
}
