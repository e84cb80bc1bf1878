package conntrack

import (
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var at = netip.MustParseAddrPort

func udp(text string) model.FrontendKey {
	return model.FrontendKey{AddrPort: at(text), Protocol: model.UDP}
}

func TestStaleMatchesOnlyFlowsToBackendsThatDoNotStay(t *testing.T) {
	stale := Stale{
		udp("10.96.0.1:53"): {at("10.244.0.1:5353")},
		udp("[fd00::1]:53"): {at("[fd01::1]:53")},
		udp("10.96.0.2:53"): nil,
	}
	for _, c := range []struct {
		name              string
		protocol          model.Protocol
		frontend, replier string
		want              bool
	}{
		{"a backend that stays", model.UDP, "10.96.0.1:53", "10.244.0.1:5353", false},
		{"a backend that has gone", model.UDP, "10.96.0.1:53", "10.244.0.2:5353", true},
		{"a backend's old port", model.UDP, "10.96.0.1:53", "10.244.0.1:53", true},
		{"a flow older than its Service", model.UDP, "10.96.0.1:53", "10.96.0.1:53", true},
		{"a frontend with no backend left", model.UDP, "10.96.0.2:53", "10.244.0.1:5353", true},
		{"TCP to the same port", model.TCP, "10.96.0.1:53", "10.244.0.2:5353", false},
		{"another port", model.UDP, "10.96.0.1:54", "10.244.0.2:5353", false},
		{"another address", model.UDP, "10.96.0.3:53", "10.244.0.2:5353", false},
		{"an IPv6 backend that stays", model.UDP, "[fd00::1]:53", "[fd01::1]:53", false},
		{"an IPv6 backend that has gone", model.UDP, "[fd00::1]:53", "[fd01::2]:53", true},
	} {
		frontend := model.FrontendKey{AddrPort: at(c.frontend), Protocol: c.protocol}
		if got := stale.includes(flow{frontend, at(c.replier)}); got != c.want {
			t.Errorf("%s: stale is %t, want %t", c.name, got, c.want)
		}
	}
}
