package e2e

import (
	"bytes"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

const echoPort = 8090

// echo has a pod send each datagram back whole.
func (t test) echo(pod *lab.Pod) {
	for _, family := range lab.Families {
		socket, err := pod.ListenUDP(pod.AddrPort(family, echoPort))
		t.Must(err)
		t.Defer(socket.Close)
		go func() {
			datagram := make([]byte, 1<<16)
			for {
				size, from, err := socket.ReadFromUDPAddrPort(datagram)
				if err != nil {
					return
				}
				_, _ = socket.WriteToUDPAddrPort(datagram[:size], from) // the client notices a loss
			}
		}()
	}
}

// echoes asserts that one flow's datagrams of these sizes all come back.
func (t test) echoes(client *lab.Host, to netip.AddrPort, sizes ...int) {
	t.Helper()
	conn, err := client.Dial(lab.UDP, to)
	t.Must(err)
	t.Defer(conn.Close) // not before, so that no later flow has its port
	for i, size := range sizes {
		sent := bytes.Repeat([]byte{byte('a' + i)}, size)
		got := make([]byte, size+1)
		t.Must(conn.SetDeadline(time.Now().Add(labtest.Patience)))
		n, err := conn.Write(sent)
		if err == nil {
			n, err = conn.Read(got)
		}
		if err != nil || !bytes.Equal(got[:n], sent) {
			t.Fatalf("%s to %s: datagram %d of %v came back with %d bytes: %v", client.Name, to, i+1, sizes, n, err)
		}
	}
}

func (t test) largeDatagrams() {
	node := dc.Nodes[0]
	near, far := t.twoPods()
	client := t.Pod(node)
	for policy, pod := range map[corev1.ServiceExternalTrafficPolicy]*lab.Pod{cluster: near, local: far} {
		t.echo(pod)
		external := t.VIP()
		t.Steer(external, node)
		service := newLoadBalancer(policy)
		service.Spec.ExternalIPs = []string{external.V4.String(), external.V6.String()}
		service.Spec.Ports = append(service.Spec.Ports[:0], portNamed("echo", lab.UDP, lab.ServicePort, echoPort))
		lb := t.steered(service, pod.Ready())
		for _, family := range lab.Families {
			frontends := []netip.AddrPort{
				lb.clusterIP(family),
				lb.front(family),
				lb.nodePort(node, family, lab.UDP),
				external.AddrPort(family, lab.ServicePort),
			}
			for _, to := range frontends {
				t.echoes(node.Host, to, 1600, 10, 9000)
				t.echoes(node.Host, to, 10, 1600, 1300, 10)
			}
			t.echoes(client.Host, lb.clusterIP(family), 1600, 10)
		}
	}
}
