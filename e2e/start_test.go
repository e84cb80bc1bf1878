package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// The frontends are few enough for one batch, in which the kernel refuses one real server.
func TestColdStartServesAllOfABatchButItsBadEntry(tt *testing.T) {
	const broadcast, ports = "10.0.1.255", 5
	t := begin(tt)
	node := dc.Nodes[0]
	client, pod := t.Pod(node), t.Pod(dc.Nodes[1])
	t.stopAgent(node)
	_, err := node.Fairlead("cleanup")
	t.Must(err)

	before := withPorts(dc.NewService(corev1.ServiceTypeClusterIP), ports)
	bad := withPorts(dc.NewService(corev1.ServiceTypeClusterIP), 1)
	after := withPorts(dc.NewService(corev1.ServiceTypeClusterIP), ports)
	services := map[string]*corev1.Service{"10.96.250.1": before, "10.96.250.2": bad, "10.96.250.3": after}
	for clusterIP, service := range services {
		service.Spec.ClusterIP = clusterIP // a start goes by address
		t.Service(service, pod.Ready())
	}
	slice := lab.NewSlice(bad, lab.IPv4, pod.Ready())
	slice.Endpoints = append(slice.Endpoints, endpointAt(broadcast))
	t.Must(dc.Cluster.WriteSlice(t.Context(), slice))

	begin(tt)
	t.event(bad, "ProgrammingFailed", broadcast)
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			t.reaches(client.Host, lab.TCP, lab.ClusterIPs(service).AddrPort(lab.IPv4, uint16(port.Port)), pod)
		}
	}
	for _, good := range []*corev1.Service{before, after} {
		events, err := dc.Cluster.Events(t.Context(), good)
		if err != nil || len(events) > 0 {
			t.Errorf("%s has the Events %v, %v", good.Name, events, err)
		}
	}
}
