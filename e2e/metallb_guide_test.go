package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/manual"
)

const torPassword = "the rack's password"

// metalLBSetUp sends public to BIRD as one /24, and internal to FRR. It answers for vlan, and keeps spare back.
const metalLBSetUp = `apiVersion: v1
kind: Secret
metadata: {name: tor, namespace: metallb-system}
type: kubernetes.io/basic-auth
stringData: {password: "` + torPassword + `"}
---
apiVersion: metallb.io/v1beta2
kind: BGPPeer
metadata: {name: tor, namespace: metallb-system}
spec: {myASN: 64512, peerASN: 65000, peerAddress: 10.0.1.1, holdTime: 30s, passwordSecret: {name: tor}}
---
` + secondPeer + `}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: public, namespace: metallb-system}
spec: {addresses: [203.0.113.0/24], avoidBuggyIPs: true}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: internal, namespace: metallb-system, labels: {scope: site}}
spec:
  addresses: [198.19.0.1-198.19.0.9]
  serviceAllocation: {serviceSelectors: [{matchLabels: {tier: db}}, {matchLabels: {team: ops}}]}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: vlan, namespace: metallb-system}
spec: {addresses: [172.20.31.0/28, "fd00:20::1f00/124"], autoAssign: false}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: spare, namespace: metallb-system}
spec: {addresses: [198.19.1.0/28], autoAssign: false}
---
apiVersion: metallb.io/v1beta1
kind: Community
metadata: {name: aliases, namespace: metallb-system}
spec: {communities: [{name: customers, value: "65000:100"}]}
---
apiVersion: metallb.io/v1beta1
kind: BGPAdvertisement
metadata: {name: public, namespace: metallb-system}
spec: {ipAddressPools: [public], peers: [tor], communities: [customers], aggregationLength: 24}
---
apiVersion: metallb.io/v1beta1
kind: BGPAdvertisement
metadata: {name: internal, namespace: metallb-system}
spec: {ipAddressPoolSelectors: [{matchLabels: {scope: site}}], peers: [tor2], communities: ["65001:200"]}
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: vlan, namespace: metallb-system}
spec: {ipAddressPools: [vlan], interfaces: [eth1]}`

// secondPeer lacks its last brace, so that it can be given a BFD profile.
const secondPeer = `apiVersion: metallb.io/v1beta2
kind: BGPPeer
metadata: {name: tor2, namespace: metallb-system}
spec: {myASN: 64512, peerASN: 65001, peerAddress: 10.0.1.2`

const bfdProfile = `apiVersion: metallb.io/v1beta1
kind: BFDProfile
metadata: {name: patient, namespace: metallb-system}
spec: {receiveInterval: 700, transmitInterval: 700, detectMultiplier: 20, passiveMode: true}`

// metalLBGuide is somebody who types the commands of docs/tasks/from-metallb.md.
type metalLBGuide struct {
	test
	rack    *lab.Rack
	segment onSegment
	kubelet *guideKubelet
	dir     string
	pod     *lab.Pod

	// public, internal, vlan and spare each have an address from the pool of that name.
	public, internal, vlan, spare balanced
	// addresses has what each Service was first given.
	addresses map[*corev1.Service][]netip.Addr
}

// TestLongMetalLBGuide goes from the real MetalLB to the end of the guide, and all the way back.
func TestLongMetalLBGuide(tt *testing.T) {
	g := beginWithMetalLB(tt)
	g.announcedBy(nil)

	// The speakers refuse BFD, and go on as they were.
	g.applyToMetalLB(bfdProfile + "\n---\n" + secondPeer + ", bfdProfile: patient}")
	report := g.follow("1. Import", 0)
	copySecret := g.block("3. Install Fairlead", "sh", 1)
	if report != g.block("1. Import", "console", 0) || !strings.Contains(report, copySecret) {
		g.Errorf("the guide does not show what the import says:\n%s", report)
	}

	g.follow("2. Prepare MetalLB", 0)
	// This edit needs the webhook.
	g.applyToMetalLB(secondPeer + "}")
	g.Must(dc.Cluster.Delete(g.Context(), bfdProfile))
	waiting := g.newService(map[string]string{"team": "ops"}, nil)
	g.announcedBy(nil)
	g.holds(waiting)

	g.follow("3. Install Fairlead", 0)
	g.follow("3. Install Fairlead", 1)
	g.fromPool(waiting, "198.19.0.0/28")
	g.announcedBy(nil)

	for i, node := range dc.Nodes {
		g.followFor(node, "4. Move each node", 0)
		g.announcedBy(dc.Nodes[:i+1])
	}
	g.shows(fabric{g.test, g.rack}.frr("bfdd", "show bfd peer 10.0.1.11"),
		"Status: up", "Remote timers: Detect-multiplier: 20 Receive interval: 700ms")

	g.follow("5. Remove MetalLB", 0)
	g.fromPool(g.newService(nil, map[string]string{"metallb.universe.tf/loadBalancerIPs": "203.0.113.77"}),
		"203.0.113.77/32")
	g.announcedBy(dc.Nodes)
	g.run("fairlead import metallb metallb.yaml | kubectl apply --dry-run=server -f -")

	_, upgrade, _ := strings.Cut(g.block("5. Remove MetalLB", "sh", 0), "\n")
	g.run(strings.Replace(upgrade, "=null", "=fairlead", 1))
	for i, node := range dc.Nodes {
		g.followFor(node, "The way back", 0)
		g.announcedBy(dc.Nodes[i+1:])
	}
	g.follow("The way back", 1)
	g.fromPool(g.newService(nil, nil), "203.0.113.0/24")
	g.announcedBy(nil)
}

