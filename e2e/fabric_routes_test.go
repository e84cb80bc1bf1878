package e2e

import (
	"fmt"
	"net/netip"
	"regexp"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func TestWeightsFollowTheEndpoints(tt *testing.T) {
	f := beginFabric(tt)
	node1, node3 := dc.Nodes[0], dc.Nodes[2]
	lone, crowd := f.Pod(node1), []*lab.Pod{f.Pod(node3), f.Pod(node3), f.Pod(node3)}
	lb := f.balance(newLoadBalancer(local), f.VIP(), lone.Ready(), crowd[0].Ready(), crowd[1].Ready(), crowd[2].Ready())
	f.frrSessions()
	for _, c := range []struct {
		weighted           bool
		ratio, connections int
	}{{false, 1, 600}, {true, 3, 2000}} {
		f.peer("tor2", fmt.Sprintf("%s, weighted: %t", toFRR, c.weighted))
		for _, family := range lab.Families {
			f.Eventually(func() error {
				weights, err := f.Router.Weights(lb.vip.Addr(family))
				if err == nil && (weights[node1.Name] == 0 || weights[node3.Name] != c.ratio*weights[node1.Name]) {
					err = fmt.Errorf("the weights are %v, want 1:%d", weights, c.ratio)
				}
				return err
			})
		}
		// The bounds are over five standard deviations away.
		shares := f.spread(lb, c.connections)
		f.Logf("weighted %t: %v", c.weighted, shares)
		for _, pod := range append(crowd, lone) {
			want := float64(c.ratio) / float64(3+3*c.ratio)
			if pod == lone {
				want = 1 / float64(1+c.ratio)
			}
			if got := float64(shares[pod.Name]) / float64(c.connections); got < want*0.78 || got > want*1.22 {
				f.Errorf("weighted %t: %s got %.2f of the connections, want %.2f", c.weighted, pod.Name, got, want)
			}
		}
	}
}

// spread counts who answers new connections through FRR.
func (f fabric) spread(lb balanced, connections int) map[string]int {
	f.Helper()
	replies := make([]lab.Reply, connections)
	var group errgroup.Group
	group.SetLimit(4)
	for i := range replies {
		group.Go(func() (err error) {
			replies[i], err = f.Client.Ask(lab.TCP, lb.front(lab.Families[i%2]))
			return err
		})
	}
	f.Must(group.Wait())
	shares := map[string]int{}
	for _, reply := range replies {
		shares[reply.Pod]++
	}
	return shares
}

func TestRolloutInPlaceSendsNoUpdate(tt *testing.T) {
	f := beginFabric(tt)
	node := dc.Nodes[0]
	old, fresh := f.Pod(node), f.Pod(node)
	lb := f.balance(newLoadBalancer(local), f.VIP(), old.Ready())
	f.frrSessions()
	updates := func() string {
		// A route of another Service, sent afterwards, shows that all before it has arrived.
		marker := f.balance(newLoadBalancer(local), f.VIP(), old.Ready())
		f.routedByFRR(marker.vip, node.Name)
		state, err := f.Router.Command("bgpd", "show bgp neighbors "+node.V4.String())
		f.Must(err)
		return regexp.MustCompile(`Updates: +\d+ +(\d+)`).FindStringSubmatch(state)[1]
	}
	for _, weighted := range []bool{false, true} {
		f.peer("tor2", fmt.Sprintf("%s%s, weighted: %t", on(node), toFRR, weighted))
		bandwidth := "!LB:"
		if weighted {
			bandwidth = "LB:"
		}
		f.shows(f.frr("bgpd", "show bgp ipv6 "+lb.vip.V6.String()), "64512", bandwidth)
		var before, after int
		_, _ = fmt.Sscan(updates(), &before)
		f.setEndpoints(lb.Service, old.Ready(), fresh.Ready())
		f.setEndpoints(lb.Service, old.Terminating(), fresh.Ready())
		f.setEndpoints(lb.Service, fresh.Ready())
		_, _ = fmt.Sscan(updates(), &after)
		if sent := after - before - len(lab.Families); sent < 0 || (sent > 0) != weighted {
			f.Errorf("weighted %t: the rollout sent %d UPDATEs", weighted, sent)
		}
		old, fresh = fresh, old
	}
}

func TestRoutersTeachNothingAndRestart(tt *testing.T) {
	f := beginFabric(tt)
	node := dc.Nodes[0]
	pod, vip := f.Pod(node), f.VIP()
	lb := f.balance(newLoadBalancer(local), vip, pod.Ready())
	const table = "ip route show table all; ip -6 route show table all"
	before := f.shell(node.Host, table)
	f.Must(dc.Router.Configure(lab.RouterConfig{Announce: []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0"), lab.Single(vip.V4), lab.Single(vip.V6),
	}}))
	f.frrSessions()
	f.peer("tor", on(node)+toBIRD)
	f.peer("tor2", on(node)+toFRR)
	f.shows(bird("show route export node1"), "0.0.0.0/0", "::/0", vip.V4.String())
	f.routedByFRR(vip, node.Name)

	for restart := range 2 {
		f.shows(f.frr("bgpd", "show bgp all"), vip.V4.String(), vip.V6.String(), "!65000", "!0.0.0.0/0", "!::/0")
		f.reaches(f.Client, lab.TCP, lb.front(lab.IPv6), pod)
		if restart == 0 {
			f.Must(f.Router.Configure(""))
			f.routedByFRR(vip)
			f.frrSessions()
			begun := time.Now()
			f.routedByFRR(vip, node.Name)
			// GoBGP idles for 5 s, and dials within 4 more.
			took := time.Since(begun).Round(100 * time.Millisecond)
			f.Logf("the routes were back %s after the router", took)
			if took > 15*time.Second {
				f.Error("that is too long")
			}
		}
	}
	if after := f.shell(node.Host, table); after != before {
		f.Errorf("the node's routes went from\n%s\nto\n%s", before, after)
	}
}

