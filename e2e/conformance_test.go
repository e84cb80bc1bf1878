package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

var kubeProxyMode = flag.String("kube-proxy", "", "run TestConformance against kube-proxy in this mode")

// TestConformance treats the proxy as a black box: it writes API objects, and
// looks only at packets. It uses no BGP, so that kube-proxy can take it too.
func TestConformance(tt *testing.T) {
	for _, row := range []struct {
		name string
		run  func(test)
	}{
		{"ClusterIP follows its endpoints", test.clusterIPFollowsEndpoints},
		{"Every frontend of a Cluster Service, in TCP, UDP and SCTP", test.clusterFrontends},
		{"A pod keeps its address to a ClusterIP", test.podKeepsAddress},
		{"A pod reaches itself", test.hairpin},
		{"Backends in the host network", test.hostNetworkBackends},
		{"The kubernetes Service", test.apiService},
		{"No endpoint refuses at once", test.noEndpointRefuses},
		{"Other ports of a VIP do not reach the host", test.otherPortsClosed},
		{"An external IP takes only its own port", test.externalIPTakesOnlyItsPort},
		{"An external IP leaves a node its own ports", test.externalIPLeavesTheNodesPorts},
		{"An external IP that a Node lists and no link has", test.addressThatOnlyANodeLists},
		{"A ClusterIP that a Node lists", test.clusterIPThatANodeLists},
		{"A probe reaches its pod behind an external IP", test.probeReachesHostNetworkPod},
		{"A floating VIP is never the masquerade source", test.floatingVIPIsNoSource},
		{"NodePort ranges of one family leave the other's addresses", test.nodePortRangesOfOneFamily},
		{"A pod reaches itself through an endpoint with no nodeName", test.hairpinWithoutNodeName},
		{"The node sends datagrams above the MTU", test.largeDatagrams},
		{"Each slice has its own port numbers", test.slicePorts},
		{"An endpoint in two slices", test.endpointInTwoSlices},
		{"Ready without Serving counts", test.publishedNotReady},
		{"Terminating endpoints are the last resort", test.terminatingFallback},
		{"A connection outlives readiness", test.connectionOutlivesReadiness},
		{"A segment out of the window cuts nothing", test.strayedSegment},
		{"Type changes on a live Service", test.typeChanges},
		{"Port and protocol changes", test.portChanges},
		{"Family changes", test.familyChanges},
		{"Labels that turn the proxy off", test.ignoredByLabel},
		{"ipMode Proxy, a hostname, and no NodePorts", test.ingressVariants},
		{"Source ranges", test.sourceRanges},
		{"Session affinity, on and off", test.affinity},
		{"Session affinity times out", test.affinityTimesOut},
		{"A sticky client leaves a terminating endpoint", test.affinityLeavesTerminating},
		{"Zone and node hints", test.hints},
		{"Internal policy Local", test.internalLocal},
		{"External policy Local, from outside", test.externalLocal},
		{"External policy Local, from pods", test.externalLocalFromPods},
		{"External policy Local, from the node", test.externalLocalFromNode},
		{"Both policies Local", test.bothLocal},
		{"The health port follows the endpoints", test.healthPortCounts},
		{"A UDP flow leaves a replaced pod", test.udpLeavesReplacedPod},
		{"A UDP flow leaves a terminating pod", test.udpLeavesTerminatingPod},
		{"A UDP flow older than its Service", test.udpOlderThanService},
		{"A connection to a Local frontend outlives readiness", test.localConnectionOutlivesReadiness},
		{"A handshake older than its Service", test.handshakeOlderThanService},
		{"A handshake leaves a dead pod", test.handshakeLeavesDeadPod},
		{"A connection to a dead pod ends", test.connectionToDeadPodEnds},
		{"A reused source port leaves a dead pod", test.reusedPortLeavesDeadPod},
	} {
		tt.Run(row.name, func(tt *testing.T) {
			t := beginBlackBox(tt)
			if *kubeProxyMode != "" && !slices.Contains(rowsThatRunAlone, row.name) {
				tt.Parallel() // the rows share its syncs, each of which can take half a minute under emulation
			}
			row.run(t)
		})
	}
}

