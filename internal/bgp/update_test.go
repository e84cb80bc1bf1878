package bgp

import (
	"net/netip"
	"testing"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/e2e/lab/mockrouter"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// FuzzUpdate reads any body without a panic, and finds the same routes once it has packed them itself.
func FuzzUpdate(f *testing.F) {
	for _, m := range append(mockrouter.MalformedUpdates(), mockrouter.Routes(routerASN, 0, 3)) {
		f.Add(m.Body())
	}
	for _, text := range []string{"0.0.0.0/0", "203.0.113.0/25", "2001:db8::/33", "2001:db8::1/128"} {
		prefix := netip.MustParsePrefix(text)
		f.Add(packWithdrawals(model.FamilyOf(prefix.Addr()), []netip.Prefix{prefix})[0].body())
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		update := newMessage(packet.BGP_MSG_UPDATE, body...)
		endOfRIB(update)
		hasIPv4RoutesByIPv6(update)
		for _, prefix := range append(advertisedBy(update), withdrawnBy(update)...) {
			if !prefix.IsValid() {
				continue
			}
			packed := packWithdrawals(model.FamilyOf(prefix.Addr()), []netip.Prefix{prefix})[0]
			expect.Equal(t, []netip.Prefix{prefix}, withdrawnBy(packed))
		}
	})
}
