package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/status"
)

const agentKey = "the key that the lab's agents share"

// keyFile is each node's own, as a kubelet's volume is.
func keyFile(node *lab.Node) string { return filepath.Join(os.TempDir(), node.Name+".key") }

// setKey replaces a node's key in one step.
func (t test) setKey(node *lab.Node, key string) {
	t.Helper()
	next := keyFile(node) + ".next"
	t.Must(errors.Join(os.WriteFile(next, []byte(key), 0o600), os.Rename(next, keyFile(node))))
}

func handBackFlags(node *lab.Node, more ...string) []string {
	return slices.Concat(fabricFlags, []string{"--agent-key-file", keyFile(node)}, more)
}

// beginSteered gives every node an agent with the key, these flags and no peer.
func beginSteered(tt *testing.T, flags ...string) test {
	tt.Helper()
	t := newTest(tt)
	t.installPeerCRD()
	t.hideSecondRack() // it has no agent, which every orphan would wait for
	for _, node := range dc.Nodes {
		t.setKey(node, agentKey)
		t.startAgent(node, handBackFlags(node, flags...))
	}
	t.awaitAgents()
	for _, node := range dc.Nodes {
		t.awaitHandBack(node, "that it has the key", func(s status.HandBack) bool { return s.On || !s.Wanted })
	}
	return t
}

// beginHandBack is beginSteered, with a session between each node and each router.
func beginHandBack(tt *testing.T, flags ...string) fabric {
	tt.Helper()
	rack, err := dc.SecondRack()
	newTest(tt).Must(err)
	f := fabric{beginSteered(tt, flags...), rack}
	f.frrSessions()
	f.Defer(func() error { return rack.Router.Configure("") })
	f.peer("tor", toBIRD)
	f.peer("tor2", toFRR)
	return f
}

// setDrained sets the annotation or removes it. The end of the test removes it too.
func (t test) setDrained(node *lab.Node, drained bool) {
	t.Helper()
	const undo = `{"metadata": {"annotations": {"fairlead.io/drain": null}}}`
	if drained {
		t.patchNode(node, `{"metadata": {"annotations": {"fairlead.io/drain": "true"}}}`, undo)
		return
	}
	_, err := dc.Cluster.Core.Nodes().Patch(context.Background(), node.Name, types.MergePatchType, []byte(undo),
		metav1.PatchOptions{})
	t.Must(err)
}

// holdAt opens connections to both addresses of a VIP, until the test ends.
func (t test) holdAt(client *lab.Host, count int, vip lab.Addrs) *lab.Held {
	t.Helper()
	var to []netip.AddrPort
	for _, family := range lab.Families {
		to = append(to, vip.AddrPort(family, lab.ServicePort))
	}
	held, err := client.Hold(count, to...)
	t.Must(err)
	t.Defer(held.Close)
	return held
}

// keeps asserts that every connection is still answered, by its pod, which sees the source that it saw before.
func (t test) keeps(held *lab.Held) {
	t.Helper()
	if broken := held.Broken(); len(broken) > 0 {
		t.Fatalf("%d connections broke, such as: %v", len(broken), broken[0])
	}
}

// resets asserts that every connection is reset, and that none is left to time out.
func (t test) resets(held *lab.Held) {
	t.Helper()
	broken := held.Broken()
	t.Logf("%d connections broke, within %s", len(broken), held.Slowest())
	if len(broken) != len(held.Replies()) {
		t.Fatalf("only %d of %d connections broke", len(broken), len(held.Replies()))
	}
	for _, err := range broken {
		if !errors.Is(err, lab.ErrCut) {
			t.Fatalf("a connection was not reset: %v", err)
		}
	}
}

func (t test) handBackOn(node *lab.Node) status.HandBack {
	t.Helper()
	s, err := node.HandBack()
	t.Must(err)
	return s
}

// awaitHandBack waits until a node's account of hand-back is as described.
func (t test) awaitHandBack(node *lab.Node, description string, holds func(status.HandBack) bool) {
	t.Helper()
	t.Eventually(func() error {
		s, err := node.HandBack()
		if err == nil && !holds(s) {
			return fmt.Errorf("%s does not say %s: %+v", node.Name, description, s)
		}
		return err
	})
}

// moved returns connections that node1 owns, and that the router has since been told to send to node2.
func (t test) moved(count int) (*lab.Held, balanced) {
	t.Helper()
	lb := t.balance(newLoadBalancer(local), t.VIP(), t.Pod(dc.Nodes[0]).Ready(), t.Pod(dc.Nodes[1]).Ready())
	t.Steer(lb.vip, dc.Nodes[0])
	held := t.holdAt(dc.Client, count, lb.vip)
	t.Steer(lb.vip, dc.Nodes[1])
	return held, lb
}

// within returns the fabric for a subtest.
func (f fabric) within(tt *testing.T) fabric {
	return fabric{newTest(tt), f.Rack}
}
