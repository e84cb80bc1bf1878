package metallb

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/internal/api"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// What FRR does with MetalLB's two switches.
const (
	frrMultihop    = 255
	frrRestartTime = "120s"
)

// keepalivesPerHoldTime holds for Fairlead, and for MetalLB where only one of the two times is given.
const keepalivesPerHoldTime = 3

// linkName matches what Linux takes.
var linkName = regexp.MustCompile(`^[!-.0-9;-~]{1,15}$`)

func (c *converter) convertPeers() []Resource {
	taken := takenNames{}
	for _, from := range c.peers {
		taken[from.name] = true
	}
	pooled := c.pooledFamilies()
	secrets := c.passwordSecrets()
	c.peerNames = map[string][]string{}
	var all []Resource
	for _, from := range c.peers {
		spec := api.BGPPeerSpec{BFD: c.bfdFor(from), PasswordSecret: secrets[from.name]}
		from.convertLocation(from.spec, &spec)
		from.convertASNs(from.spec, &spec)
		from.convertTimers(from.spec, &spec)
		from.convertFamilies(from.spec, &spec, pooled)
		from.noteNodeSettings(from.spec)
		labels := from.carriedLabels(nil)
		// A node that two BGPPeers select for one router would report the second as invalid.
		alternatives, err := disjoint(from.alternatives("spec.nodeSelectors", from.spec.NodeSelectors))
		if err != nil {
			from.fail("spec.nodeSelectors", "%v", err)
		}
		for i, nodes := range alternatives {
			name := from.name
			if i > 0 {
				name = taken.take(name, "")
			}
			spec.NodeSelector = nodes.labelSelector()
			metadata := metav1.ObjectMeta{Name: name, Labels: labels}
			peer := &api.BGPPeer{TypeMeta: typeOf("BGPPeer"), ObjectMeta: metadata, Spec: spec}
			all = append(all, Resource{from.originOfPart(i, len(alternatives)), peer})
			c.peerNames[from.name] = append(c.peerNames[from.name], name)
		}
	}
	return all
}

func (s *source) convertLocation(in peerSpec, out *api.BGPPeerSpec) {
	switch {
	case (in.PeerAddress == "") == (in.Interface == ""):
		s.fail("spec", "give exactly one of peerAddress and interface")
	case in.Interface != "":
		out.Interface = s.link("spec.interface", in.Interface)
		s.ask("spec.interface", "unnumbered BGP needs NET_RAW; set the chart's agent.unnumberedBGP")
	default:
		router, err := model.ParseRouter(strings.TrimSpace(in.PeerAddress))
		if err != nil {
			s.fail("spec.peerAddress", "%v", err)
		} else if router.Zone() != "" {
			s.link("spec.peerAddress", router.Zone())
		}
		out.Address = router.String()
	}
	if in.VRF != "" {
		out.VRF = s.link("spec.vrf", in.VRF)
	}
	if in.PeerPort != model.DefaultBGPPort {
		out.Port = int(in.PeerPort)
	}
	if in.EBGPMultiHop {
		out.Multihop = frrMultihop
	}
}

func (s *source) link(field, name string) string {
	name = strings.TrimSpace(name)
	if !linkName.MatchString(name) {
		s.fail(field, "give a link's name, of at most 15 characters")
	}
	return name
}

func (s *source) convertASNs(in peerSpec, out *api.BGPPeerSpec) {
	if in.MyASN == 0 {
		s.fail("spec.myASN", "give the nodes' AS number")
	}
	// MetalLB's localASN replaces myASN in all that the router sees.
	out.LocalASN = int64(cmp.Or(in.LocalASN, in.MyASN))
	out.ASN = int64(in.PeerASN)
	if (in.PeerASN == 0) == (in.DynamicASN == "") {
		s.fail("spec", "give exactly one of peerASN and dynamicASN")
	}
	switch strings.ToLower(strings.TrimSpace(in.DynamicASN)) {
	case "external":
		out.DynamicASN = "External"
	case "internal":
		out.DynamicASN = "Internal"
	default:
		if in.DynamicASN != "" {
			s.fail("spec.dynamicASN", "give external or internal")
		}
	}
}

func (s *source) convertTimers(in peerSpec, out *api.BGPPeerSpec) {
	if in.EnableGracefulRestart {
		out.GracefulRestart = &api.GracefulRestart{Time: frrRestartTime}
	}
	if in.ConnectTime != "" {
		s.drop("spec.connectTime", "Fairlead dials again within 4 seconds")
	}
	field := "spec.holdTime"
	hold := s.duration(field, in.HoldTime)
	keepalive := s.duration("spec.keepaliveTime", in.KeepaliveTime)
	if in.HoldTime == "" && keepalive != 0 {
		field = "spec.keepaliveTime"
		hold = keepalivesPerHoldTime * keepalive
	}
	text := fmt.Sprintf("%ds", hold/time.Second)
	if _, err := model.ParseHoldTime(text); err == nil {
		out.HoldTime = text
	} else if in.HoldTime != "" || keepalive != 0 {
		s.drop(field, "Fairlead's hold time is from 3s to 65535s, so it has its default, 90s")
		hold = model.DefaultHoldTime
	}
	if keepalive != 0 && keepalive/time.Second != hold/keepalivesPerHoldTime/time.Second {
		s.drop("spec.keepaliveTime", "Fairlead sends keepalives at a third of the hold time")
	}
}

// duration returns 0 for a field that is absent.
func (s *source) duration(field, text string) time.Duration {
	if text == "" {
		return 0
	}
	duration, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil {
		s.fail(field, "give a time with its unit, as in 90s")
	}
	return duration
}

// pooledFamilies returns the families in which the pools have addresses.
func (c *converter) pooledFamilies() (has model.PerFamily[bool]) {
	for _, pool := range c.pools {
		for _, r := range parseAddresses(pool.spec.Addresses).Ranges {
			has[model.FamilyOf(r.From())] = true
		}
	}
	return has
}

// convertFamilies keeps a session to its own family, where Fairlead's default would send both.
func (s *source) convertFamilies(in peerSpec, out *api.BGPPeerSpec, pooled model.PerFamily[bool]) {
	router, err := netip.ParseAddr(out.Address)
	if err != nil || in.DualStackAddressFamily != nil && *in.DualStackAddressFamily {
		return
	}
	own := model.FamilyOf(router)
	out.Families = []string{own.String()}
	// A cluster that has the field fills it in, so only without it is MetalLB's version in doubt.
	inDoubt := in.DualStackAddressFamily == nil && !in.DisableMP
	for _, family := range model.Families {
		if family != own && pooled[family] && inDoubt {
			s.ask("spec.dualStackAddressFamily", "without it the router is sent no %s route, as since MetalLB 0.15; "+
				"if an older one sent it both families, remove families from the BGPPeer", family)
		}
	}
}

// noteNodeSettings names what Fairlead sets for a node and not for a peer.
func (s *source) noteNodeSettings(in peerSpec) {
	if in.RouterID != "" {
		s.drop("spec.routerID", "each node uses its own IPv4 address, unless its agent has --router-id")
	}
	if in.SourceAddress == "" {
		return
	}
	const field = "spec.sourceAddress"
	address, err := netip.ParseAddr(strings.TrimSpace(in.SourceAddress))
	if err != nil || address.Zone() != "" {
		s.fail(field, "give an IP address")
		return
	}
	s.drop(field, "Fairlead has one for all of a node's sessions; if the node's route to the router gives another, "+
		"annotate the Node with fairlead.io/source-address=%s", address)
}
