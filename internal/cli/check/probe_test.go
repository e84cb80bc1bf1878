package check

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var usual = Options{
	AddressTypes: []model.NodeAddressType{model.NodeInternalIP, model.NodeHostName, model.NodeExternalIP},
	Timeout:      time.Minute,
}

func hostWith(addresses string) model.AddressedNode {
	host := model.AddressedNode{Node: &model.Node{Name: "node1"}}
	for field := range strings.FieldsSeq(addresses) {
		kind, address, _ := strings.Cut(field, "=")
		host.Addresses = append(host.Addresses, model.NodeStatusAddress{
			Type:    model.NodeAddressType(kind),
			Address: address,
		})
	}
	return host
}

func TestAddressFollowsTheOrderAndTheFamily(t *testing.T) {
	for addresses, want := range map[string]string{
		"ExternalIP=192.0.2.1 Hostname=h InternalIP=fd00::1 InternalIP=10.0.0.1": "10.0.0.1",
		"ExternalIP=192.0.2.1 Hostname=h InternalIP=fd00::1":                     "fd00::1",
		"ExternalIP=192.0.2.1 Hostname=h":                                        "h",
		"InternalDNS=d ExternalIP=192.0.2.1":                                     "192.0.2.1",
		"InternalDNS=d":                                                          "node1",
	} {
		if got := usual.address(hostWith(addresses), model.IPv4); got != want {
			t.Errorf("%s: got %s, want %s", addresses, got, want)
		}
	}
}

func TestOnlyTheExpectedAnswerAgrees(t *testing.T) {
	ready := model.Node{Name: "node1", Ready: true}
	drained := model.Node{Name: "node1", Ready: true, Drained: true}
	notReady := model.Node{Name: "node1"}
	shuttingDown := model.Node{Name: "node1", ShuttingDown: true}
	for _, c := range []struct {
		status, endpoints int
		service           string
		node              model.Node
		agrees            bool
	}{
		{200, 1, "web", ready, true},
		{503, 1, "web", drained, true},
		{200, 1, "web", drained, false},
		{503, 1, "web", ready, false},
		{200, 2, "web", ready, false},
		{200, 1, "other", ready, false},
		{200, 1, "web", notReady, true},
		{503, 1, "web", notReady, true},
		{503, 2, "web", notReady, false},
		{503, 1, "web", shuttingDown, true},
		{200, 1, "web", shuttingDown, false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, `{"service": {"name": %q}, "localEndpoints": %d}`, c.service, c.endpoints)
		}))
		t.Cleanup(server.Close)
		at := netip.MustParseAddrPort(server.Listener.Addr().String())
		var s Snapshot
		s.Nodes = []model.AddressedNode{hostWith("InternalIP=" + at.Addr().String())}
		s.Nodes[0].Node = &c.node
		s.Service = &model.Service{
			Name:           model.NamespacedName{Name: "web"},
			ClusterIPs:     []netip.Addr{netip.MustParseAddr("10.96.0.1")},
			Ports:          []model.Port{{Port: 80}},
			ExternalPolicy: model.PolicyLocal,
			HealthPort:     at.Port(),
		}
		s.Slices = []*model.Slice{{Ports: []model.SlicePort{{Port: 80}}, Endpoints: []model.Endpoint{
			model.NewEndpoint(netip.MustParseAddr("10.244.1.1"), model.EndpointState{Node: "node1", Ready: true}),
			model.NewEndpoint(netip.MustParseAddr("10.244.2.1"), model.EndpointState{Node: "node2", Ready: true}),
		}}}
		if got := Probe(t.Context(), s, usual); got.Agree != c.agrees || (got.Serving == 1) != (c.status == 200) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestANodeThatRefusesOrHangsWasReached(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Equal(t, nil, err)
	options := usual
	options.HealthzPort = netip.MustParseAddrPort(listener.Addr().String()).Port()
	options.Timeout = time.Second
	probe := func(address string) NodeResult {
		var s Snapshot
		s.Nodes = []model.AddressedNode{hostWith("InternalIP=" + address)}
		s.Service = &model.Service{}
		return Probe(t.Context(), s, options).Nodes[0]
	}
	hangs := probe("127.0.0.1")
	expect.Equal(t, nil, listener.Close())
	refuses, unusable := probe("127.0.0.1"), probe("%")
	expect.Equal(t, []bool{true, true, false}, []bool{hangs.reached, refuses.reached, unusable.reached})
	expect.Says(t, hangs.Reason, "no answer within")
	expect.Says(t, refuses.Reason, "connection refused")
}

func TestAReportStandsInForTheAgentsFlags(t *testing.T) {
	drained := model.Node{Name: "node1", Ready: true, Drained: true}
	cordoned := model.Node{Name: "node1", Ready: true, Cordoned: true}
	for _, c := range []struct {
		node   model.Node
		state  model.NodeState
		status int
	}{
		{drained, model.NodeState{Drained: true, SpeakerOnly: true}, http.StatusOK},
		{drained, model.NodeState{Drained: true}, http.StatusServiceUnavailable},
		{cordoned, model.NodeState{Drained: true}, http.StatusServiceUnavailable},
		{cordoned, model.NodeState{}, http.StatusOK},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
		}))
		t.Cleanup(server.Close)
		at := netip.MustParseAddrPort(server.Listener.Addr().String())
		options := usual
		options.HealthzPort = at.Port()

		check := checkOf(model.Outcome{Code: "cluster-endpoints", Layer2: true})
		check.Service.Proxied.HealthPort = 0
		check.Inspection.Hosts[0] = hostWith("InternalIP=" + at.Addr().String())
		check.Inspection.Hosts[0].Node = &c.node
		check.Inspection.Reports["node1"].NodeState = c.state
		check.Probe = func(ctx context.Context, s Snapshot) Probes { return Probe(ctx, s, options) }
		if got := check.Run(t.Context()); !got.Agree {
			t.Errorf("%+v: got %+v", c, got.Nodes)
		}
	}
}
