package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// rollout is a Service under load from outside, through the router and through HAProxy.
type rollout struct {
	test
	lb      balanced
	pods    []*lab.Pod
	haproxy *lab.HAProxy
	streams map[string]*lab.Stream
}

func (t test) startRollout(policy corev1.ServiceExternalTrafficPolicy) *rollout {
	r := &rollout{test: t, pods: []*lab.Pod{t.Pod(dc.Nodes[0]), t.Pod(dc.Nodes[1])}}
	r.lb = t.balance(newLoadBalancer(policy), t.VIP(), r.pods[0].Ready(), r.pods[1].Ready())
	healthPort := r.lb.healthPort()
	if policy == cluster {
		healthPort = lab.HealthzPort
	}
	r.haproxy = t.HAProxy(lab.IPv4, lab.NodePort(r.lb.Service, lab.TCP), healthPort)
	r.converge()
	r.streams = map[string]*lab.Stream{"HAProxy": lab.StartStream(t.Context(), dc.Client.Connects(r.haproxy.Frontend))}
	for _, family := range lab.Families {
		r.streams["the router, "+string(family)] = t.streamTo(r.lb.front(family))
	}
	return r
}

// converge waits for what a pod's grace period waits for: the router and the load balancer to notice.
func (r *rollout) converge() {
	r.Helper()
	nodes := slices.Clone(dc.Nodes)
	if r.lb.Spec.ExternalTrafficPolicy == local {
		nodes = slices.DeleteFunc(nodes, func(node *lab.Node) bool {
			return !slices.ContainsFunc(r.pods, func(pod *lab.Pod) bool { return pod.Node == node })
		})
	}
	r.routed(r.lb.vip, nodes...)
	r.Must(r.haproxy.WaitUp(labtest.Patience, names(nodes)...))
	r.await(5)
}

func (r *rollout) await(requests int) {
	for _, stream := range r.streams {
		r.Must(stream.Await(labtest.Patience, requests))
	}
}

func (r *rollout) publish(more ...lab.Endpoint) {
	for _, pod := range r.pods {
		more = append(more, pod.Ready())
	}
	r.setEndpoints(r.lb.Service, more...)
	r.converge()
}

// replace starts a pod on node, and ends the oldest one.
func (r *rollout) replace(node *lab.Node, graceful bool) {
	old := r.pods[0]
	r.pods = append(r.pods, r.Pod(node))
	r.publish()
	r.pods = r.pods[1:]
	if graceful {
		r.publish(old.Terminating())
	}
	r.Must(old.Stop())
	r.await(40) // the slices always hear of a pod's end late
	r.publish()
}

func TestRollingUpdateLosesNothing(tt *testing.T) {
	for _, policy := range []corev1.ServiceExternalTrafficPolicy{cluster, local} {
		tt.Run(string(policy), func(tt *testing.T) {
			r := begin(tt).startRollout(policy)
			r.replace(dc.Nodes[2], true) // node1 loses its last pod, and node3 gains its first
			r.replace(dc.Nodes[1], true) // node2 keeps one throughout
			for way, stream := range r.streams {
				tally := stream.Tally()
				tt.Logf("through %s: %s", way, tally)
				if len(tally.Lost) > 0 || policy == cluster && tally.Moved > 0 {
					tt.Errorf("the rollout lost connections through %s", way)
				}
			}

			r.replace(dc.Nodes[0], false)
			for way, stream := range r.streams {
				tally := stream.Stop()
				tt.Logf("then without the terminating phase, through %s: %s", way, tally)
				if len(tally.Lost) == 0 {
					tt.Errorf("the control lost nothing through %s", way)
				}
			}
		})
	}
}

func TestReusedSourcePortFollowsARollout(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	client, pods := t.Pod(node), []*lab.Pod{t.Pod(node), t.Pod(node)}
	kept, masqueraded := t.steered(newLoadBalancer(local)), t.steered(newLoadBalancer(cluster))
	for _, host := range []*lab.Host{client.Host, dc.Client} {
		// Without TIME_WAIT, a port is free as soon as its connection has closed.
		t.alter(host,
			"echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets",
			"echo 4096 >/proc/sys/net/ipv4/tcp_max_tw_buckets")
	}
	for round := range 3 {
		fresh, old := pods[round%2], pods[1-round%2]
		t.Must(dc.Cluster.SetEndpoints(t.Context(), kept.Service, old.Terminating(), fresh.Ready()))
		t.setEndpoints(masqueraded.Service, old.Terminating(), fresh.Ready())
		for _, family := range lab.Families {
			t.reusesPort(client.Host, 20001, kept.clusterIP(family), fresh)
			t.reusesPort(client.Host, 20002, kept.front(family), fresh)
			t.reusesPort(dc.Client, 20003, kept.front(family), fresh)
			t.reusesPort(dc.Client, 20004, masqueraded.front(family), fresh)
		}
	}
}

func (t test) reusesPort(client *lab.Host, port uint16, to netip.AddrPort, pod *lab.Pod) {
	t.Helper()
	t.withoutStall(client, func() {
		for _, end := range []func(*lab.Conn) error{(*lab.Conn).Finish, (*lab.Conn).Reset, (*lab.Conn).Finish} {
			conn, err := client.Open(lab.TCP, to, lab.FromPort(port))
			t.Must(err)
			reply, err := conn.Ask()
			err = errors.Join(err, end(conn))
			if err != nil || reply.Pod != pod.Name {
				t.Errorf("%s from port %d to %s got %+v, %v; want %s", client.Name, port, to, reply, err, pod.Name)
				return
			}
			t.awaitClosed(pod, reply.Source)
		}
	})
}

// awaitClosed waits until the pod has seen the end of a connection. The client's last ACK or its reset can wait on
// one CPU while the next SYN passes it on another, and to every hop that SYN is then part of the old connection.
func (t test) awaitClosed(pod *lab.Pod, peer netip.AddrPort) {
	t.Helper()
	t.Eventually(func() error {
		sockets, err := pod.Run("ss", "-Htn", "dst", peer.String())
		if err != nil || sockets != "" {
			return errors.Join(fmt.Errorf("%s still has %q", pod.Name, sockets), err)
		}
		return nil
	})
}

func TestHashingSchedulersPassOverADrainingBackend(tt *testing.T) {
	t := begin(tt)
	node := dc.Nodes[0]
	a, b, c := t.Pod(node), t.Pod(node), t.Pod(node)
	for _, scheduler := range []string{"mh", "sh"} {
		service := newLoadBalancer(local)
		service.Annotations = map[string]string{"fairlead.io/scheduler": scheduler}
		lb := t.steered(service, a.Ready(), b.Ready(), c.Ready())
		server, err := node.VirtualServer(lab.TCP, lb.front(lab.IPv4))
		if err != nil || server.SchedName != scheduler {
			t.Fatalf("got %+v, %v; want the scheduler %s", server.Service, err, scheduler)
		}
		// Whichever backend the client hashes to, it is drained in one of the rounds.
		for _, left := range []*lab.Pod{a, b} {
			var endpoints []lab.Endpoint
			for _, pod := range []*lab.Pod{a, b, c} {
				endpoint := pod.Terminating()
				if pod == left {
					endpoint = pod.Ready()
				}
				endpoints = append(endpoints, endpoint)
			}
			t.setEndpoints(service, endpoints...)
			for range 4 {
				t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv4), left)
				t.reaches(dc.Client, lab.TCP, lb.front(lab.IPv6), left)
			}
		}
	}
}
