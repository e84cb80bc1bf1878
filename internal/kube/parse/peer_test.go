package parse

import (
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestPeerHasDefaultsAndForgivesSpacesAndCase(t *testing.T) {
	got := Parser{}.Peer(overlay(t, &api.BGPPeer{}, `spec: {address: " FD00::1 ", asn: 4200000000,
		passwordSecret: {name: " Tor ", key: " "}, gracefulRestart: {}, bfd: {}, ttlSecurity: true, families: [ipv6],
		communities: [" NO_EXPORT", "1:2", "1:2:70000"], prefixes: ["192.0.2.9/24 "]}`))
	expect.Alike(t, &model.PeerSpec{
		Origin:      model.Object{Kind: model.PeerObject},
		Address:     netip.MustParseAddr("fd00::1"),
		Port:        179,
		ASN:         4200000000,
		Secret:      model.SecretKey{Name: "tor", Key: "password"},
		HoldTime:    90 * time.Second,
		RestartTime: 90 * time.Second,
		BFD:         model.BFDTimers{Interval: 300 * time.Millisecond, Multiplier: 3},
		TTLSecurity: true,
		Families:    model.PerFamily[bool]{false, true},
		Communities: []model.Community{
			{Parts: [3]uint32{65535, 65281}},
			{Parts: [3]uint32{1, 2}},
			{Large: true, Parts: [3]uint32{1, 2, 70000}},
		},
		Prefixes: prefixes("192.0.2.0/24"),
	}, got)
}

func TestBadPeerNamesTheFieldAndTheRemedy(t *testing.T) {
	for spec, words := range map[string][]string{
		`address: "10.0.1.1:179"`:                 {"spec.address", "without a port"},
		`address: "fe80::1"`:                      {"spec.address", "fe80::1%eth0"},
		`interface: eth0`:                         {"exactly one of"},
		`asn: 4294967296`:                         {"spec.asn", "4294967295"},
		`dynamicASN: external`:                    {"exactly one of asn and dynamicASN"},
		`asn: 0, dynamicASN: any`:                 {"spec.dynamicASN", "External or Internal"},
		`vrf: "red blue"`:                         {"spec.vrf", "one link"},
		`passwordSecret: {name: " "}`:             {"spec.passwordSecret.name", "give a Secret's name"},
		`port: 65536`:                             {"spec.port", "65535"},
		`holdTime: 2s`:                            {"spec.holdTime", "from 3s"},
		`gracefulRestart: {time: 2h}`:             {"spec.gracefulRestart.time", "4095s"},
		`bfd: {}, multihop: 2`:                    {"spec.bfd", "one hop"},
		`communities: ["70000:1"]`:                {"spec.communities", `"70000:1"`, "up to 65535"},
		`prefixes: [10.0.0.0]`:                    {"spec.prefixes[0]", "give a CIDR"},
		`nodeSelector: {matchLabels: {"a b": c}}`: {"spec.nodeSelector"},
	} {
		peer := overlay(t, &api.BGPPeer{Spec: api.BGPPeerSpec{Address: "10.0.1.1", ASN: 1}}, "spec: {"+spec+"}")
		oneIssue(t, Parser{}.Peer(peer).Issues, model.InvalidPeer, words...)
	}
}

func TestSecretKeepsOnlyWhatCanBeAPassword(t *testing.T) {
	got := Parser{}.Secret(&corev1.Secret{
		Data: map[string][]byte{"saved": []byte("\ufeffa b\r\n"), "lines": []byte("a\nb"), "long": make([]byte, 81)},
	})
	expect.Alike(t, &model.Secret{"saved": model.NewPassword("a b")}, got)
}

func TestRouteAnnotations(t *testing.T) {
	parse := func(annotations string) *model.Service {
		return Parser{}.Service(overlay(t, &corev1.Service{},
			"{spec: {clusterIP: 10.96.0.1}, metadata: {annotations: {"+annotations+"}}}"))
	}
	got := parse(`fairlead.io/advertise: "False", fairlead.io/communities: "1:2 3:4,1:2", fairlead.io/med: "0",
		fairlead.io/local-preference: " 200", fairlead.io/as-path-prepend: "10"`)
	expect.Alike(t, model.Attributes{
		Communities: []model.Community{{Parts: [3]uint32{1, 2}}, {Parts: [3]uint32{3, 4}}},
		MED:         model.Some[uint32](0), LocalPreference: model.Some[uint32](200), Prepend: 10,
	}, got.RouteAttributes())
	expect.Alike(t, model.AdvertiseDeclined, got.AdvertiseRequests[model.LoadBalancerIP])

	got = parse(`fairlead.io/communities: "1:2,x", fairlead.io/med: "-1", fairlead.io/as-path-prepend: "11"`)
	expect.Alike(t, model.Attributes{}, got.RouteAttributes())
	oneIssue(t, got.Issues, model.InvalidService, `for "x"`, "fairlead.io/med", "0 to 10")
}

func TestMisspeltAnnotationIsNamed(t *testing.T) {
	service := overlay(t, &corev1.Service{}, `{spec: {clusterIP: 10.96.0.1},
		metadata: {annotations: {fairlead.io/local-pref: "1", fairlead.io/sharing-key: k, example.com/other: x}}}`)
	issues := Parser{}.Service(service).Issues
	oneIssue(t, issues, model.InvalidService, "spelling")
	expect.Alike(t, `metadata.annotations: "fairlead.io/local-pref" is not one of Fairlead's, `+
		`and is ignored; check its spelling`, issues[0].Message)
}
