package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-lb/fairlead/e2e/lab"
	"github.com/fairlead-lb/fairlead/e2e/lab/labtest"
)

// allocator starts a replica with the Deployment's own arguments, token and lack of capabilities, and then args.
func (t test) allocator(args ...string) *lab.Process {
	t.Helper()
	return t.allocatorFrom(lab.Binary(), args...)
}

func (t test) allocatorFrom(program string, args ...string) *lab.Process {
	t.Helper()
	t.install()
	text, err := dc.Cluster.Core.RESTClient().Get().
		AbsPath("/apis/apps/v1/namespaces/fairlead-system/deployments/fairlead-allocator").
		SetHeader("Accept", "application/json").
		DoRaw(t.Context())
	t.Must(err)
	var deployment appsv1.Deployment
	t.Must(json.Unmarshal(text, &deployment))
	pod := deployment.Spec.Template.Spec
	token, err := dc.Cluster.ServiceAccountMount(t.Context(), deployment.Namespace, pod.ServiceAccountName)
	t.Must(err)
	sandbox := lab.Sandbox{
		Mounts: []lab.Mount{token},
		Env:    []string{"KUBERNETES_SERVICE_HOST=192.0.2.1", "KUBERNETES_SERVICE_PORT=6443"},
	}
	process, err := dc.Balancer.StartIn(sandbox, program, slices.Concat(pod.Containers[0].Args, args)...)
	t.Must(err)
	t.Defer(func() error {
		if t.Failed() || strings.Contains(process.Log(), "forbidden") {
			t.Errorf("the allocator logged:\n%.5000s", process.Log())
		}
		if process.Exited() {
			return nil
		}
		return errors.Join(process.Signal(syscall.SIGTERM), process.Wait(labtest.Patience))
	})
	return process
}

func (t test) pool(name, spec string) *unstructured.Unstructured {
	t.Helper()
	const format = "{apiVersion: fairlead.io/v1alpha1, kind: AddressPool, metadata: {name: %s}, spec: {%s}}"
	return t.apply(fmt.Sprintf(format, name, spec))
}

// holds waits until a Service's status lists exactly these addresses.
func (t test) holds(service *corev1.Service, want ...netip.Addr) {
	t.Helper()
	t.Eventually(func() error {
		stored, err := dc.Cluster.Core.Services(service.Namespace).Get(t.Context(), service.Name, metav1.GetOptions{})
		if err == nil && !slices.Equal(lab.Ingress(stored), want) {
			err = fmt.Errorf("%s has %v, want %v", service.Name, lab.Ingress(stored), want)
		}
		return err
	})
}

// tableOf gives the cells that kubectl get shows for one of Fairlead's kinds.
func tableOf(resource string) func() (string, error) {
	return func() (string, error) {
		text, err := dc.Cluster.Core.RESTClient().Get().
			AbsPath("/apis/fairlead.io/v1alpha1", resource).
			Param("includeObject", "None").
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
			DoRaw(context.Background())
		return string(text), err
	}
}

func TestPoolServesAServiceThroughBGP(tt *testing.T) {
	t := begin(tt)
	t.allocator()
	vip, pod := t.VIP(), t.Pod(dc.Nodes[1])
	spec := fmt.Sprintf(`addresses: ["%s - %[1]s", " %s/128", "2001:db8:9::1-2001:db8:1::1"]`,
		vip.V4, strings.ToUpper(vip.V6.String()))
	pool := t.pool("only", spec)
	t.event(pool, "InvalidPool", "ends before it starts")
	foreign := newLoadBalancer(cluster)
	foreign.Spec.LoadBalancerClass = new("example.com/other")
	t.Service(foreign)

	first := balanced{t.Service(newLoadBalancer(local), pod.Ready()), vip}
	t.routed(vip, pod.Node)
	for _, family := range lab.Families {
		t.seenAs(dc.Client, lab.TCP, first.front(family), dc.Client.Addr(family))
	}
	t.shows(tableOf("addresspools"), `1,"0",1,"0","False","Invalid","spec.addresses[2]`)
	second := t.Service(newLoadBalancer(cluster))
	t.event(second, "PoolExhausted", "add addresses")
	t.event(t.pool("twin", "addresses: ["+vip.V4.String()+"]"), "PoolOverlap", "AddressPool only")

	t.update(first.Service, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort })
	t.holds(second, vip.V4, vip.V6)
	t.pool("only", "addresses: [198.19.0.1]")
	t.event(second, "AddressOutsidePool", "keeps "+vip.V6.String())
	t.holds(second, vip.V4, vip.V6)
	stored, err := dc.Cluster.Core.Services(foreign.Namespace).Get(t.Context(), foreign.Name, metav1.GetOptions{})
	if err != nil || stored.ResourceVersion != foreign.ResourceVersion {
		t.Errorf("another class's Service was touched: %v, %v", stored.Status, err)
	}
}

