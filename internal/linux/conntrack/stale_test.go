package conntrack

import (
	"net/netip"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

var at = netip.MustParseAddrPort

func udp(text string) model.FrontendKey {
	return model.KeyOf(at(text), model.UDP)
}

func tcp(text string) model.FrontendKey {
	return model.KeyOf(at(text), model.TCP)
}

func TestStaleMatchesOnlyFlowsToBackendsThatDoNotStay(t *testing.T) {
	served := func(backends ...netip.AddrPort) Keep {
		return Keep{Backends: keeping(backends...).Backends, Bypassed: true}
	}
	stale := Stale{
		udp("10.96.0.1:53"): served(at("10.244.0.1:5353")),
		udp("[fd00::1]:53"): served(at("[fd01::1]:53")),
		udp("10.96.0.2:53"): served(),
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
		frontend := model.KeyOf(at(c.frontend), c.protocol)
		if got := stale.Includes(Flow{Frontend: frontend, Backend: at(c.replier)}); got != c.want {
			t.Errorf("%s: stale is %t, want %t", c.name, got, c.want)
		}
	}
}

func TestStaleConnections(t *testing.T) {
	const open = Answered | Assured
	var (
		vip         = at("203.0.113.1:80")
		ready       = at("10.244.0.1:8080")
		terminating = at("10.244.0.2:8080")
		elsewhere   = at("10.244.0.3:8080")
		unready     = at("10.244.0.4:8080")
		draining    = at("10.244.0.5:8080")
		gone        = at("10.244.0.6:8080")
	)
	usual := Keep{
		Backends: model.Backends{
			{Addr: model.Pack(ready), Role: model.RoleReady},
			{Addr: model.Pack(terminating), Role: model.RoleStandby},
			{Addr: model.Pack(elsewhere), Role: model.RoleOtherNode},
			{Addr: model.Pack(unready), Role: model.RoleNotReady},
		},
		Draining: []netip.Addr{draining.Addr()},
	}
	fresh := Keep{AllDraining: true, Bypassed: true}
	itself := Keep{Backends: model.Backends{{Addr: model.Pack(vip)}}, Bypassed: true}
	for _, c := range []struct {
		name    string
		keep    Keep
		backend netip.AddrPort
		status  Status
		want    bool
	}{
		{"a handshake with a Ready backend", usual, ready, DNAT, false},
		{"a handshake with a terminating one", usual, terminating, DNAT, false},
		{"a handshake with one out of scope", usual, elsewhere, DNAT, false},
		{"a handshake with one that does not serve", usual, unready, DNAT, true},
		{"a connection to one that does not serve", usual, unready, DNAT | open, false},
		{"a handshake with a draining one", usual, draining, DNAT, true},
		{"a handshake that a draining one has answered", usual, draining, DNAT | Answered, false},
		{"a connection to a draining one", usual, draining, DNAT | open, false},
		{"a connection to one that has gone", usual, gone, DNAT | open, true},
		{"the same, carried by IPVS", usual, gone, open, false},
		{"a connection to an unknown one, after a start", fresh, gone, DNAT | open, false},
		{"a handshake with an unknown one, after a start", fresh, gone, DNAT, true},
		{"a handshake older than its Service", fresh, vip, 0, true},
		{"one that was aborted", fresh, vip, Answered, true},
		{"a connection to the address's earlier owner", fresh, vip, open, false},
		{"a handshake with a backend at the frontend's address", itself, vip, 0, false},
		{"a connection to a frontend that has gone", Keep{}, ready, DNAT | open, true},
		{"a handshake with the address's next owner", Keep{}, vip, 0, false},
	} {
		for _, protocol := range []model.Protocol{model.TCP, model.SCTP} {
			key := model.KeyOf(vip, protocol)
			if got := (Stale{key: c.keep}).Includes(Flow{key, c.backend, c.status}); got != c.want {
				t.Errorf("%s, in %s: stale is %t, want %t", c.name, protocol, got, c.want)
			}
		}
	}
}

func TestDetourThatReachedNoBackendIsSweptWithItsTarget(t *testing.T) {
	target, nodePort := udp("10.96.0.1:53"), udp("10.0.1.11:30053")
	stale := Stale{target: {Bypassed: true}}
	for flow, want := range map[Flow]bool{
		{nodePort, target.AddrPort(), DNAT}:   true,
		{nodePort, target.AddrPort(), 0}:      false,
		{nodePort, at("10.244.0.1:53"), DNAT}: false,
	} {
		if got := stale.Includes(flow); got != want {
			t.Errorf("%+v: stale is %t, want %t", flow, got, want)
		}
	}
}
