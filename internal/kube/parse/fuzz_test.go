package parse

import (
	"net/netip"
	"slices"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func seed(f *testing.F) {
	for i, addr := range []string{
		"192.0.2.1",
		" 010.0.0.1 ",
		"::ffff:192.0.2.1",
		"fd00::1%eth0",
		"224.0.0.1",
		"0.0.0.0",
		"\xff",
	} {
		f.Add(addr, addr+"/24", int32(i*16384))
	}
	f.Add("FD00::1", "::ffff:10.0.0.0/104", int32(-1))
	f.Add("10.0.0.1", "OnlyLocal", int32(80))
}

// fitForKernel checks what the dataplane takes on trust.
func fitForKernel(t *testing.T, all []netip.Addr, ranges model.Prefixes, found []model.Issue) {
	t.Helper()
	for _, addr := range all {
		if !addr.IsGlobalUnicast() || addr.Is4In6() || addr.Zone() != "" {
			t.Errorf("let the address %s through", addr)
		}
	}
	for _, prefix := range ranges {
		if !prefix.IsValid() || prefix != prefix.Masked() {
			t.Errorf("let the range %s through", prefix)
		}
	}
	if len(found) > 1 || len(found) == 1 && (len(found[0].Message) > 2048 || !utf8.ValidString(found[0].Message)) {
		t.Errorf("%q is not fit for one Event", found)
	}
}

func FuzzService(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, addr, text string, port int32) {
		in := apiService()
		in.Spec.ClusterIPs = []string{"10.96.0.1", addr}
		in.Spec.ExternalIPs = []string{addr}
		in.Spec.LoadBalancerSourceRanges = []string{text}
		in.Spec.Ports = []corev1.ServicePort{{Port: port}}
		in.Annotations = map[string]string{}
		legacyNames := slices.Concat(legacyTolerateUnready, legacyExternalTraffic, legacyHealthPort)
		for _, name := range append(legacyNames, annotationScheduler) {
			in.Annotations[name] = text
		}
		got := legacy.Service(in)
		fitForKernel(t, slices.Concat(got.ClusterIPs, got.ExternalIPs), got.Sources.Ranges, got.Issues)
		if !got.Sources.Restricted {
			t.Errorf("the source range %q admits everybody", text)
		}
		if len(got.Ports) > 0 && (port == 0 || int32(got.Ports[0].Port) != port) {
			t.Errorf("port %d became %d", port, got.Ports[0].Port)
		}
	})
}

func FuzzSlice(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, addr, text string, port int32) {
		for _, kind := range []string{"IPv4", "IPv6", text} {
			in := apiSlice()
			in.AddressType = discoveryv1.AddressType(kind)
			in.Ports = []discoveryv1.EndpointPort{{Port: &port}}
			in.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{addr}}}
			got := Parser{}.Slice(in)
			var all []netip.Addr
			for _, e := range got.Endpoints {
				all = append(all, e.Addr)
				expect.Alike(t, kind, model.FamilyOf(e.Addr).String())
			}
			fitForKernel(t, all, nil, got.Issues)
			if len(got.Endpoints)+len(got.Ports) < 2 && len(got.Issues) == 0 {
				t.Errorf("a part of the %s slice was left out in silence", kind)
			}
		}
	})
}

func FuzzNode(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, addr, cidr string, _ int32) {
		got := Parser{}.Node(&corev1.Node{
			Spec:   corev1.NodeSpec{PodCIDRs: []string{cidr}},
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: addr}}},
		})
		fitForKernel(t, got.Addrs, got.PodCIDRs, nil)
	})
}