func TestServicesFromMetalLBKeepTheirAddresses(tt *testing.T) {
	t := newTest(tt)
	t.install()
	addr := func(last byte) netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 0, last}) }
	want := map[*corev1.Service]netip.Addr{}
	for i, c := range []struct {
		annotations map[string]string
		had, want   byte
	}{
		{nil, 0, 5}, // it is the oldest, and must take none of the others'
		{map[string]string{"metallb.io/ip-allocated-from-pool": "main"}, 1, 1},
		{map[string]string{
			"metallb.universe.tf/allow-shared-ip": "dns",
			"metallb.universe.tf/loadBalancerIPs": "198.19.0.2",
		}, 2, 2},
		{map[string]string{"metallb.io/allow-shared-ip": "dns"}, 2, 2},
		{map[string]string{"metallb.universe.tf/address-pool": "retired"}, 99, 99},
		// These were restored from a backup, which has no status.
		{map[string]string{"metallb.io/loadBalancerIPs": "198.19.0.3"}, 0, 3},
		{map[string]string{"metallb.universe.tf/loadBalancerIPs": "198.19.0.4"}, 0, 4},
		{map[string]string{"metallb.io/address-pool": "reserved"}, 0, 50},
	} {
		service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
		service.Annotations, service.Spec.Ports[0].Port = c.annotations, int32(1+i)
		want[t.Service(service)] = addr(c.want)
		if c.had != 0 {
			t.Must(dc.Cluster.SetIngress(t.Context(), service, addr(c.had)))
		}
	}
	t.pool("main", "addresses: [198.19.0.1-198.19.0.5]")
	t.pool("reserved", "addresses: [198.19.0.50/32], autoAssign: false")
	t.allocator()
	t.shows(tableOf("addresspools"), `5,"0"`, `1,"0"`)
	for service, addr := range want {
		t.holds(service, addr)
	}
}

func TestKilledLeaderLeavesNoDuplicate(tt *testing.T) {
	const count, selector = 500, "batch=many"
	t := newTest(tt)
	for _, node := range dc.Nodes {
		t.stopAgent(node) // they have no part in it, and would slow it
	}
	replicas := []*lab.Process{t.allocator("--leader-elect-lease-duration=5s")}
	t.shows(func() (string, error) { return replicas[0].Log(), nil }, "This replica leads")
	replicas = append(replicas, t.allocator("--leader-elect-lease-duration=5s"))
	services := dc.Cluster.Core.Services(metav1.NamespaceDefault)
	t.Defer(func() error {
		return dc.Cluster.Core.RESTClient().Delete().Namespace(metav1.NamespaceDefault).Resource("services").
			Param("labelSelector", selector).Do(context.Background()).Error()
	})
	t.Must(lab.Each(count, func(int) error {
		service := dc.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
		service.Labels, service.Spec.AllocateLoadBalancerNodePorts = map[string]string{"batch": "many"}, new(false)
		service.Spec.IPFamilyPolicy = nil
		return dc.Cluster.CreateService(t.Context(), service)
	}))
	assigned := func() map[netip.Addr]string {
		list, err := services.List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		t.Must(err)
		holders := map[netip.Addr]string{}
		for _, service := range list.Items {
			for _, addr := range lab.Ingress(&service) {
				if other, taken := holders[addr]; taken {
					t.Fatalf("%s and %s both have %s", service.Name, other, addr)
				}
				holders[addr] = service.Name
			}
		}
		return holders
	}
	written := func(replica *lab.Process) int { return strings.Count(replica.Log(), "Set a Service's addresses") }

	t.pool("exact", "addresses: [198.19.0.1-198.19.1.244]") // 500, so a leak would show too
	t.Must(lab.Eventually(3*labtest.Patience, func() error { return lacking(written(replicas[0]), count/3) }))
	t.Must(replicas[0].Kill())
	before := assigned()
	t.Must(lab.Eventually(3*labtest.Patience, func() error {
		return lacking(written(replicas[0])+written(replicas[1]), count-1)
	}))
	t.Eventually(func() error { return lacking(len(assigned()), count) })
	after := assigned()
	for addr, name := range before {
		if after[addr] != name {
			t.Errorf("%s went from %s to %s", addr, name, after[addr])
		}
	}
	t.Logf("the leader died after %d", len(before))
	if written(replicas[1]) == 0 {
		t.Error("the other replica had nothing to do")
	}
}

