package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

const shortGracefulPeriod = "--ipvs-graceful-period=2s"

var connectionProtocols = []lab.Protocol{lab.TCP, lab.SCTP}

// tuple is a client, its source port, and a frontend.
type tuple struct {
	from     *lab.Host
	protocol lab.Protocol
	to       netip.AddrPort
	port     uint16
}

func (tu tuple) String() string {
	return fmt.Sprintf("%s port %d to %s %s", tu.from.Name, tu.port, tu.protocol, tu.to)
}

// lastSourcePort gives each tuple a port that is neither a NodePort nor one that the kernel picks.
var lastSourcePort atomic.Uint32

func newTuple(from *lab.Host, protocol lab.Protocol, to netip.AddrPort) tuple {
	return tuple{from: from, protocol: protocol, to: to, port: uint16(20000 + lastSourcePort.Add(1))}
}

// tuples lead from each client to the load balancer IP and to node1's NodePort, in TCP and SCTP and both families.
func (b balanced) tuples(clients ...*lab.Host) []tuple {
	var all []tuple
	for _, client := range clients {
		for _, family := range lab.Families {
			for _, protocol := range connectionProtocols {
				all = append(all,
					newTuple(client, protocol, b.front(family)),
					newTuple(client, protocol, b.nodePort(dc.Nodes[0], family, protocol)))
			}
		}
	}
	return all
}

// connections are open ones, by their tuples.
type connections map[tuple]*lab.Conn

func (t test) openAll(tuples []tuple, pod *lab.Pod) connections {
	t.Helper()
	conns := connections{}
	for _, tu := range tuples {
		conn, err := tu.from.Open(tu.protocol, tu.to, lab.FromPort(tu.port), lab.Within(labtest.Patience))
		t.Must(err)
		t.Cleanup(func() { _ = conn.Reset() }) // the test may have closed it
		conns[tu] = conn
	}
	t.allStillReach(conns, pod)
	return conns
}

func (t test) allStillReach(conns connections, pod *lab.Pod) {
	t.Helper()
	for tu, conn := range conns {
		if reply, err := conn.Ask(); err != nil || reply.Pod != pod.Name {
			t.Fatalf("the connection from %s got %+v, %v; want %s", tu, reply, err, pod.Name)
		}
	}
}

// allEnd waits until the client of each connection is told that it is over. Silence will not do.
func (t test) allEnd(conns connections) {
	t.Helper()
	for tu, conn := range conns {
		t.Eventually(func() error {
			reply, err := conn.Ask()
			if errors.Is(err, lab.ErrCut) || errors.Is(err, lab.ErrRefused) {
				return nil
			}
			return errors.Join(fmt.Errorf("the connection from %s got %+v, want it to end", tu, reply), err)
		})
		t.Must(conn.Reset())
	}
}

// connect asks once, and frees its port.
func (tu tuple) connect() (lab.Reply, error) {
	conn, err := tu.from.Open(tu.protocol, tu.to, lab.FromPort(tu.port), lab.Within(2*silence))
	if err != nil {
		return lab.Reply{}, err
	}
	reply, err := conn.Ask()
	return reply, errors.Join(err, conn.Reset())
}

// tuplesReach waits until a new connection with each tuple reaches the pod.
func (t test) tuplesReach(tuples []tuple, pod *lab.Pod) {
	t.Helper()
	for _, tu := range tuples {
		t.Eventually(func() error {
			if reply, err := tu.connect(); err != nil || reply.Pod != pod.Name {
				return errors.Join(fmt.Errorf("%s got %+v, want %s", tu, reply, pod.Name), err)
			}
			return nil
		})
	}
}

// knock starts a handshake with each tuple, which nobody may complete, and which node1 then remembers for an hour.
func (t test) knock(tuples []tuple) {
	t.Helper()
	for _, timeout := range []string{"tcp_timeout_syn_sent", "sctp_timeout_cookie_wait", "sctp_timeout_closed"} {
		name := "net.netfilter.nf_conntrack_" + timeout
		usual, err := dc.Nodes[0].Sysctl(name)
		t.Must(errors.Join(err, dc.Nodes[0].SetSysctl(name, "3600")))
		if *kubeProxyMode == "" { // its rows run side by side
			t.Defer(func() error { return dc.Nodes[0].SetSysctl(name, usual) })
		}
	}
	for _, tu := range tuples {
		if conn, err := tu.from.Open(tu.protocol, tu.to, lab.FromPort(tu.port), lab.Within(silence/25)); err == nil {
			t.Fatalf("%s was answered: %v", tu, conn.Reset())
		}
	}
}

