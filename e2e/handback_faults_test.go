package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

// saysWhy waits until an Event and doctor both have the text.
func (t test) saysWhy(node *lab.Node, text string) {
	t.Helper()
	t.event(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, "HandBackFailed", text)
	t.shows(fairlead(node, "doctor"), "hand-back WARN", text)
}

func TestLongBlockedPortResetsStraysAndIsNamed(tt *testing.T) {
	t := beginSteered(tt)
	owner, other := dc.Nodes[0], dc.Nodes[1]
	t.shell(owner.Host, fmt.Sprintf("nft 'table inet shut { chain in { type filter hook input priority 0; "+
		"udp dport %d drop; }; }'", model.DefaultAgentPort))
	held, _ := t.moved(4)
	t.resets(held)
	t.saysWhy(other, "no agent answers on node1")

	t.shell(owner.Host, "nft delete table inet shut")
	t.shows(fairlead(other, "doctor"), "hand-back ok")
	held, _ = t.moved(4)
	t.keeps(held)
}

func TestLongSwallowedSegmentsResetStraysAndAreNamed(tt *testing.T) {
	owner, other := dc.Nodes[0], dc.Nodes[1]
	for name, c := range map[string]struct {
		node *lab.Node
		rule string
	}{
		"by a forward chain": {other, "hook forward priority 0; ct state untracked drop"},
		// As rp_filter does, it drops them after the pin has matched. They have made one hop more than the others.
		"by the owner": {
			owner, "hook input priority 0; tcp dport 80 ip ttl 62 drop; tcp dport 80 ip6 hoplimit 62 drop",
		},
	} {
		tt.Run(name, func(tt *testing.T) {
			t := beginSteered(tt)
			t.shell(c.node.Host, "nft 'table inet shut { chain shut { type filter "+c.rule+"; }; }'")
			held, _ := t.moved(4)
			t.resets(held)
			t.saysWhy(other, "did not arrive at node1")

			t.shell(c.node.Host, "nft delete table inet shut")
			held, _ = t.moved(4)
			t.keeps(held)
			t.shows(fairlead(other, "doctor"), "hand-back ok")
		})
	}
}

func TestLongPinsAndStraysOutlastAKilledAgent(tt *testing.T) {
	t := beginSteered(tt)
	owner, other := dc.Nodes[0], dc.Nodes[1]
	pinned, _ := t.moved(4)
	t.keeps(pinned)
	straying, _ := t.moved(4)

	t.Must(running[owner].Kill())
	t.Must(running[other].Kill())
	t.keeps(pinned)
	broken := make(chan []error)
	go func() { broken <- straying.Broken() }()
	time.Sleep(silence) // so that the first segments find no agent
	for _, node := range []*lab.Node{other, owner} {
		t.startAgent(node, handBackFlags(node))
	}
	if errs := <-broken; len(errs) > 0 {
		t.Errorf("strays broke while the agents restarted: %v", errs)
	}
	t.keeps(pinned)
}

func TestLongKeyComesLateAndIsRotated(tt *testing.T) {
	t := beginSteered(tt)
	owner, other := dc.Nodes[0], dc.Nodes[1]
	t.Must(os.Remove(keyFile(other)))
	t.stopAgent(other)
	t.startAgent(other, handBackFlags(other))
	t.awaitAgents()
	held, _ := t.moved(2)
	t.resets(held)
	t.shows(fairlead(other, "status"), "Hand-back is off:", "is missing or empty")
	t.shows(fairlead(other, "doctor"), "hand-back WARN", "is missing or empty")

	t.setKey(other, "too short")
	t.saysWhy(other, "has a key of fewer than 16 bytes")

	// As an editor on Windows saves it.
	t.setKey(other, "\ufeff"+agentKey+" \r\n")
	t.awaitHandBack(other, "that it is on", func(s status.HandBack) bool { return s.On })
	held, _ = t.moved(2)
	t.keeps(held)

	// First the one who asks is ahead, and then the owner.
	for _, order := range [][]*lab.Node{{other, owner}, {owner, other}} {
		key := rand.Text()
		for _, node := range order {
			t.rotateKey(node, key)
			held, _ = t.moved(2)
			t.keeps(held)
		}
		t.rotateKey(dc.Nodes[2], key)
	}
	for _, node := range dc.Nodes {
		if strings.Contains(running[node].Log(), agentKey) {
			t.Errorf("the log of %s has the key", node.Name)
		}
		t.stopAgent(node) // the next test's key would be one too many
	}
}

func (t test) rotateKey(node *lab.Node, key string) {
	t.Helper()
	const line = "Took up the agents' key"
	before := strings.Count(running[node].Log(), line)
	t.setKey(node, key)
	t.Eventually(func() error {
		if strings.Count(running[node].Log(), line) == before {
			return fmt.Errorf("%s has not taken up the key", node.Name)
		}
		return nil
	})
}

