package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// onSegment is a test with a VLAN that has no router. Its agents have the key, and no BGP peer.
type onSegment struct {
	test
	*lab.Segment
	// capture is the neighbour's.
	capture *lab.Capture
}

func beginLayer2(tt *testing.T, flags ...string) onSegment {
	tt.Helper()
	newTest(tt).installCRDs("addresspools", "advertisements")
	// The flag keeps out an agent from before the CRDs, which may take a while to notice them.
	s := newSegmentTest(beginSteered(tt, append(flags, "--layer2-timeout=500ms")...))
	s.advertiseLayer2("subnet", "{}")
	return s
}

func newSegmentTest(t test) onSegment {
	t.Helper()
	segment, err := dc.NewSegment()
	t.Must(err)
	t.Defer(segment.Remove)
	return onSegment{test: t, Segment: segment, capture: t.captureOn(segment.Neighbour, "eth0")}
}

func (t test) captureOn(host *lab.Host, link string) *lab.Capture {
	t.Helper()
	capture, err := host.Capture(link)
	t.Must(err)
	t.Defer(capture.Close)
	return capture
}

func (s onSegment) run(name string, subtest func(onSegment)) {
	s.Run(name, func(tt *testing.T) { subtest(onSegment{newTest(tt), s.Segment, s.capture}) })
}

// advertiseLayer2 selects the Services whose label layer2 is name.
func (t test) advertiseLayer2(name, layer2 string) {
	t.Helper()
	spec := fmt.Sprintf("serviceSelector: {matchLabels: {layer2: %s}}, layer2: %s", name, layer2)
	t.advertisement("layer2-"+name, spec)
}

func newLayer2Service(advertisement string, policy corev1.ServiceExternalTrafficPolicy) *corev1.Service {
	service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Labels = map[string]string{"layer2": advertisement}
	service.Spec.ExternalTrafficPolicy = policy
	return service
}

// nextSegmentVIP keeps tests off the addresses that earlier ones have left in the kernels' tables.
var nextSegmentVIP int

// vipInOrder returns a new VIP whose addresses both put node1 first, node2 second and node3 last.
func vipInOrder() lab.Addrs {
	for {
		nextSegmentVIP++
		vip := lab.SegmentVIP(nextSegmentVIP)
		inOrder := true
		for _, family := range lab.Families {
			score := func(node string) uint64 { return model.RendezvousScore(vip.Addr(family), node) }
			inOrder = inOrder && score("node1") > score("node2") && score("node2") > score("node3")
		}
		if inOrder {
			return vip
		}
	}
}

// ownedByFirst returns a Cluster Service that node1 answers for. Its pod is on node3.
func (s onSegment) ownedByFirst() balanced {
	s.Helper()
	lb := s.balance(newLayer2Service("subnet", cluster), vipInOrder(), s.Pod(dc.Nodes[2]).Ready())
	s.answeredBy(lb, dc.Nodes[0])
	return lb
}

// checkAnswers asks for a VIP in both families, and fails unless the answers name exactly these nodes.
func (s onSegment) checkAnswers(asker *lab.Capture, vip lab.Addrs, nodes ...*lab.Node) error {
	for _, family := range lab.Families {
		macs, err := asker.Solicit(vip.Addr(family))
		if err != nil {
			return err
		}
		var got []string
		for _, mac := range macs {
			name, err := s.NodeWithMAC(mac)
			if err != nil {
				return err
			}
			got = append(got, name)
		}
		if !slices.Equal(got, names(nodes)) {
			return fmt.Errorf("%s is answered for by %v, want %v", vip.Addr(family), got, names(nodes))
		}
	}
	return nil
}

// answeredBy waits until one node alone answers, and asserts that it then serves.
func (s onSegment) answeredBy(lb balanced, node *lab.Node) {
	s.Helper()
	s.Eventually(func() error { return s.checkAnswers(s.capture, lb.vip, node) })
	s.served(lb)
}

// movedTo waits until the neighbour's cache has a node, without having it ask. It asserts that the node then serves.
func (s onSegment) movedTo(lb balanced, node *lab.Node) {
	s.Helper()
	s.Eventually(func() error { return s.checkCached(lb.vip, node) })
	s.served(lb)
}

func (s onSegment) checkCached(vip lab.Addrs, node *lab.Node) error {
	for _, family := range lab.Families {
		name, err := s.CachedNode(vip.Addr(family))
		if err != nil {
			return err
		}
		if name != node.Name {
			return fmt.Errorf("the neighbour has %s at %s, want %s", vip.Addr(family), name, node.Name)
		}
	}
	return nil
}

func (s onSegment) served(lb balanced) {
	s.Helper()
	for _, family := range lab.Families {
		_, err := s.Neighbour.Ask(lab.TCP, lb.front(family))
		s.Must(err)
	}
}

// neverAskAgain leaves only announcements to change what the neighbour has cached.
func (s onSegment) neverAskAgain() {
	s.Helper()
	s.setNeighbourTimer("delay_first_probe_time", "3600")
}

func (s onSegment) setNeighbourTimer(name, value string) {
	s.Helper()
	for _, protocol := range []string{"ipv4", "ipv6"} {
		key := fmt.Sprintf("net.%s.neigh.eth0.%s", protocol, name)
		old, err := s.Neighbour.Sysctl(key)
		s.Must(err)
		s.Must(s.Neighbour.SetSysctl(key, value))
		s.Defer(func() error { return s.Neighbour.SetSysctl(key, old) })
	}
}

// unplug cuts a node off the segment until the end of the test. To the others that is its death.
func (s onSegment) unplug(node *lab.Node) {
	s.Helper()
	s.Must(s.SetPlugged(node, false))
	s.Defer(func() error { return s.SetPlugged(node, true) })
}

// onlyClaimedBy asserts that no frame since a time has put a VIP at another node.
func (s onSegment) onlyClaimedBy(vip lab.Addrs, node *lab.Node, since time.Time) {
	s.Helper()
	claims := slices.Concat(s.capture.Frames(lab.Announcement, since), s.capture.Frames(lab.Answer, since))
	for _, frame := range claims {
		if frame.Addr != vip.V4 && frame.Addr != vip.V6 {
			continue
		}
		name, err := s.NodeWithMAC(frame.MAC)
		s.Must(err)
		if name != node.Name {
			s.Fatalf("%s has moved to %s", frame.Addr, name)
		}
	}
}
