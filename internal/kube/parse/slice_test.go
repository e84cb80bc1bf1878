package parse

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func apiSlice() *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop",
			Name:      "web-1",
			Labels:    map[string]string{"kubernetes.io/service-name": "web"},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
}

func TestSliceWithoutAServiceIsLeftOut(t *testing.T) {
	in := apiSlice()
	in.Labels = nil
	expect.Alike(t, nil, Parser{}.Slice(in))
}

func TestSlice(t *testing.T) {
	ready := func(addr string) []model.Endpoint {
		return []model.Endpoint{model.NewEndpoint(addrs(addr)[0], model.EndpointState{Ready: true, Serving: true})}
	}
	hinted := []model.Endpoint{model.NewEndpoint(addrs("10.244.0.1")[0], model.EndpointState{
		Node: "a", Hints: model.Hints{Nodes: "b,", Zones: "east,"}, Ready: true, Serving: true,
	})}
	for _, c := range []struct {
		name, yaml string
		want       model.Slice
		issue      []string
	}{
		{"only the first address counts", `endpoints: [{addresses: [10.244.0.1, 10.244.0.2]}]`,
			model.Slice{Endpoints: ready("10.244.0.1")}, nil},
		{"IPv6 may be padded and in capitals", `{addressType: IPv6, endpoints: [{addresses: [" FD00::A "]}]}`,
			model.Slice{Family: model.IPv6, Endpoints: ready("fd00::a")}, nil},
		{"the node and the hints are kept",
			`endpoints: [{addresses: [10.244.0.1], nodeName: a,
				hints: {forNodes: [{name: b}], forZones: [{name: east}]}}]`,
			model.Slice{Endpoints: hinted}, nil},
		{"ports default to unnamed TCP", `ports: [{port: 80}, {name: dns, port: 53, protocol: UDP}]`,
			model.Slice{
				Ports: []model.SlicePort{{Protocol: model.TCP, Port: 80}, {Name: "dns", Protocol: model.UDP, Port: 53}},
			}, nil},
		{"bad ports cost no other port", `ports: [{name: all}, {port: 80}, {port: 81, protocol: QUIC}]`,
			model.Slice{Ports: []model.SlicePort{{Protocol: model.TCP, Port: 80}}},
			[]string{"ports[0]", "ports[2]", "1 to 65535"}},
		{"bad endpoints cost no other endpoint",
			`endpoints: [{addresses: []}, {addresses: ["fd00::a"]},
				{addresses: [10.244.0.1]}, {addresses: [127.0.0.1]}]`,
			model.Slice{Endpoints: ready("10.244.0.1")},
			[]string{"endpoints[0].addresses[0]", "endpoints[1]", "endpoints[3]", "give a unicast IPv4 address"}},
		{"a slice of names is skipped whole",
			`{addressType: FQDN, ports: [{port: 80}], endpoints: [{addresses: [10.244.0.1]}]}`,
			model.Slice{}, []string{"EndpointSlice web-1", "addressType", "use IPv4 or IPv6"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := Parser{}.Slice(overlay(t, apiSlice(), c.yaml))
			oneIssue(t, got.Issues, model.InvalidEndpointSlice, c.issue...)
			c.want.Name = named("web-1")
			c.want.Service = web
			c.want.Issues = got.Issues
			expect.Alike(t, c.want, *got)
		})
	}
}

func TestUnsetConditionsFollowFromTheOthers(t *testing.T) {
	type state struct{ Ready, Serving bool }
	for conditions, want := range map[string]state{
		`{}`:                                {true, true},
		`{ready: false}`:                    {false, false},
		`{ready: false, terminating: true}`: {false, true},
		`{ready: false, serving: true}`:     {false, true},
		`{ready: true, serving: false}`:     {true, false},
		`{ready: false, serving: false, terminating: true}`: {false, false},
	} {
		t.Run(conditions, func(t *testing.T) {
			in := overlay(t, apiSlice(), `endpoints: [{addresses: [10.244.0.1], conditions: `+conditions+`}]`)
			got := Parser{}.Slice(in).Endpoints[0].State()
			expect.Alike(t, want, state{got.Ready, got.Serving})
		})
	}
}