func beginWithMetalLB(tt *testing.T) *metalLBGuide {
	t := newTest(tt)
	g := &metalLBGuide{test: t, dir: tt.TempDir(), addresses: map[*corev1.Service][]netip.Addr{}}
	manifests, err := filepath.Abs("../manifests")
	t.Must(err)
	t.Must(os.Symlink(manifests, filepath.Join(g.dir, "manifests")))
	t.Must(os.Symlink(lab.Binary(), filepath.Join(g.dir, "fairlead")))

	g.rack, err = dc.SecondRack()
	t.Must(err)
	t.hideSecondRack()
	fabric{t, g.rack}.frrSessions("neighbor nodes bfd")
	t.Defer(func() error { return g.rack.Router.Configure("") })
	t.Must(dc.Router.Configure(lab.RouterConfig{SessionOptions: fmt.Sprintf("password %q;", torPassword)}))
	t.Defer(func() error { return dc.Router.Configure(lab.RouterConfig{}) })
	g.segment = newSegmentTest(t)
	g.pod = t.Pod(dc.Nodes[2])

	g.kubelet = t.replaceFairleadWithMetalLB()
	g.applyToMetalLB(metalLBSetUp)
	t.Defer(func() error {
		return dc.Cluster.Delete(context.Background(),
			`{apiVersion: v1, kind: Secret, metadata: {name: tor, namespace: fairlead-system}}`)
	})
	g.public = g.fromPool(g.newService(nil, nil), "203.0.113.0/24")
	g.internal = g.fromPool(g.newService(map[string]string{"tier": "db"}, nil), "198.19.0.0/28")
	g.spare = g.fromPool(g.newService(nil, map[string]string{"metallb.io/address-pool": "spare"}), "198.19.1.0/28")
	dualStack := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	dualStack.Annotations = map[string]string{"metallb.universe.tf/address-pool": "vlan"}
	g.vlan = g.fromPool(t.Service(dualStack, g.pod.Ready()), "172.20.31.0/28")
	return g
}

// applyToMetalLB passes its webhook. The resources go with its CRDs.
func (g *metalLBGuide) applyToMetalLB(text string) {
	g.Helper()
	_, err := dc.Cluster.Apply(g.Context(), text)
	g.Must(err)
}

// newService makes one of IPv4 alone, since MetalLB's native mode advertises no more.
func (g *metalLBGuide) newService(labels, annotations map[string]string) *corev1.Service {
	g.Helper()
	service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Labels = labels
	service.Annotations = annotations
	service.Spec.IPFamilyPolicy = nil
	return g.Service(service, g.pod.Ready())
}

// fromPool waits until a Service has its addresses, and asserts where the IPv4 one lies.
func (g *metalLBGuide) fromPool(service *corev1.Service, pool string) balanced {
	g.Helper()
	vip, err := dc.Cluster.WaitIngress(g.Context(), slowStart, service)
	g.Must(err)
	if !netip.MustParsePrefix(pool).Contains(vip.V4) {
		g.Fatalf("%s has %s, want an address in %s", service.Name, vip.V4, pool)
	}
	g.addresses[service] = lab.Ingress(service)
	return balanced{service, vip}
}

func (g *metalLBGuide) block(heading, language string, index int) string {
	g.Helper()
	return manual.Root("..").Blocks(g.T, "docs/tasks/from-metallb.md", "## "+heading, language)[index]
}

func (g *metalLBGuide) follow(heading string, block int) (output string) {
	g.Helper()
	return g.run(g.block(heading, "sh", block))
}

func (g *metalLBGuide) followFor(node *lab.Node, heading string, block int) {
	g.Helper()
	g.run(strings.ReplaceAll(g.block(heading, "sh", block), "node1", node.Name))
}