// rowsThatRunAlone use a node's or the client's own address or ports, which the other rows rely on.
var rowsThatRunAlone = []string{
	"An external IP takes only its own port",
	"An external IP leaves a node its own ports",
	"An external IP that a Node lists and no link has",
	"A ClusterIP that a Node lists",
	"A probe reaches its pod behind an external IP",
	"A floating VIP is never the masquerade source",
	"NodePort ranges of one family leave the other's addresses",
}

func beginBlackBox(tt *testing.T) test {
	if *kubeProxyMode == "" {
		t := begin(tt)
		t.blackBox = true
		return t
	}
	t := test{T: labtest.New(tt, dc), blackBox: true}
	for _, node := range dc.Nodes {
		if running[node] == nil {
			proxy, err := node.StartKubeProxy(lab.ProxyMode(*kubeProxyMode))
			t.Must(err)
			running[node] = &runningAgent{Agent: proxy}
		}
	}
	for _, node := range dc.Nodes {
		t.Must(running[node].WaitReady())
	}
	return t
}

// restartProxy gives one node's proxy more flags, for a row that runs alone.
func (t test) restartProxy(node *lab.Node, args ...string) {
	t.Helper()
	if *kubeProxyMode == "" {
		t.restartWith(node, args...)
		return
	}
	restart := func(args ...string) error {
		if err := running[node].Kill(); err != nil {
			return err
		}
		proxy, err := node.StartKubeProxy(lab.ProxyMode(*kubeProxyMode), args...)
		if err != nil {
			return err
		}
		running[node] = &runningAgent{Agent: proxy}
		return proxy.WaitReady()
	}
	t.Must(restart(args...))
	t.Defer(func() error { return restart() })
}

// beacon is the barrier's counterpart for a proxy whose state cannot be read.
var beacon struct {
	begun atomic.Int32 // rounds

	sync.Mutex
	service *corev1.Service
	pod     *lab.Pod
}

// settleByPackets waits for two rounds of the beacon that began after the call.
func (t test) settleByPackets() {
	t.Helper()
	for goal := beacon.begun.Load() + 2; t.beaconRound(goal) < goal; {
		t.Must(t.Context().Err())
	}
}

// beaconRound gives a Service a port whose name is new to its slice too, and
// waits until that port answers on every node. It returns the number of that round.
func (t test) beaconRound(goal int32) int32 {
	t.Helper()
	beacon.Lock()
	defer beacon.Unlock()
	if done := beacon.begun.Load(); done >= goal {
		return done
	}
	ctx, round := context.Background(), beacon.begun.Add(1) // the beacon outlives the test
	if beacon.service == nil {
		pod, err := dc.Nodes[2].NewPod("beacon")
		beacon.service, beacon.pod = dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP), pod
		t.Must(errors.Join(err, dc.Cluster.CreateService(ctx, beacon.service)))
	}
	t.Must(dc.Cluster.UpdateService(ctx, beacon.service, func(s *corev1.Service) {
		s.Spec.Ports[0].Name, s.Spec.Ports[0].Port = fmt.Sprint("round-", round), round
	}))
	t.Must(dc.Cluster.SetEndpoints(ctx, beacon.service, beacon.pod.Ready()))
	for _, node := range dc.Nodes {
		for _, family := range lab.Families {
			to := lab.ClusterIPs(beacon.service).AddrPort(family, uint16(round))
			t.Must(lab.Eventually(10*labtest.Patience, node.Connects(to, lab.Within(silence))))
		}
	}
	return round
}

// steered is balance, with the router sending the VIP to node1.
func (t test) steered(service *corev1.Service, endpoints ...lab.Endpoint) balanced {
	t.Helper()
	vip := t.VIP()
	t.Steer(vip, dc.Nodes[0])
	return t.balance(service, vip, endpoints...)
}

// twoPods returns a pod on node1 and one on node3.
func (t test) twoPods() (near, far *lab.Pod) { return t.Pod(dc.Nodes[0]), t.Pod(dc.Nodes[2]) }

func portNamed(name string, protocol lab.Protocol, port, target uint16) corev1.ServicePort {
	p := dc.NewService(corev1.ServiceTypeClusterIP, protocol).Spec.Ports[0]
	p.Name, p.Port, p.TargetPort.IntVal = strings.ToLower(name), int32(port), int32(target)
	return p
}