// An agent with another key is all that a pod could be: it knows the protocol, and speaks from a node's address.
func TestLongWithoutTheKeyNothingIsPinnedOrAnswered(tt *testing.T) {
	t := beginSteered(tt)
	owner, other := dc.Nodes[0], dc.Nodes[1]
	t.stopAgent(other)
	t.setKey(other, "a key that no other node has")
	t.startAgent(other, handBackFlags(other))
	t.awaitAgents()
	before := t.handBackOn(owner)

	held, lb := t.moved(2)
	t.resets(held)
	t.saysWhy(other, "the same key")
	t.awaitHandBack(owner, "that it rejected the asks", func(s status.HandBack) bool {
		return s.RejectedMessages > before.RejectedMessages && s.AsksAnswered == before.AsksAnswered
	})
	t.shows(fairlead(owner, "explain", "default/"+lb.Name), "!PINNED")
	t.stopAgent(other)
}

func TestLongUpgradeMixesAgentsWithAndWithoutHandBack(tt *testing.T) {
	t := beginSteered(tt)
	released := dc.Nodes[2]
	t.stopAgent(released)
	agent, err := released.StartAgentFrom(lab.ReleasedBinary(), fabricFlags...)
	t.Must(err)
	running[released] = &runningAgent{Agent: agent}
	t.awaitAgents()

	lb := newLoadBalancer(cluster)
	vip := t.VIP()
	t.Service(lb, t.Pod(dc.Nodes[0]).Ready())
	t.Must(dc.Cluster.SetIngress(t.Context(), lb, vip.V4, vip.V6))
	move := func(from, to *lab.Node) *lab.Held {
		for _, node := range []*lab.Node{to, from} {
			t.Steer(vip, node)
			for _, family := range lab.Families {
				t.Eventually(dc.Client.Connects(vip.AddrPort(family, lab.ServicePort), lab.Within(silence)))
			}
		}
		held := t.holdAt(dc.Client, 2, vip)
		t.Steer(vip, to)
		return held
	}
	t.keeps(move(dc.Nodes[0], dc.Nodes[1]))
	t.resets(move(released, dc.Nodes[1]))
	t.resets(move(dc.Nodes[0], released))
	t.stopAgent(released)
	t.stopAgent(dc.Nodes[1]) // it has a standing problem
}

// The caps that docs/development/design-notes.md states.
const (
	floodMemoryCap = 32 << 20
	askRateCap     = 2000
	askBurstCap    = 500
)

func TestLongFloodOfForgedSegmentsStaysWithinTheCaps(tt *testing.T) {
	const perSecond, leastForged, mostForged = 20_000, 10_000, 2_000_000
	f := beginHandBack(tt)
	target := dc.Nodes[1]
	pod := f.Pod(target)
	withdrawn := f.balance(newLoadBalancer(local), f.VIP(), pod.Ready())
	f.routed(withdrawn.vip, target)
	held, lb := f.moved(20)
	before := f.handBackOn(target)
	usage, err := running[target].Usage()
	f.Must(err)

	begun := time.Now()
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	var flood errgroup.Group
	flood.Go(func() error {
		sent, err := dc.Balancer.ForgeSegments(ctx, lb.front(lab.IPv4), perSecond, mostForged)
		f.Logf("%d forged segments in %s", sent, time.Since(begun).Round(time.Millisecond))
		return err
	})
	f.awaitHandBack(target, "that it is overloaded", func(s status.HandBack) bool {
		return s.RefusedForLoad > before.RefusedForLoad
	})

	f.keeps(held)
	f.Logf("the real strays stalled for %s at most", held.Slowest())
	asked := time.Now()
	f.Must(dc.Cluster.SetEndpoints(f.Context(), withdrawn.Service, pod.NotReady()))
	f.routed(withdrawn.vip)
	f.Logf("a withdrawal took %s", time.Since(asked))
	f.awaitHandBack(target, "that enough of the flood has come", func(s status.HandBack) bool {
		return s.Strays+s.RefusedForLoad >= before.Strays+before.RefusedForLoad+leastForged
	})
	during, err := running[target].Usage()
	f.Must(err)
	after := f.handBackOn(target)
	took := time.Since(begun)
	stop()
	f.Must(flood.Wait())

	grown := during.AnonymousBytes - usage.AnonymousBytes
	asks := after.AsksSent - before.AsksSent
	f.Logf("in %s the agent grew by %d MiB and sent %d asks: %+v", took, grown>>20, asks, after)
	if grown > floodMemoryCap || float64(asks) > askBurstCap+askRateCap*took.Seconds() {
		f.Error("the flood cost more than its caps")
	}
	if after.PinsAway > before.PinsAway+len(held.Replies()) {
		f.Error("forged segments were pinned")
	}
}