// run types commands, and after each lets the kubelet act. A line that is indented goes on with the one before.
func (g *metalLBGuide) run(script string) (output string) {
	g.Helper()
	for command := range strings.Lines(strings.NewReplacer("\\\n ", "", "\n ", " ").Replace(script)) {
		if strings.Contains(command, "rollout status") {
			continue // no controller manager writes that
		}
		g.Log("$", strings.TrimSpace(command))
		output += g.shell(dc.Balancer, fmt.Sprintf("cd %s; export HOME=$PWD PATH=$PWD:$PATH KUBECONFIG=%s; %s",
			g.dir, dc.Cluster.Kubeconfig, command))
		g.kubelet.sync()
	}
	return output
}

// announcedBy asserts that Fairlead runs on these nodes and MetalLB on the others, that every Service has kept its
// address, and that the routers and the neighbour have what the set-up asks for, and no more.
func (g *metalLBGuide) announcedBy(moved []*lab.Node) {
	g.Helper()
	for _, node := range dc.Nodes {
		agent := g.kubelet.agents[node]
		speaker := g.kubelet.speakers[node]
		hasMoved := slices.Contains(moved, node)
		if (agent != nil) != hasMoved || (speaker != nil) == hasMoved {
			g.Fatalf("%s has the agent %v and the speaker %v", node.Name, agent, speaker)
		}
	}
	g.Must(lab.Eventually(slowStart, func() error {
		return errors.Join(g.checkBIRD(), g.checkFRR(), g.checkAnswers(moved))
	}))
	g.Must(g.rack.Router.WaitRoutes(slowStart, g.internal.vip.V4, names(dc.Nodes)...))
	g.Eventually(dc.Client.Connects(g.public.front(lab.IPv4)))
	g.Eventually(g.rack.Client.Connects(g.internal.front(lab.IPv4)))
	for _, family := range lab.Families {
		g.Eventually(g.segment.Neighbour.Connects(g.vlan.front(family)))
	}
	for service, addresses := range g.addresses {
		g.holds(service, addresses...)
	}
}

// checkBIRD wants the /24 from every node with its community, and no other route.
func (g *metalLBGuide) checkBIRD() error {
	table, err := dc.Router.Command("show route all")
	hasHostRoute := strings.Contains(table, "/32") || strings.Contains(table, "/128")
	paths := strings.Count(table, "BGP.community: (65000,100)\n")
	if err == nil && (!strings.Contains(table, "203.0.113.0/24") || hasHostRoute || paths != len(dc.Nodes)) {
		return fmt.Errorf("BIRD has:\n%s", table)
	}
	return err
}

// checkFRR wants a host route from every node with its community, and nothing of the other pools.
func (g *metalLBGuide) checkFRR() error {
	table, err := g.rack.Router.Command("bgpd", "show bgp all")
	if err != nil {
		return err
	}
	for _, other := range []string{"203.0.113.", "172.20.", "fd00:20:", g.spare.vip.V4.String()} {
		if strings.Contains(table, other) {
			return fmt.Errorf("FRR has:\n%s", table)
		}
	}
	paths, err := g.rack.Router.Command("bgpd", "show bgp ipv4 unicast "+lab.Single(g.internal.vip.V4).String())
	if err == nil && strings.Count(paths, "Community: 65001:200\n") != len(dc.Nodes) {
		return fmt.Errorf("FRR has:\n%s", paths)
	}
	return err
}

// checkAnswers wants one answer from each of the two programs that runs anywhere, and one of them in the cache.
func (g *metalLBGuide) checkAnswers(moved []*lab.Node) error {
	for _, family := range lab.Families {
		vip := g.vlan.vip.Addr(family)
		macs, err := g.segment.capture.Solicit(vip)
		if err != nil {
			return err
		}
		var answered []string
		byFairlead := 0
		for _, mac := range macs {
			name, err := g.segment.NodeWithMAC(mac)
			if err != nil {
				return err
			}
			answered = append(answered, name)
			if slices.Contains(names(moved), name) {
				byFairlead++
			}
		}
		if byFairlead != min(1, len(moved)) || len(answered)-byFairlead != min(1, len(dc.Nodes)-len(moved)) {
			return fmt.Errorf("%s is answered for by %v, while Fairlead runs on %v", vip, answered, names(moved))
		}
		// A packet has the neighbour fill its cache, or check what it has.
		_, _ = g.segment.Neighbour.Ask(lab.TCP, g.vlan.front(family), lab.Within(silence))
		cached, err := g.segment.CachedNode(vip)
		if err != nil || !slices.Contains(answered, cached) {
			return errors.Join(fmt.Errorf("the neighbour has %s at %q, want one of %v", vip, cached, answered), err)
		}
	}
	return nil
}