// mute has a pod send nothing, as if its node had lost power.
func (t test) mute(pod *lab.Pod) {
	t.Helper()
	t.shell(pod.Host, "nft 'table inet mute { chain output { type filter hook output priority 0; "+
		"meta l4proto { tcp, sctp } drop; }; }'")
}

// shortenGracefulPeriod spares a test the wait on node1. kube-proxy has no such period.
func (t test) shortenGracefulPeriod() {
	t.Helper()
	if *kubeProxyMode == "" {
		t.startAgent(dc.Nodes[0], append(dc.Router.PeerFlags(), shortGracefulPeriod))
		t.awaitAgents()
	}
}

func (t test) localConnectionOutlivesReadiness() {
	node := dc.Nodes[0]
	client, old, fresh := t.Pod(node), t.Pod(node), t.Pod(node)
	lb := t.steered(newLoadBalancer(local), old.Ready())
	conns := t.openAll(lb.tuples(client.Host, client.Node.Host), old)
	for _, endpoints := range [][]lab.Endpoint{{old.Terminating(), fresh.Ready()}, {old.NotReady(), fresh.Ready()}} {
		t.setEndpoints(lb.Service, endpoints...)
		t.allStillReach(conns, old)
	}
	t.update(lb.Service, turnCluster)
	t.setEndpoints(lb.Service, fresh.Ready())
	t.allStillReach(conns, old)
}

// deadPodScene is a Local Service whose one pod, on node1, is about to die.
type deadPodScene struct {
	balanced
	client, dead, fresh *lab.Pod
}

func (t test) newDeadPodScene() deadPodScene {
	node := dc.Nodes[0]
	s := deadPodScene{client: t.Pod(node), dead: t.Pod(node), fresh: t.Pod(node)}
	s.balanced = t.steered(newLoadBalancer(local), s.dead.Ready())
	return s
}

func (t test) connectionToDeadPodEnds() {
	t.shortenGracefulPeriod()
	s := t.newDeadPodScene()
	tuples := s.tuples(s.client.Host, s.client.Node.Host, dc.Client)
	conns := t.openAll(tuples, s.dead)
	t.mute(s.dead)
	t.setEndpoints(s.Service, s.fresh.Ready())
	t.allEnd(conns)
	for _, tu := range tuples {
		if reply, err := tu.connect(); err != nil || reply.Pod != s.fresh.Name {
			t.Errorf("a new connection from %s got %+v, %v; want %s", tu, reply, err, s.fresh.Name)
		}
	}
}

// reusedPortLeavesDeadPod has a client forget its connections unseen, so that conntrack takes them for open.
func (t test) reusedPortLeavesDeadPod() {
	t.shortenGracefulPeriod()
	s := t.newDeadPodScene()
	tuples := s.tuples(s.client.Host)
	conns := t.openAll(tuples, s.dead)
	t.mute(s.dead)
	t.mute(s.client)
	for _, conn := range conns {
		t.Must(conn.Reset())
	}
	t.shell(s.client.Host, "nft delete table inet mute")
	t.setEndpoints(s.Service, s.fresh.Ready())
	t.tuplesReach(tuples, s.fresh)
}

func (t test) handshakeLeavesDeadPod() {
	s := t.newDeadPodScene()
	tuples := s.tuples(s.client.Host, s.client.Node.Host, dc.Client)
	t.mute(s.dead)
	t.knock(tuples)
	t.setEndpoints(s.Service, s.dead.NotReady(), s.fresh.Ready())
	t.tuplesReach(tuples, s.fresh)
}

func (t test) handshakeOlderThanService() {
	client, pod := t.twoPods()
	vip := t.VIP()
	t.Steer(vip, client.Node)
	t.settle() // so that conntrack is on
	service := newLoadBalancer(cluster)
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].NodePort = 30022
	}
	tuples := balanced{service, vip}.tuples(client.Host, client.Node.Host, dc.Client)
	t.knock(tuples)
	lb := t.balance(service, vip)
	t.knock(tuples) // and these find no endpoint
	t.setEndpoints(lb.Service, pod.Ready())
	for _, tu := range tuples {
		t.Eventually(func() error {
			// An entry that is left would keep the connection from being masqueraded.
			if reply, err := tu.connect(); err != nil || reply.Source.Port() == tu.port {
				return errors.Join(fmt.Errorf("%s got %+v, want another source port", tu, reply), err)
			}
			return nil
		})
	}
}
