package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

func (t test) connectionOutlivesReadiness() {
	old, fresh := t.twoPods()
	lb, client := t.steered(newLoadBalancer(cluster), old.Ready()), t.Pod(dc.Nodes[1])
	inside, _ := t.open(client.Host, lab.TCP, lb.clusterIP(lab.IPv6))
	outside, _ := t.open(dc.Client, lab.TCP, lb.front(lab.IPv4))
	stages := [][]lab.Endpoint{
		{old.Terminating(), fresh.Ready()},
		{old.NotReady(), fresh.Ready()},
		{},
	}
	for _, endpoints := range stages {
		t.setEndpoints(lb.Service, endpoints...)
		t.stillReaches(inside, old)
		t.stillReaches(outside, old)
	}
}

// strayedSegment has the backend send a segment that conntrack calls invalid. If
// that reaches the client untranslated, the client's reset ends the real connection.
func (t test) strayedSegment() {
	client, backend := t.twoPods()
	lb := t.steered(newLoadBalancer(local), backend.Ready())
	for _, to := range []netip.AddrPort{lb.clusterIP(lab.IPv4), lb.front(lab.IPv4)} {
		conn, _ := t.open(client.Host, lab.TCP, to)
		var raw *net.IPConn
		t.Must(backend.Do(func() (err error) {
			raw, err = net.ListenIP("ip4:tcp", &net.IPAddr{IP: backend.V4.AsSlice()})
			return err
		}))
		t.Defer(raw.Close)
		t.stillReaches(conn, backend)

		request := make([]byte, 1500)
		t.Must(raw.SetDeadline(time.Now().Add(labtest.Patience)))
		var from *net.IPAddr
		var size, payload int
		for payload == 0 {
			var err error
			size, from, err = raw.ReadFromIP(request)
			t.Must(err)
			payload = size - int(request[12]>>4)*4
		}
		_, err := raw.WriteToIP(answerFarAhead(request, payload, backend.V4.AsSlice(), from.IP.To4()), from)
		t.Must(err)
		t.stillReaches(conn, backend)
		t.stillReaches(conn, backend)
	}
}

// answerFarAhead acknowledges a TCP segment, with a sequence number far past the window.
func answerFarAhead(request []byte, payload int, source, destination []byte) []byte {
	const headerAndAck, window = 5<<12 | 0x10, 1000
	order := binary.BigEndian
	segment := slices.Concat(request[2:4], request[0:2])
	segment = order.AppendUint32(segment, order.Uint32(request[8:])+1<<28)
	segment = order.AppendUint32(segment, order.Uint32(request[4:])+uint32(payload))
	segment = order.AppendUint16(order.AppendUint16(segment, headerAndAck), window)
	segment = append(segment, 0, 0, 0, 0, '!', '!')

	var sum uint32
	checksummed := slices.Concat(source, destination, []byte{0, 6, 0, byte(len(segment))}, segment)
	for word := range slices.Chunk(checksummed, 2) {
		sum += uint32(order.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	order.PutUint16(segment[16:], ^uint16(sum))
	return segment
}

// udpFlows opens a flow, which keeps its source port, by each way that a client can take.
func (t test) udpFlows(client *lab.Pod, fronts func(lab.Family) (inside, outside []netip.AddrPort)) []*lab.Conn {
	// Or a stale entry could expire while a slow proxy syncs, and pass for one that it had deleted.
	for _, timeout := range []string{"udp_timeout", "udp_timeout_stream"} {
		t.Must(client.Node.SetSysctl("net.netfilter.nf_conntrack_"+timeout, "3600"))
	}
	var flows []*lab.Conn
	open := func(host *lab.Host, all []netip.AddrPort) {
		for _, to := range all {
			flow, err := host.Open(lab.UDP, to, lab.Within(silence/5))
			t.Must(err)
			t.Defer(flow.Close)
			_, _ = flow.Ask() // it need not be answered, only remembered
			flows = append(flows, flow)
		}
	}
	for _, family := range lab.Families {
		inside, outside := fronts(family)
		open(client.Host, inside)
		open(client.Node.Host, inside)
		open(dc.Client, outside)
	}
	return flows
}

// flowsReach waits for every flow to reach the pod. Each packet renews a stale
// entry, so a flow that is stuck stays stuck however long the wait.
func (t test) flowsReach(flows []*lab.Conn, pod *lab.Pod) {
	t.Helper()
	begun := time.Now()
	for _, flow := range flows {
		t.Eventually(func() error {
			if reply, err := flow.Ask(); err != nil || reply.Pod != pod.Name {
				mismatch := fmt.Errorf("the flow from %s got %+v, want %s", flow.LocalAddr(), reply, pod.Name)
				return errors.Join(mismatch, err)
			}
			return nil
		})
	}
	t.Logf("%d flows had reached %s after %s", len(flows), pod.Name, time.Since(begun).Round(time.Millisecond))
}

func (t test) udpLeavesReplacedPod()    { t.udpLeaves((*lab.Pod).NotReady) }
func (t test) udpLeavesTerminatingPod() { t.udpLeaves((*lab.Pod).Terminating) }

func (t test) udpLeaves(ending func(*lab.Pod) lab.Endpoint) {
	node := dc.Nodes[0]
	client, a, b := t.Pod(node), t.Pod(node), t.Pod(node)
	lb := t.steered(newLoadBalancer(local), a.Ready())
	flows := t.udpFlows(client, func(family lab.Family) (inside, outside []netip.AddrPort) {
		outside = []netip.AddrPort{lb.front(family), lb.nodePort(node, family, lab.UDP)}
		return append(outside, lb.clusterIP(family)), outside
	})
	t.flowsReach(flows, a)
	t.setEndpoints(lb.Service, ending(a), b.Ready())
	t.flowsReach(flows, b)
	t.setEndpoints(lb.Service)
	t.setEndpoints(lb.Service, a.Ready())
	t.flowsReach(flows, a)
}

func (t test) udpOlderThanService() {
	const nodePort = 30021
	client, pod := t.twoPods()
	vip, service := t.VIP(), newLoadBalancer(cluster)
	clusterIPs := lab.Addrs{V4: netip.MustParseAddr("10.96.0.53"), V6: netip.MustParseAddr("fd00:96::53")}
	t.Steer(vip, client.Node)
	t.settle() // so that conntrack is on
	flows := t.udpFlows(client, func(family lab.Family) (inside, outside []netip.AddrPort) {
		outside = []netip.AddrPort{vip.AddrPort(family, lab.ServicePort), client.Node.AddrPort(family, nodePort)}
		return []netip.AddrPort{clusterIPs.AddrPort(family, lab.ServicePort)}, outside
	})
	service.Spec.ClusterIP = clusterIPs.V4.String()
	service.Spec.ClusterIPs = []string{clusterIPs.V4.String(), clusterIPs.V6.String()}
	service.Spec.Ports = service.Spec.Ports[1:2]
	service.Spec.Ports[0].NodePort = nodePort
	t.balance(service, vip, pod.Ready())
	t.flowsReach(flows, pod)
}