func TestDrainFailsNoNewConnection(tt *testing.T) {
	f := beginFabric(tt)
	node1, node2 := dc.Nodes[0], dc.Nodes[1]
	a, b := f.Pod(node1), f.Pod(node2)
	f.peer("tor", toBIRD)
	lb := f.balance(newLoadBalancer(local), f.VIP(), a.Ready(), b.Ready())
	f.routed(lb.vip, node1, node2)
	haproxy := f.HAProxy(lab.IPv4, lab.NodePort(lb.Service, lab.TCP), lb.healthPort())
	streams := []*lab.Stream{
		f.streamTo(lb.front(lab.IPv4)),
		lab.StartStream(f.Context(), dc.Client.Connects(haproxy.Frontend)),
	}

	for _, mark := range []struct{ patch, value string }{
		{`{"metadata": {"annotations": {"fairlead.io/drain": %s}}}`, `"true"`},
		{`{"spec": {"unschedulable": %s}}`, "true"},
	} {
		set, unset := fmt.Sprintf(mark.patch, mark.value), fmt.Sprintf(mark.patch, "null")
		f.patchNode(node1, set, unset)
		f.routed(lb.vip, node2)
		f.Must(haproxy.WaitUp(labtest.Patience, node2.Name))
		for path, status := range map[string]int{"/healthz": 503, "/readyz": 200, "/livez": 200} {
			f.answers(node1.AddrPort(lab.IPv4, lab.HealthzPort), path, status)
		}
		f.reaches(dc.Client, lab.TCP, lb.nodePort(node1, lab.IPv4, lab.TCP), a) // forwarding goes on
		f.Must(streams[0].Await(labtest.Patience, 30))

		f.patchNode(node1, unset, unset)
		f.routed(lb.vip, node1, node2)
		f.Must(haproxy.WaitUp(labtest.Patience, node1.Name, node2.Name))
	}
	for _, stream := range streams {
		f.lossless(stream)
	}
}
