package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// running holds the agents. They outlive a test, since most tests want the same ones.
var running = map[*lab.Node]*runningAgent{}

type runningAgent struct {
	*lab.Agent
	args []string
}

// test is a test in the lab.
type test struct {
	*labtest.T
	blackBox bool // it may look only at packets
}

// newTest leaves the agents as they are.
func newTest(tt *testing.T) test { return test{T: labtest.New(tt, dc)} }

// begin makes sure that every node runs an agent that peers with the router and has these flags.
func begin(tt *testing.T, args ...string) test {
	tt.Helper()
	t := newTest(tt)
	for _, node := range dc.Nodes {
		t.startAgent(node, append(dc.Router.PeerFlags(), args...))
	}
	t.awaitAgents()
	return t
}

// startAgent leaves the node's agent alone if it has these flags already.
func (t test) startAgent(node *lab.Node, args []string) {
	t.Helper()
	if agent := running[node]; agent != nil && !agent.Exited() && slices.Equal(agent.args, args) {
		return
	}
	t.stopAgent(node)
	agent, err := node.StartAgent(args...)
	t.Must(err)
	running[node] = &runningAgent{agent, args}
}

func (t test) awaitAgents() {
	t.Helper()
	for _, agent := range running {
		t.Must(agent.WaitReady())
	}
}

// stopAgent ends a node's agent as an upgrade would.
func (t test) stopAgent(node *lab.Node) {
	t.Helper()
	if agent := running[node]; agent != nil && !agent.Exited() {
		t.Must(agent.Signal(syscall.SIGTERM))
		t.Must(agent.Wait(labtest.Patience))
	}
	delete(running, node)
}

// logged waits until a node's agent has logged text.
func (t test) logged(agent *lab.Agent, text string) {
	t.Helper()
	t.Eventually(func() error {
		if !strings.Contains(agent.Log(), text) {
			return fmt.Errorf("the agent on %s has not logged %q", agent.Node.Name, text)
		}
		return nil
	})
}

// barrier is a Service whose changes show how far an agent has read.
var barrier struct {
	service *corev1.Service
	round   int32
}

// settle waits until every running agent has applied all Services and slices
// written so far, so that what follows can be asserted on the first try.
//
// It changes a Service and a slice and waits to see both in IPVS. When a second round
// shows, all earlier changes have reached the worker, which may still be writing them.
func (t test) settle() {
	t.Helper()
	if t.blackBox {
		t.settleByPackets()
		return
	}
	ctx := context.Background() // the Service outlives the test
	if barrier.service == nil {
		service := dc.NewService(corev1.ServiceTypeClusterIP, lab.TCP)
		service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
		t.Must(dc.Cluster.CreateService(ctx, service))
		barrier.service = service
	}
	for range 2 {
		barrier.round++
		t.Must(dc.Cluster.UpdateService(ctx, barrier.service, func(s *corev1.Service) {
			s.Spec.SessionAffinityConfig.ClientIP.TimeoutSeconds = &barrier.round
		}))
		slice := lab.NewSlice(barrier.service, lab.IPv4)
		slice.Endpoints = append(slice.Endpoints, endpointAt("10.244.99.1"))
		slice.Ports[0].Port = &barrier.round
		t.Must(dc.Cluster.WriteSlice(ctx, slice))
		for node, agent := range running {
			if !agent.Exited() {
				t.Eventually(func() error { return passedBarrier(node) })
			}
		}
	}
	for node, agent := range running {
		if !agent.Exited() {
			t.Eventually(func() error { return hasWrittenAll(node) })
		}
	}
}

func hasWrittenAll(node *lab.Node) error {
	waiting, err := node.Waiting()
	if waiting > 0 {
		return fmt.Errorf("%d frontends wait on %s", waiting, node.Name)
	}
	return err
}

func passedBarrier(node *lab.Node) error {
	server, err := node.VirtualServer(lab.TCP, lab.ClusterIPs(barrier.service).AddrPort(lab.IPv4, lab.ServicePort))
	if err != nil {
		return err
	}
	backend := netip.AddrPortFrom(netip.MustParseAddr("10.244.99.1"), uint16(barrier.round))
	if _, ok := weights(server)[backend]; !ok || server.Timeout != uint32(barrier.round) {
		return fmt.Errorf("%s has not caught up", node.Name)
	}
	return nil
}

func weights(server lab.VirtualServer) map[netip.AddrPort]int {
	found := map[netip.AddrPort]int{}
	for _, d := range server.RealServers {
		found[netip.AddrPortFrom(netip.MustParseAddr(d.Address.String()), d.Port)] = d.Weight
	}
	return found
}