func lacking(got, want int) error {
	if got < want {
		return fmt.Errorf("%d of %d", got, want)
	}
	return nil
}

func TestNodeAddressesFollowThePod(tt *testing.T) {
	t := begin(tt)
	t.hideSecondRack() // an earlier test may have built it
	node1, node2, node3 := dc.Nodes[0], dc.Nodes[1], dc.Nodes[2]
	t.allocator("--node-addresses", "--default-class=fairlead.io/node-addresses")
	a, b, daemon := t.Pod(node1), t.Pod(node2), t.HostPod(node2)
	service := t.Service(newLoadBalancer(local))
	var open []*lab.Conn
	for _, pod := range []*lab.Pod{a, b} {
		t.setEndpoints(service, a.Terminating(), pod.Ready())
		t.holds(service, pod.Node.V4, pod.Node.V6)
		t.settle()
		eachFamilyAndProtocol(func(family lab.Family, protocol lab.Protocol) {
			t.seenAs(dc.Client, protocol, pod.Node.AddrPort(family, lab.ServicePort), dc.Client.Addr(family))
			t.reaches(node3.Host, protocol, pod.Node.AddrPort(family, lab.ServicePort), pod)
			t.reaches(node1.Host, protocol, node2.AddrPort(family, lab.PodPort), daemon)
		})
		t.routed(pod.Node.Addrs)
		conn, _ := t.open(dc.Client, lab.TCP, pod.Node.AddrPort(lab.IPv4, lab.ServicePort))
		open = append(open, conn)
	}
	t.stillReaches(open[0], a)
	t.fails(dc.Client, lab.TCP, node3.AddrPort(lab.IPv4, lab.ServicePort), lab.ErrRefused)

	younger, ssh := newLoadBalancer(cluster), newLoadBalancer(cluster)
	younger.Name, younger.Spec.IPFamilyPolicy = "z"+younger.Name, nil // within a second, the name decides
	ssh.Spec.Ports[0].Port = 22
	t.event(t.Service(younger, a.Ready()), "PortConflict", "the older Service default/"+service.Name)
	t.event(t.Service(ssh), "PortConflict", "--refused-ports")
	t.remove(service)
	t.holds(younger, node1.V4, node2.V4, node3.V4)

	// The router translates an address that node3 lists and does not have.
	public := t.VIP().V4
	translate := fmt.Sprintf("nft 'table ip cloud { chain in { type nat hook prerouting priority -100; "+
		"ip daddr %s dnat to %s; }; }'", public, node3.V4)
	t.alter(dc.Router.Host, translate, "nft delete table ip cloud")
	own := fmt.Sprintf(`{"status": {"addresses": [`+
		`{"type": "InternalIP", "address": "%s"}, {"type": "InternalIP", "address": "%s"}`, node3.V4, node3.V6)
	t.patchNode(node3, own+fmt.Sprintf(`, {"type": "ExternalIP", "address": "%s"}]}}`, public), own+"]}}", "status")
	t.holds(younger, node1.V4, node2.V4, public)
	t.settle()
	t.reaches(dc.Client, lab.TCP, netip.AddrPortFrom(public, lab.ServicePort), a)
	t.routedIn(public)
}
