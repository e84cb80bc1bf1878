package cluster

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/fairlead-lb/fairlead/e2e/lab/cluster"
)

// TestLongHomeCluster installs as docs/install.md says for a network with no router, and with the lab's subnet.
// The tests' own namespace is on the nodes' link, and so is the neighbour.
func TestLongHomeCluster(t *testing.T) {
	o := begin(t, cluster.Config{})
	o.shell(strings.ReplaceAll(o.documented("docs/install.md", "With no router")[0], "192.168.1.", "10.0.1."))
	// The README's lines, from the Deployment on.
	_, application, _ := strings.Cut(o.documented("README.md", "Install")[0], "\nEOF\n")
	out := o.shell(application)
	pod := o.pods("default", "app=web")[0]
	if !strings.HasSuffix(out, "\n"+pod.Name+"\n") {
		o.Fatalf("curl did not print %s:\n%s", pod.Name, out)
	}
	vip := o.vip("web")
	if hops, err := o.cluster.NextHops(vip); err != nil || len(hops) > 0 {
		o.Fatalf("the VIP has a route by %v (%v)", hops, err)
	}
	o.Log(o.shell("kubectl -n fairlead-system exec daemonset/fairlead -- fairlead routes"))
	o.shell("kubectl wait --for=condition=fairlead.io/Announced service/web")
	warnings := o.shell("kubectl get events --all-namespaces --field-selector type=Warning,source=fairlead")
	for line := range strings.Lines(warnings) {
		// That one is true for as long as the pod takes to start.
		if strings.Contains(line, "Warning") && !strings.Contains(line, "the Service has no Ready endpoint") {
			o.Errorf("a new cluster has a problem: %s", line)
		}
	}

	owner := o.owner(vip)
	o.step("an upgrade moves no VIP", func(o operator) {
		traffic := o.startLoad([]netip.AddrPort{netip.AddrPortFrom(vip, 80)}, newConnections, oneConnection)
		o.shell("kubectl -n fairlead-system rollout restart daemonset/fairlead")
		o.eventually(func() error {
			if now := o.owner(vip); now != owner {
				o.Fatalf("the VIP has moved from %s to %s", owner.Name, now.Name)
			}
			_, err := o.cluster.Shell(o.Context(), o.dir,
				"kubectl -n fairlead-system rollout status daemonset/fairlead --timeout=2s")
			return err
		})
		traffic.mustLoseNothing()
	})
	o.step("a drain moves it, and loses nothing", func(o operator) {
		traffic := o.startLoad([]netip.AddrPort{netip.AddrPortFrom(vip, 80)}, newConnections, oneConnection)
		o.shell("kubectl annotate node " + owner.Name + " fairlead.io/drain=true")
		o.eventually(func() error {
			if o.owner(vip) == owner {
				return fmt.Errorf("the VIP is still at %s", owner.Name)
			}
			return nil
		})
		traffic.mustLoseNothing()
	})
}

// owner returns the node whose MAC address the neighbour's cache has for a VIP.
func (o operator) owner(vip netip.Addr) *cluster.Node {
	o.Helper()
	entries, err := netlink.NeighList(0, netlink.FAMILY_V4)
	o.must(err)
	macs := map[string]string{}
	for _, entry := range entries {
		macs[entry.IP.String()] = entry.HardwareAddr.String()
	}
	for _, node := range o.cluster.Nodes {
		if mac := macs[vip.String()]; mac != "" && mac == macs[node.Addrs.V4.String()] {
			return node
		}
	}
	o.Fatalf("%s is at no node's address in %v", vip, macs)
	return nil
}
